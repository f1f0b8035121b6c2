//! The queries that each rule of each ClusterDNSPolicy has denied, or would have.

use std::collections::BTreeMap;
use std::sync::Mutex;

use portolan_engine::{PolicyDecision, PolicyEffect};

use super::text::Exposition;
use crate::lock;

/// A deleted policy keeps its series, so the policies past this many are counted together.
const MAX_POLICIES: usize = 4096;

/// No policy can have this name.
const OTHERS: &str = "(others)";

type ByRule = BTreeMap<(u16, PolicyEffect), u64>;

/// One thread's counts. Only a scrape ever contends for the lock, and only to copy them.
#[derive(Default)]
pub struct Denials(Mutex<BTreeMap<Box<str>, ByRule>>);

impl Denials {
    pub fn count(&self, PolicyDecision { policy, rule, effect }: PolicyDecision<'_>) {
        let mut all = lock(&self.0);
        let has_room = all.len() < MAX_POLICIES || all.contains_key(policy);
        let policy = if has_room { policy } else { OTHERS };
        let by_rule = match all.get_mut(policy) {
            Some(known) => known,
            None => all.entry(policy.into()).or_default(),
        };
        *by_rule.entry((rule, effect)).or_default() += 1;
    }

    pub fn export(&self, out: &mut Exposition, server: &str) {
        let metric =
            ("portolan_policy_denials_total", "Queries that a policy denied, or would have.");
        let all = lock(&self.0).clone();
        for (policy, by_rule) in all {
            for ((rule, effect), count) in by_rule {
                let rule = rule.to_string();
                let labels = [
                    ("server", server),
                    ("policy", &policy),
                    ("rule", &rule),
                    ("effect", effect.name()),
                ];
                out.counter(metric, &labels, count as f64);
            }
        }
    }
}
