//! One cached answer, with its age and popularity.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use portolan_corefile::config::Prefetch;
use portolan_wire::{Answer, ExtendedError, Name};

use crate::packed::Packed;

/// A span, or a time since the cache was made.
pub(super) type Millis = u64;

const SECOND: Millis = 1000;

/// An entry that has been hit this recently is evicted only after all that have not.
const POPULAR_FOR: Millis = 600 * SECOND;

/// Reference counts, and the allocator's headers and rounding for two allocations.
const OVERHEAD: usize = 48;

#[inline]
pub(super) fn millis(span: Duration) -> Millis {
    span.as_secs().saturating_mul(SECOND).saturating_add(span.subsec_millis().into())
}

/// How an entry is shown at some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Serving {
    pub ttl: u32,
    pub stale: bool,
    pub error: Option<ExtendedError>,
}

/// A busy entry is written to once a second, so it stays in every worker's processor cache.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(super) packed: Packed,
    pub(super) ttl: u32,
    stored: Millis,
    /// Hits with no long gap between them. It stops at the number that prefetch asks for.
    hits: AtomicU32,
    /// In whole seconds.
    last_used: AtomicU32,
    next_refresh: AtomicU64,
    failed_until: AtomicU64,
}

impl Entry {
    /// The new entry is as popular as the one that it `replaces`.
    pub(super) fn new(packed: Packed, ttl: u32, now: Millis, replaces: Option<&Self>) -> Self {
        let (hits, last_used) = replaces.map_or((0, (now / SECOND) as u32), |old| {
            (old.hits.load(Relaxed), old.last_used.load(Relaxed))
        });
        Self {
            packed,
            ttl,
            stored: now,
            hits: hits.into(),
            last_used: last_used.into(),
            next_refresh: (now + SECOND).into(),
            failed_until: 0.into(),
        }
    }

    #[inline]
    pub fn write(&self, asked: Name<'_>, serving: Serving, answer: &mut Answer) {
        self.packed.write(asked, Some(serving.ttl), answer);
        answer.error = serving.error;
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + OVERHEAD + self.packed.heap_size()
    }

    #[inline]
    pub(super) fn expiry(&self) -> Millis {
        self.stored + Millis::from(self.ttl) * SECOND
    }

    #[inline]
    pub(super) fn ttl_left(&self, now: Millis) -> u32 {
        self.ttl.saturating_sub((now.saturating_sub(self.stored) / SECOND) as u32)
    }

    /// Whether no more than `percentage` of the TTL, or one second, is left.
    #[inline]
    pub(super) fn is_ending(&self, now: Millis, percentage: u8) -> bool {
        let share = Millis::from(self.ttl) * SECOND / 100 * Millis::from(percentage);
        now + share.max(SECOND) >= self.expiry()
    }

    /// Counts a query, and says whether there have been enough for a prefetch.
    #[inline]
    pub(super) fn note_use(&self, now: Millis, prefetch: Option<Prefetch>) -> bool {
        let (second, last) = ((now / SECOND) as u32, self.last_used.load(Relaxed));
        let mut hits = self.hits.load(Relaxed);
        if second > last {
            self.last_used.store(second, Relaxed);
            if prefetch.is_some_and(|p| Duration::from_secs((second - last).into()) >= p.gap) {
                hits = 0;
            }
        }
        let enough = prefetch.map_or(1, |prefetch| prefetch.amount.max(1));
        if hits < enough {
            hits += 1;
            self.hits.store(hits, Relaxed);
        }
        hits >= enough
    }

    /// Whether it is popular, and when it was last used. The least is evicted first.
    pub(super) fn worth(&self, now: Millis) -> (bool, u32) {
        let last = self.last_used.load(Relaxed);
        (self.hits.load(Relaxed) > 0 && now < Millis::from(last) * SECOND + POPULAR_FOR, last)
    }

    /// Grants a background refresh to one caller a second.
    #[inline]
    pub(super) fn claim_refresh(&self, now: Millis) -> bool {
        let due = self.next_refresh.load(Relaxed);
        now >= due
            && self.next_refresh.compare_exchange(due, now + SECOND, Relaxed, Relaxed).is_ok()
    }

    pub(super) fn note_failure(&self, now: Millis, recheck: Millis) {
        self.failed_until.store(now.saturating_add(recheck), Relaxed);
    }

    #[inline]
    pub(super) fn failed_lately(&self, now: Millis) -> bool {
        now < self.failed_until.load(Relaxed)
    }
}
