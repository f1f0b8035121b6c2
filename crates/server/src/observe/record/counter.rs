//! Counts a worker's queries for the record.

use std::sync::{Arc, TryLockError};
use std::time::Instant;

use portolan_admin::uses::Verdict;
use portolan_corefile::config::Directive;
use portolan_engine::{Answered, Ending, Outcome, PolicyDecision, PolicyEffect};
use portolan_usage::{Asked, Conclusion, Ruling};
use portolan_wire::{Rcode, Section};

use super::recorder::{self, Recorder, Tables};

/// One thread's handle for counting its queries.
#[derive(Default)]
pub struct UseCounter(Option<Active>);

struct Active {
    recorder: &'static Recorder,
    tables: Arc<Tables>,
    second: u32,
    second_ends: Instant,
}

impl UseCounter {
    /// Call it before each batch.
    #[inline]
    pub fn begin(&mut self, now: Instant) {
        if self.0.as_ref().is_none_or(|active| now >= active.second_ends)
            && let Some(recorder) = recorder::get()
        {
            let tables = self.0.take().map_or_else(|| recorder.tables.claim(), |old| old.tables);
            let second_ends = now + recorder::until_multiple(1);
            self.0 = Some(Active { recorder, tables, second: recorder::now(), second_ends });
        }
    }

    #[inline]
    pub fn count(&self, outcome: &Outcome<'_>) {
        let Some(active) = &self.0 else { return };
        let (query, answered) = match &outcome.ending {
            Ending::Answered(answered) => (answered.query, Some(answered)),
            Ending::Dropped { query, .. } => (*query, None),
            Ending::Malformed(_) => return,
        };
        let client = outcome.client.address.ip().to_canonical();
        let asked = Asked {
            client,
            name: answered.map_or(query.question.name, Answered::name),
            qtype: query.question.qtype,
            conclusion: answered.map_or(Conclusion::Error, conclusion),
            is_internal: answered.and_then(|it| it.reason.directive())
                == Some(Directive::Kubernetes),
            is_stream: outcome.client.transport.is_stream(),
            forwarded: answered.and_then(|it| it.forwarded),
            ruling: answered.and_then(|it| it.policy).map(ruling),
            waited: outcome.waited,
        };
        let records = answered.into_iter().flat_map(|it| it.answer.section(Section::Answer));
        let addresses = records.filter_map(|record| record.address());
        // Only this thread's cache has the lock's line, and the collector holds one for an instant.
        let mut free = active.tables.0.iter().cycle().filter_map(|table| match table.try_lock() {
            Ok(table) => Some(table),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        });
        let pod = || outcome.pods.shared_at(client);
        if free.next().is_some_and(|mut it| it.count(&asked, active.second, pod, addresses)) {
            active.recorder.wake();
        }
    }
}

#[inline]
fn conclusion(answered: &Answered<'_>) -> Conclusion {
    let qtype = answered.query.question.qtype;
    let mut records = answered.answer.section(Section::Answer);
    match answered.written.rcode {
        _ if answered.policy.is_some_and(|it| it.effect == PolicyEffect::Denied) => {
            Conclusion::Denied
        }
        Rcode::NOERROR if answered.written.is_truncated() => Conclusion::Truncated,
        Rcode::NOERROR if answered.is_stale() => Conclusion::Stale,
        Rcode::NOERROR if records.any(|record| record.rtype == qtype) => Conclusion::Found,
        Rcode::NOERROR => Conclusion::Empty,
        Rcode::NXDOMAIN => Conclusion::Missing,
        _ => Conclusion::Error,
    }
}

#[inline]
pub fn ruling(PolicyDecision { policy, rule, effect }: PolicyDecision<'_>) -> Ruling<'_> {
    let verdict = match effect {
        PolicyEffect::Denied => Verdict::Denied,
        PolicyEffect::WouldDeny => Verdict::WouldDeny,
    };
    Ruling { policy, rule, verdict }
}
