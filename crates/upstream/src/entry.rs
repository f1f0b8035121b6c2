//! One cached answer, with its age and popularity.

mod demand;
mod schedule;

use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use portolan_corefile::config::Prefetch;
use portolan_wire::{Answer, ExtendedError, Name};

pub(crate) use self::demand::ClientId;
use self::demand::Demand;
pub(crate) use self::schedule::{Fetcher, Schedule};
use crate::error::FaultKind;
use crate::packed::Packed;

/// A span, or a time since the caches' common epoch.
pub(crate) type Millis = u64;

const SECOND: Millis = 1000;

/// An entry that has been hit this recently is evicted only after all that have not.
const POPULAR_FOR: Millis = 600 * SECOND;

/// A question counts as failing for this long after its failure was last served (RFC 8767, 5).
const FAILING_FOR: Millis = 30 * SECOND;

const NEVER_FAILED: u32 = u32::MAX;

/// Reference counts, and the allocator's headers and rounding for two allocations.
const OVERHEAD: usize = 48;

#[inline]
pub(crate) fn millis(span: Duration) -> Millis {
    span.as_secs().saturating_mul(SECOND).saturating_add(span.subsec_millis().into())
}

#[inline]
fn second(time: Millis) -> u32 {
    (time / SECOND) as u32
}

/// Identifies the upstreams that a name is forwarded to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// Changes when the name goes to other upstreams, which invalidates the old ones' answers.
    pub upstreams: u64,
    /// Changes when one of them recovers, which invalidates a cached failure.
    pub recoveries: u32,
}

impl Origin {
    /// These upstreams, followed by those that `next` passes a name on to.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        Self {
            upstreams: self.upstreams.rotate_left(21) ^ next.upstreams,
            recoveries: self.recoveries.wrapping_add(next.recoveries),
        }
    }
}

/// How an entry is served at some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Serving {
    pub ttl: u32,
    pub stale: bool,
    pub error: Option<ExtendedError>,
}

/// The entry that is worth least is evicted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Worth {
    pub is_popular: bool,
    last_used: u32,
}

/// A busy entry is written to once a second, so it stays in every worker's processor cache.
#[derive(Debug)]
pub(crate) struct Entry {
    pub packed: Packed,
    /// With 0 the answer is never served. The entry only remembers that its name is in use.
    pub ttl: u32,
    /// The [`Origin::upstreams`] that it came from.
    pub upstreams: u64,
    /// Set if the entry is a cached failure.
    pub fault: Option<FaultKind>,
    pub stored: Millis,
    pub demand: Demand,
    pub schedule: Schedule,
    /// Hits with no long gap between them. It stops at the number that prefetch asks for.
    hits: AtomicU32,
    /// In whole seconds.
    last_used: AtomicU32,
    next_refresh: AtomicU64,
    /// Until then, a failed lookup is not tried again.
    failed_until: AtomicU64,
    /// The [`Origin::recoveries`] of that failure, or [`NEVER_FAILED`].
    failed_recoveries: AtomicU32,
}

impl Entry {
    /// The new entry is as popular as the one that it `replaces`.
    pub fn new(
        packed: Packed,
        ttl: u32,
        origin: Origin,
        now: Millis,
        schedule: Schedule,
        replaces: Option<&Self>,
    ) -> Self {
        let (hits, last_used) = replaces
            .map_or((0, second(now)), |old| (old.hits.load(Relaxed), old.last_used.load(Relaxed)));
        Self {
            packed,
            ttl,
            upstreams: origin.upstreams,
            fault: None,
            stored: now,
            demand: replaces.map_or_else(|| Demand::new(last_used), |old| old.demand.copy()),
            schedule,
            hits: hits.into(),
            last_used: last_used.into(),
            next_refresh: (now + SECOND).into(),
            failed_until: 0.into(),
            failed_recoveries: NEVER_FAILED.into(),
        }
    }

    /// Whether a lookup that was to replace it has failed.
    pub fn has_ever_failed(&self) -> bool {
        self.failed_until.load(Relaxed) != 0
    }

