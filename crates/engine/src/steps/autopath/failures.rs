//! The names whose search has just failed.
//!
//! A client asks for A and AAAA together. If a passing fault gave one the plain denial and the
//! other an address, the lookup would end with one family. So for a while both get the denial.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use portolan_wire::Name;

/// As long as a client waits for a reply.
const MEMORY: Duration = Duration::from_secs(5);

/// Names that share a slot fail together, which costs them only the shorter search.
const SLOTS: usize = 1024;

pub struct Failures {
    hasher: RandomState,
    epoch: Instant,
    /// In milliseconds since `epoch`.
    until: Box<[AtomicU64]>,
}

impl Default for Failures {
    fn default() -> Self {
        let until = std::iter::repeat_with(AtomicU64::default).take(SLOTS).collect();
        Self { hasher: RandomState::default(), epoch: Instant::now(), until }
    }
}

impl Failures {
    pub fn note(&self, name: Name<'_>, now: Instant) {
        self.slot(name).store(self.millis(now + MEMORY), Ordering::Relaxed);
    }

    #[inline]
    pub fn has(&self, name: Name<'_>, now: Instant) -> bool {
        self.millis(now) < self.slot(name).load(Ordering::Relaxed)
    }

    fn slot(&self, name: Name<'_>) -> &AtomicU64 {
        &self.until[self.hasher.hash_one(name) as usize % SLOTS]
    }

    fn millis(&self, at: Instant) -> u64 {
        at.saturating_duration_since(self.epoch).as_millis() as u64
    }
}
