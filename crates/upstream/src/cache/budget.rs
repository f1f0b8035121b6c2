//! The bound on the memory of all caches together.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::first_failures::FirstFailures;
use crate::entry::{Millis, Worth, millis};
use crate::lock;

/// Four full caches of the default size, as a node-local Corefile has.
const LIMIT: usize = 32 << 20;

/// Tables that are compared to choose one to evict from.
const SAMPLE: usize = 8;

/// The memory that all of a server's caches share.
pub struct CacheBudget {
    /// Time in every cache counts from here, so that their entries can be compared.
    pub(super) epoch: Instant,
    /// The bytes of entries and indexes.
    pub(super) used: AtomicUsize,
    /// A table whose capacity is above the default adds its excess to this.
    pub(super) limit: AtomicUsize,
    pub(super) first_failures: Arc<FirstFailures>,
    /// Wakes the refresher when any cache has a new entry.
    pub(crate) stored: Arc<Notify>,
    tables: Mutex<Tables>,
}

/// A table that the budget can take entries from.
pub(super) trait Evict: Send + Sync {
    /// What the entry that would be evicted next is worth, if there is any entry.
    fn least_worth(&self, now: Millis) -> Option<Worth>;

    fn evict_one(&self, now: Millis);
}

#[derive(Default)]
struct Tables {
    all: Vec<Weak<dyn Evict>>,
    /// The table that eviction looked at last.
    hand: usize,
}

impl Default for CacheBudget {
    fn default() -> Self {
        let (used, limit) = (AtomicUsize::new(0), AtomicUsize::new(LIMIT));
        Self {
            epoch: Instant::now(),
            used,
            limit,
            first_failures: Arc::default(),
            stored: Arc::default(),
            tables: Mutex::default(),
        }
    }
}

impl CacheBudget {
    pub(crate) fn now(&self) -> Millis {
        millis(self.epoch.elapsed())
    }

    pub(crate) fn instant(&self, time: Millis) -> Instant {
        self.epoch + Duration::from_millis(time)
    }

    pub(super) fn add(&self, table: Weak<dyn Evict>) {
        let all = &mut lock(&self.tables).all;
        all.retain(|table| table.strong_count() > 0);
        all.push(table);
    }

    /// Evicts from the tables in turn, until all of them together are within the limit. That way a
    /// quiet stub domain's old answers make room for a busy block's new ones.
    pub(super) fn enforce(&self, now: Millis) {
        while self.used.load(Relaxed) > self.limit.load(Relaxed) {
            let Tables { all, hand } = &mut *lock(&self.tables);
            let in_turn = (0..all.len()).filter_map(|_| {
                *hand = (*hand + 1) % all.len();
                let table = all[*hand].upgrade()?;
                Some((table.least_worth(now)?, table))
            });
            let Some((_, table)) = in_turn.take(SAMPLE).min_by_key(|(worth, _)| *worth) else {
                return;
            };
            table.evict_one(now);
        }
    }
}
