//! The cache: what it can serve for a question now, fresh or expired.

mod admit;
mod bucket;
mod budget;
mod first_failures;
mod flush;
mod in_use;
mod relayed;
mod table;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use portolan_corefile::config::{self, Refresh};
use portolan_wire::{Answer, ExtendedError, Name, Rcode};
use tokio::sync::Notify;

use self::bucket::Found;
pub use self::budget::CacheBudget;
use self::first_failures::FirstFailures;
use self::table::{KeyHasher, Table};
use crate::entry::{Entry, Millis, Origin, Serving, millis};
use crate::key::Key;
use crate::{CacheStats, Fetched, Request};

/// How long a client waits for a refresh that is likely to fail, before it gets the expired answer.
/// An upstream that has recovered answers within this time, and one that has not costs the pod
/// little.
const OUTAGE_WAIT: Duration = Duration::from_millis(500);

/// The two kinds of entry, which have separate room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Records of the type that was asked for.
    Success,
    /// No such records. A cached SERVFAIL counts as a denial, as in CoreDNS.
    Denial,
}

/// What the cache served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub kind: Kind,
    /// Whether it had expired.
    pub stale: bool,
}

/// The answers of one server block's upstreams.
pub struct Cache {
    config: config::Cache,
    /// One for each kind, so that denials never crowd out answers. A key is in at most one of them.
    tables: [Arc<Table>; 2],
    hasher: KeyHasher,
    epoch: Instant,
    first_failures: Arc<FirstFailures>,
    /// `keep_fresh`, in seconds.
    max_idle: u32,
    stored: Arc<Notify>,
    refreshes: AtomicU64,
    refresh_failures: AtomicU64,
    /// It grows by at most one for each refresh, so hits hardly ever write to it.
    waits_saved: AtomicU64,
    over_budget: AtomicU64,
    prefetches: AtomicU64,
    drops: AtomicU64,
    /// When the last flush began. A lookup holds it for reading while it stores its result.
    flushed: RwLock<Option<Instant>>,
}

impl Cache {
    /// Makes an empty cache, whose entries count toward `budget`.
    pub fn new(config: &config::Cache, budget: &Arc<CacheBudget>) -> Arc<Self> {
        let hasher = KeyHasher::default();
        let limits = [&config.success, &config.denial];
        Arc::new(Self {
            config: config.clone(),
            tables: limits.map(|limits| Table::new(limits.capacity, &hasher, budget)),
            hasher,
            epoch: budget.epoch,
            first_failures: Arc::clone(&budget.first_failures),
            max_idle: config.keep_fresh.as_secs() as u32,
            stored: Arc::clone(&budget.stored),
            refreshes: AtomicU64::new(0),
            refresh_failures: AtomicU64::new(0),
            waits_saved: AtomicU64::new(0),
            over_budget: AtomicU64::new(0),
            prefetches: AtomicU64::new(0),
            drops: AtomicU64::new(0),
            flushed: RwLock::default(),
        })
    }

