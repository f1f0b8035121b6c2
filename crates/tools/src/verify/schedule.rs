//! The order of the cluster's questions, and those that the time limit leaves unasked.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use clap::Args;
use foldhash::quality::FixedState;
use serde::Serialize;

use super::checks::{Check, Plan};
use crate::present::counted;

/// The default time limit, which leaves a third of a minute for the rechecks.
const DEFAULT_SECONDS: u32 = 40;

/// After each pass over the cluster, one in this many of its questions has been asked. So a run
/// that is cut short has still sampled every part of it. The first pass has no time limit.
const PASSES: [u64; 4] = [64, 8, 2, 1];

/// The flags that `verify` and `diff` share.
#[derive(Args)]
pub struct Pacing {
    /// Ask this many times a second [default: as fast as the latency allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub rate: Option<u32>,

    /// When to leave the rest of a large cluster unasked; 0 is never [default: 40, or 0 with --rate]
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u32>,
}

pub struct Schedule {
    deadline: Option<Instant>,
    unasked: RefCell<Unasked>,
}

/// How many questions of each type were left unasked.
#[derive(Default, Serialize)]
pub struct Unasked(BTreeMap<String, usize>);

impl Pacing {
    /// The time limit counts from this call.
    pub fn start(&self) -> Schedule {
        let seconds = self.time_limit.or(self.rate.is_none().then_some(DEFAULT_SECONDS));
        let limit = seconds.filter(|&it| it > 0).map(|it| Duration::from_secs(it.into()));
        Schedule {
            deadline: limit.map(|limit| Instant::now() + limit),
            unasked: RefCell::default(),
        }
    }
}

impl Schedule {
    /// The `wanted` checks, for as long as there is time. Each Service's own come first.
    pub fn checks<'a>(
        &'a self,
        plan: &'a Plan<'_>,
        wanted: impl Fn(&Check) -> bool + Copy + 'a,
    ) -> impl Iterator<Item = Check> + 'a {
        (0..PASSES.len()).flat_map(move |pass| {
            let checks = plan.checks().filter(move |it| pass_of(plan, it) == pass && wanted(it));
            checks.filter(move |check| pass == 0 || self.has_time_for(check))
        })
    }

    pub fn unasked(&self) -> Unasked {
        self.unasked.take()
    }

    fn has_time_for(&self, check: &Check) -> bool {
        let has_time = self.deadline.is_none_or(|deadline| Instant::now() < deadline);
        if !has_time {
            *self.unasked.borrow_mut().0.entry(check.qtype.to_string()).or_default() += 1;
        }
        has_time
    }
}

/// The seed is fixed, so that a second run finds the differences of the first again.
fn pass_of(plan: &Plan<'_>, check: &Check) -> usize {
    let is_other_family = check.records.as_ref().is_some_and(Vec::is_empty);
    if !is_other_family && plan.is_service_name(check.name.as_name()) {
        return 0;
    }
    let hash = FixedState::default().hash_one(check.name.as_name().as_bytes());
    PASSES.iter().take_while(|&&one_in| !hash.is_multiple_of(one_in)).count()
}

impl Unasked {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says which questions were left unasked, if any.
    pub fn caveat(&self) -> Option<String> {
        let types = Vec::from_iter(self.0.iter().map(|(qtype, count)| format!("{count} {qtype}")));
        (!self.is_empty()).then(|| {
            format!(
                "The time limit left {} unasked: {}. Every Service's \
                 own name was asked. To ask all, give --time-limit 0.",
                counted(self.0.values().sum(), "question"),
                types.join(", ")
            )
        })
    }
}
