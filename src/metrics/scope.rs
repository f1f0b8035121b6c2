//! Hands each thread its own counters.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Exchange;
use super::counters::Counters;
use super::per_thread::PerThread;
use crate::lock;

/// Scopes outlive reloads, so that counters never fall.
static SCOPES: Mutex<Vec<Arc<Scope>>> = Mutex::new(Vec::new());

/// One zone of one listener.
pub struct Scope {
    pub(super) server: String,
    pub(super) zone: String,
    index: usize,
    threads: PerThread<Counters>,
}

impl Scope {
    pub fn named(server: &str, zone: &str) -> Arc<Self> {
        let mut scopes = lock(&SCOPES);
        if let Some(known) =
            scopes.iter().find(|known| known.server == server && known.zone == zone)
        {
            return known.clone();
        }
        let (server, zone, index) = (server.to_owned(), zone.to_owned(), scopes.len());
        let scope = Arc::new(Self { server, zone, index, threads: PerThread::default() });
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
    /// With no `duration`, the query is timed with the rest of its batch, by [`Self::settle`].
    #[inline]
    pub fn count(&mut self, scope: &Scope, exchange: &Exchange<'_>, duration: Option<Duration>) {
        if self.scopes.len() <= scope.index {
            self.scopes.resize_with(scope.index + 1, || None);
        }
        let claim = &mut self.scopes[scope.index];
        let claim =
            claim.get_or_insert_with(|| Claim { counters: scope.threads.claim(), untimed: 0 });
        claim.counters.count(exchange);
        if let Some(duration) = duration {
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
