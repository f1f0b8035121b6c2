//! Hands each thread its own counters.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use portolan_engine::{Ending, Event, Malformed, Outcome, Reason};

use super::counters::Counters;
use crate::lock;
use crate::observe::per_thread::PerThread;

/// Scopes outlive reloads, so that counters never fall.
static SCOPES: Mutex<Vec<Arc<Scope>>> = Mutex::new(Vec::new());

/// Queries lost to a panic, in any block.
pub(super) static PANICS: AtomicU64 = AtomicU64::new(0);

/// One zone of one listener, in one view.
pub struct Scope {
    pub(super) server: String,
    pub(super) zone: String,
    pub(super) view: String,
    index: usize,
    threads: PerThread<Counters>,
}

impl Scope {
    pub fn named(server: &str, zone: &str, view: &str) -> Arc<Self> {
        let mut scopes = lock(&SCOPES);
        if let Some(known) = scopes
            .iter()
            .find(|known| known.server == server && known.zone == zone && known.view == view)
        {
            return known.clone();
        }
        let (server, zone, index) = (server.to_owned(), zone.to_owned(), scopes.len());
        let scope = Arc::new(Self {
            server,
            zone,
            view: view.to_owned(),
            index,
            threads: PerThread::default(),
        });
        scopes.push(scope.clone());
        scope
    }

    pub(super) fn all() -> Vec<Arc<Self>> {
        lock(&SCOPES).clone()
    }

    pub(super) fn threads(&self) -> Vec<Arc<Counters>> {
        self.threads.all()
    }
}

/// One thread's counters, for every scope that it has served.
#[derive(Default)]
pub struct Tally {
    scopes: Vec<Option<Claim>>,
    /// The scopes with untimed queries.
    unsettled: Vec<usize>,
}

struct Claim {
    counters: Arc<Counters>,
    untimed: u64,
}

impl Tally {
    /// A query that has not waited is timed with the rest of its batch, by [`Self::settle`].
    #[inline]
    pub fn count(&mut self, scope: Option<&Scope>, outcome: &Outcome<'_>) {
        if matches!(&outcome.ending, Ending::Answered(answered) if answered.reason == Reason::Panic)
        {
            PANICS.fetch_add(1, Relaxed);
        }
        let Some(scope) = scope else { return };
        if self.scopes.len() <= scope.index {
            self.scopes.resize_with(scope.index + 1, || None);
        }
        let claim = &mut self.scopes[scope.index];
        let claim =
            claim.get_or_insert_with(|| Claim { counters: scope.threads.claim(), untimed: 0 });
        if !outcome.events.is_empty() {
            claim.counters.count_events(outcome.events);
        }
        match &outcome.ending {
            Ending::Answered(answered) => claim.counters.count(outcome, answered),
            // The directive that drops a query counts it.
            Ending::Dropped { .. } => return,
            Ending::Malformed(why) => {
                return claim.counters.count_events(&[malformed(*why).into()]);
            }
        }
        if let Some(duration) = outcome.waited {
            return claim.counters.count_durations(duration, 1);
        }
        if claim.untimed == 0 {
            self.unsettled.push(scope.index);
        }
        claim.untimed += 1;
    }

    /// Every query of a batch waits for all of it, since their replies leave together.
    pub fn settle(&mut self, elapsed: impl Fn() -> Duration) {
        for index in self.unsettled.drain(..) {
            if let Some(Claim { counters, untimed }) = &mut self.scopes[index] {
                counters.count_durations(elapsed(), std::mem::take(untimed));
            }
        }
    }
}

#[cold]
fn malformed(why: Malformed) -> Event {
    fn event(reason: &str) -> Event {
        let help = "Messages that were not queries.";
        Event::new("portolan_malformed_messages_total", help, &[("reason", reason)])
    }
    static NOT_A_QUERY: LazyLock<Event> = LazyLock::new(|| event("not_a_query"));
    static BAD_BODY: LazyLock<Event> = LazyLock::new(|| event("bad_body"));
    match why {
        Malformed::NotAQuery => *NOT_A_QUERY,
        Malformed::BadBody => *BAD_BODY,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use portolan_engine::{Answered, Blocks, Client, Transport};
    use portolan_wire::{Answer, Name, Query, Type};

    use super::*;

    #[test]
    fn a_panic_is_counted_even_in_a_block_with_no_metrics() {
        let (query, answer) = (&Query::new(1, Name::ROOT, Type::A), &Answer::default());
        let written = query.write_reply(answer, &mut Vec::new());
        let (reason, cause, cache) = (Reason::Panic, None, Default::default());
        let outcome = Outcome {
            client: &Client::new(([127, 0, 0, 1], 1).into(), [127, 0, 0, 1].into(), Transport::Udp),
            size: 17,
            received: Instant::now(),
            waited: None,
            events: &[],
            forwarded: &[],
            pods: Default::default(),
            ending: Ending::Answered(Answered {
                found: None,
                forwarded: None,
                query,
                answer,
                written,
                reply: &[],
                reason,
                cause,
                cache,
                upstream: None,
                policy: None,
            }),
        };
        Tally::default().count(None, &outcome);
        let page = super::super::export(&Blocks::default(), &[], &[]).to_string();
        assert!(page.contains("\ncoredns_panics_total 1\n"));
    }
}