    /// `packed` is a SERVFAIL.
    pub fn failure(packed: Packed, fault: FaultKind, origin: Origin, now: Millis) -> Self {
        Self { fault: Some(fault), ..Self::new(packed, 0, origin, now, Schedule::never(), None) }
    }

    #[inline]
    pub fn write(&self, asked: Name<'_>, serving: Serving, answer: &mut Answer) {
        self.packed.write(asked, Some(serving.ttl), answer);
        answer.error = serving.error;
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + OVERHEAD + self.packed.heap_size()
    }

    #[inline]
    pub fn expiry(&self) -> Millis {
        self.stored + Millis::from(self.ttl) * SECOND
    }

    #[inline]
    pub fn ttl_left(&self, now: Millis) -> u32 {
        self.ttl.saturating_sub((now.saturating_sub(self.stored) / SECOND) as u32)
    }

    /// Whether no more than `percentage` of the TTL, or one second, is left.
    #[inline]
    pub fn is_ending(&self, now: Millis, percentage: u8) -> bool {
        let share = Millis::from(self.ttl) * SECOND / 100 * Millis::from(percentage);
        now + share.max(SECOND) >= self.expiry()
    }

    /// Notes who asks and how regularly, ahead of [`Self::note_use`]. Returns whether this query
    /// would have waited for an upstream had the entry not been kept fresh.
    #[inline]
    pub fn note_demand(&self, now: Millis, client: IpAddr, max_idle: u32) -> bool {
        let (second, last) = (second(now), self.last_used.load(Relaxed));
        self.demand.note_client(client, second);
        second > last && {
            self.demand.note_sponsor(client);
            self.demand.note_gap(second, second - last, max_idle);
            now < self.expiry() && self.demand.claim_saved_wait(second, self.ttl)
        }
    }

    /// Notes that a client has waited for this answer.
    pub fn note_wait(&self) {
        self.demand.note_fetch(second(self.expiry() + SECOND - 1));
    }

    /// If it is in use, the chance that refreshing it saves a wait.
    pub fn benefit(&self, now: Millis, max_idle: u32) -> Option<f32> {
        let last_used = self.last_used.load(Relaxed);
        self.demand.benefit(second(now), last_used, self.schedule.usual_ttl, max_idle)
    }

    /// Counts a query, and says whether there have been enough for a prefetch.
    #[inline]
    pub fn note_use(&self, now: Millis, prefetch: Option<Prefetch>) -> bool {
        let (second, last) = (second(now), self.last_used.load(Relaxed));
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

    pub fn worth(&self, now: Millis) -> Worth {
        let last_used = self.last_used.load(Relaxed);
        let is_recent = now < Millis::from(last_used) * SECOND + POPULAR_FOR;
        Worth { is_popular: self.hits.load(Relaxed) > 0 && is_recent, last_used }
    }

    /// Grants a background refresh to one caller a second.
    #[inline]
    pub fn claim_refresh(&self, now: Millis) -> bool {
        let due = self.next_refresh.load(Relaxed);
        now >= due
            && self.next_refresh.compare_exchange(due, now + SECOND, Relaxed, Relaxed).is_ok()
    }

    /// No lookup is tried for `pause`, unless an upstream recovers.
    pub fn note_failure(&self, origin: Origin, now: Millis, pause: Millis) {
        self.failed_recoveries.store(origin.recoveries, Relaxed);
        self.failed_until.store(now.saturating_add(pause), Relaxed);
    }

    #[inline]
    pub fn is_paused(&self, origin: Origin, now: Millis) -> bool {
        self.failure_ends(origin).is_some_and(|end| now < end)
    }

    /// Whether its last lookup failed not long ago, and no upstream has recovered since.
    pub fn is_failing(&self, origin: Origin, now: Millis) -> bool {
        self.failure_ends(origin).is_some_and(|end| now < end.saturating_add(FAILING_FOR))
    }

    #[inline]
    fn failure_ends(&self, origin: Origin) -> Option<Millis> {
        let end = self.failed_until.load(Relaxed);
        (self.failed_recoveries.load(Relaxed) == origin.recoveries).then_some(end)
    }
}