    /// Whether `name` is in the directive's zones.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        self.config.zones.covers(name)
    }

    /// Its figures, for a scrape.
    pub fn stats(&self) -> CacheStats {
        let usage = self.tables.each_ref().map(|table| table.usage());
        CacheStats {
            entries: usage.map(|usage| usage.entries as u64),
            evictions: usage.map(|usage| usage.evictions),
            refreshes: self.refreshes.load(Relaxed),
            refresh_failures: self.refresh_failures.load(Relaxed),
            waits_saved: self.waits_saved.load(Relaxed),
            over_budget: self.over_budget.load(Relaxed),
            prefetches: self.prefetches.load(Relaxed),
            drops: self.drops.load(Relaxed),
            bytes: usage.iter().map(|usage| usage.bytes as u64).sum(),
        }
    }

    /// Appends the cached answer, and says whether the caller is to refresh it in the background.
    #[inline]
    pub(crate) fn answer(
        &self,
        request: Request<'_>,
        client: IpAddr,
        origin: Origin,
        now: Instant,
        answer: &mut Answer,
    ) -> Option<(Hit, bool)> {
        let (kind, entry) = request.with_key(|key| self.find(key))?;
        let now = self.clock(now);
        let saves_wait = self.keeps_fresh() && entry.note_demand(now, client, self.max_idle);
        let popular = entry.note_use(now, self.config.prefetch);
        let serving = self.serving(&entry, origin, now)?;
        if saves_wait {
            self.waits_saved.fetch_add(1, Relaxed);
        }
        let refresh = if !serving.stale {
            let due = self.config.prefetch.is_some_and(|p| entry.is_ending(now, p.percentage));
            let prefetch = popular && due && entry.fault.is_none() && entry.claim_refresh(now);
            if prefetch {
                self.prefetches.fetch_add(1, Relaxed);
            }
            prefetch
        } else if entry.is_paused(origin, now) {
            false
        } else if self.config.serve_stale?.refresh == Refresh::Immediate {
            entry.claim_refresh(now)
        } else {
            return None;
        };
        entry.write(request.question.name, serving, answer);
        Some((Hit { kind, stale: serving.stale }, refresh))
    }

    /// What could be served for `key` now. With an expired answer comes how long a refresh may take
    /// before its clients get that answer, or `None` if they wait for it to fail.
    pub(crate) fn peek(
        &self,
        key: &Key,
        origin: Origin,
        now: Instant,
        upstreams_are_down: impl FnOnce() -> bool,
    ) -> Option<(Fetched, Option<Duration>)> {
        let ((_, entry), now) = (self.find(key.as_bytes())?, self.clock(now));
        let serving = self.serving(&entry, origin, now)?;
        let wait = self.config.serve_stale.and_then(|stale| match stale.refresh {
            Refresh::Immediate => Some(Duration::ZERO),
            Refresh::Verify { timeout: Some(timeout) } => Some(timeout),
            Refresh::Verify { timeout: None } => {
                (entry.is_failing(origin, now) || upstreams_are_down()).then_some(OUTAGE_WAIT)
            }
        });
        Some((Fetched::cached(Arc::clone(&entry), serving), wait))
    }

    #[inline]
    fn serving(&self, entry: &Entry, origin: Origin, now: Millis) -> Option<Serving> {
        if entry.upstreams != origin.upstreams {
            return None;
        }
        if let Some(fault) = entry.fault {
            let error = ExtendedError { code: ExtendedError::CACHED_ERROR, ..fault.extended() };
            let serving = Serving { ttl: 0, stale: false, error: Some(error) };
            return entry.is_paused(origin, now).then_some(serving);
        }
        if entry.ttl == 0 {
            return None;
        }
        let rcode = entry.packed.rcode;
        let error = |code| Some(ExtendedError { code, text: "" });
        if now < entry.expiry() {
            let ttl = if self.config.keepttl { entry.ttl } else { entry.ttl_left(now) };
            let error = error(ExtendedError::CACHED_ERROR).filter(|_| rcode == Rcode::SERVFAIL);
            return Some(Serving { ttl, stale: false, error });
        }
        let stale = self.config.serve_stale?;
        let error = match rcode {
            _ if now - entry.expiry() >= millis(stale.max_age) => return None,
            Rcode::NOERROR => error(ExtendedError::STALE_ANSWER),
            Rcode::NXDOMAIN => error(ExtendedError::STALE_NXDOMAIN),
            _ => return None,
        };
        Some(Serving { ttl: stale.response_ttl, stale: true, error })
    }

    #[inline]
    fn find(&self, key: &[u8]) -> Option<(Kind, Found)> {
        let hash = self.hasher.hash(key);
        let look = |kind| Some((kind, self.tables[kind as usize].find(hash, key)?));
        look(Kind::Success).or_else(|| look(Kind::Denial))
    }

    #[inline]
    fn clock(&self, now: Instant) -> Millis {
        millis(now.saturating_duration_since(self.epoch))
    }
}
