//! When an entry is to be refreshed, if it is in use by then.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use super::{Millis, SECOND};

const NEVER: Millis = Millis::MAX;

/// A refresh begins this long before expiry, plus twice the time that the last lookup took.
const MIN_LEAD: Millis = 150;

/// A refresh also begins earlier by a random part of the TTL, limited by a divisor and by a
/// maximum. The first refresh's jitter is large, to spread out nodes whose pods all started at the
/// same moment.
const FIRST_JITTER: (Millis, Millis) = (5, 6 * SECOND);
const LATER_JITTER: (Millis, Millis) = (50, SECOND);

/// An upstream that counts its TTLs down rounds them, so the same expiry may read this much later.
const ROUNDING: Millis = 1500;

/// After an early refresh has gained nothing, this many wait for the expiry instead.
const REFRESHES_AT_EXPIRY: u8 = 32;

/// The pause after a failed refresh. It doubles each time.
const RETRY_AFTER: Millis = 5 * SECOND;
const MAX_RETRIES: u8 = 4;

/// How an answer was fetched.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fetcher {
    /// The lookup kept an entry fresh, and no client waited for it.
    pub is_refresh: bool,
    /// The lookup was made as for a TCP client.
    pub used_tcp: bool,
}

#[derive(Debug)]
pub(crate) struct Schedule {
    due: AtomicU64,
    /// The TTL that a refresh is expected to bring. An upstream's cache sometimes gives only a
    /// remainder.
    pub usual_ttl: u32,
    /// The refresh takes the transport that is known to work.
    pub used_tcp: bool,
    refreshes_at_expiry: u8,
    failures: AtomicU8,
}

impl Schedule {
    /// For an entry that is never refreshed.
    pub fn never() -> Self {
        let (due, failures) = (NEVER.into(), 0.into());
        Self { due, usual_ttl: 0, used_tcp: false, refreshes_at_expiry: 0, failures }
    }

    /// For an answer that was fetched `during` that time. `is_capped` says that the upstream's own
    /// TTL may be longer than `ttl`. `old` is the schedule and expiry of the entry before it.
    pub fn new(
        ttl: u32,
        is_capped: bool,
        fetcher: Fetcher,
        during: Range<Millis>,
        old: Option<(&Self, Millis)>,
    ) -> Self {
        let lifetime = Millis::from(ttl) * SECOND;
        let expiry = during.end + lifetime;
        let usual_ttl =
            old.map_or(0, |(old, _)| old.usual_ttl - old.usual_ttl.div_ceil(8)).max(ttl);
        let refreshes_at_expiry = old.map_or(0, |(old, old_expiry)| {
            // An upstream that is a cache has nothing newer until its own copy expires.
            let gained_nothing =
                during.start < old_expiry && expiry <= old_expiry + ROUNDING && ttl < old.usual_ttl;
            match gained_nothing {
                true => REFRESHES_AT_EXPIRY,
                false => old.refreshes_at_expiry.saturating_sub(1),
            }
        });
        let due = if ttl == 0 {
            // Some caches give TTL 0 for the whole of their copy's last second.
            expiry + SECOND
        } else if refreshes_at_expiry > 0 && !is_capped {
            expiry + rand::random_range(0..=MIN_LEAD)
        } else {
            let (parts, most) = if fetcher.is_refresh { LATER_JITTER } else { FIRST_JITTER };
            let jitter = rand::random_range(0..=(lifetime / parts).min(most));
            let took = during.end.saturating_sub(during.start);
            expiry - (MIN_LEAD + 2 * took + jitter).min(lifetime / 2)
        };
        let Fetcher { used_tcp, .. } = fetcher;
        Self { due: due.into(), usual_ttl, used_tcp, refreshes_at_expiry, failures: 0.into() }
    }

    /// `None` while a refresh is under way, and once they have been given up.
    pub fn due(&self) -> Option<Millis> {
        Some(self.due.load(Relaxed)).filter(|&due| due != NEVER)
    }

    pub fn note_start(&self) {
        self.due.store(NEVER, Relaxed);
    }

    pub fn postpone(&self, until: Millis) {
        self.due.store(until, Relaxed);
    }

    pub fn note_failure(&self, now: Millis) {
        let failures = self.failures.fetch_add(1, Relaxed);
        if failures < MAX_RETRIES {
            let pause = RETRY_AFTER << failures;
            self.postpone(now + pause + rand::random_range(0..=pause / 4));
        }
    }
}
