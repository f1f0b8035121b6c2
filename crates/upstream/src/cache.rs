//! The cache: what is kept, for how long, and when an expired answer is served.

mod entry;
mod table;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use portolan_corefile::config::{self, Refresh};
use portolan_wire::{Answer, ExtendedError, Name, Rcode, Section, Type};

pub(crate) use self::entry::{Entry, Serving};
use self::entry::{Millis, millis};
use self::table::Table;
use crate::key::Key;
use crate::packed::Packed;
use crate::{CacheStats, Failure, Fetched, Request};

/// A cached SERVFAIL counts as a denial, as in CoreDNS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Success,
    Denial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub kind: Kind,
    pub stale: bool,
}

pub struct Cache {
    config: config::Cache,
    /// By kind, so that denials never crowd out answers. A key is in at most one of them.
    tables: [Table; 2],
    /// Seeded at random. Even keys made to collide could only evict others: buckets do not grow.
    hasher: foldhash::quality::RandomState,
    epoch: Instant,
    prefetches: AtomicU64,
}

impl Cache {
    pub fn new(config: &config::Cache) -> Arc<Self> {
        Arc::new(Self {
            config: config.clone(),
            tables: [&config.success, &config.denial].map(|limits| Table::new(limits.capacity)),
            hasher: Default::default(),
            epoch: Instant::now(),
            prefetches: AtomicU64::new(0),
        })
    }

    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        self.config.zones.covers(name)
    }

    pub fn stats(&self) -> CacheStats {
        let usage = self.tables.each_ref().map(Table::usage);
        CacheStats {
            entries: usage.map(|usage| usage.entries as u64),
            evictions: usage.map(|usage| usage.evictions),
            prefetches: self.prefetches.load(Relaxed),
            bytes: usage.iter().map(|usage| usage.bytes as u64).sum(),
        }
    }

    /// Takes in `answer` as if an upstream had just given it. For the fuzz targets.
    pub fn store(&self, request: Request<'_>, answer: Answer, now: Instant) -> Fetched {
        self.settle(&Key::new(request), Ok(answer), now)
    }

    /// Appends the cached answer, and says whether the caller is to refresh it in the background.
    #[inline]
    pub(crate) fn answer(
        &self,
        request: Request<'_>,
        now: Instant,
        answer: &mut Answer,
    ) -> Option<(Hit, bool)> {
        let (kind, entry) = request.with_key(|key| self.find(key))?;
        let now = self.clock(now);
        let popular = entry.note_use(now, self.config.prefetch);
        let serving = self.serving(&entry, now)?;
        let refresh = if !serving.stale {
            let due = self.config.prefetch.is_some_and(|p| entry.is_ending(now, p.percentage));
            let prefetch = popular && due && entry.claim_refresh(now);
            if prefetch {
                self.prefetches.fetch_add(1, Relaxed);
            }
            prefetch
        } else if entry.failed_lately(now) {
            false
        } else if self.config.serve_stale?.refresh == Refresh::Immediate {
            entry.claim_refresh(now)
        } else {
            return None;
        };
        entry.write(request.question.name, serving, answer);
        Some((Hit { kind, stale: serving.stale }, refresh))
    }

    /// What could be served for `key` now, fresh or stale.
    pub(crate) fn peek(&self, key: &Key, now: Instant) -> Option<Fetched> {
        let (_, entry) = self.find(key.as_bytes())?;
        let serving = self.serving(&entry, self.clock(now))?;
        Some(Fetched::cached(Arc::clone(&entry), serving))
    }

    /// How long a refresh may take before its clients get the stale answer.
    pub(crate) fn patience(&self) -> Option<Duration> {
        match self.config.serve_stale?.refresh {
            Refresh::Immediate => Some(Duration::ZERO),
            Refresh::Verify { timeout } => timeout,
        }
    }

    /// Takes in how a lookup ended, and returns what its clients get.
    pub(crate) fn settle(
        &self,
        key: &Key,
        result: Result<Answer, Failure>,
        now: Instant,
    ) -> Fetched {
        let now = self.clock(now);
        let kind = result.as_ref().ok().map(|answer| kind_of(key, answer));
        let old = self.find(key.as_bytes()).map(|(kind, entry)| (kind, Arc::clone(&entry)));
        if let Some((old_kind, old)) = &old
            && let Some(serving) = self.serving(old, now)
        {
            let stale = self.config.serve_stale;
            // RFC 8767, 4: only these two codes say anything about the name.
            let told = |a: &Answer| matches!(a.rcode, Rcode::NOERROR | Rcode::NXDOMAIN);
            let demoted = *old_kind == Kind::Success && kind != Some(Kind::Success);
            if !result.as_ref().is_ok_and(told)
                || demoted && stale.is_some_and(|s| s.prefer_positive)
            {
                old.note_failure(now, stale.map_or(0, |stale| millis(stale.failure_recheck)));
                return Fetched::cached(Arc::clone(old), serving);
            }
        }
        match result {
            Ok(answer) => self.replace(key, &answer, old, now),
            Err(failure) => failure.into(),
        }
    }

    fn replace(
        &self,
        key: &Key,
        answer: &Answer,
        old: Option<(Kind, Arc<Entry>)>,
        now: Millis,
    ) -> Fetched {
        let (hash, kind) = (self.hash(key.as_bytes()), kind_of(key, answer));
        let (packed, ttl) = (Packed::new(key, answer), self.lifetime(key, kind, answer));
        if let Some((old_kind, _)) = old
            && (old_kind != kind || ttl == 0)
        {
            self.tables[old_kind as usize].remove(hash, key.as_bytes());
        }
        if ttl == 0 {
            return Fetched::uncached(packed);
        }
        let entry = Arc::new(Entry::new(packed, ttl, now, old.as_ref().map(|(_, old)| &**old)));
        self.tables[kind as usize].insert(hash, Arc::clone(&entry), now);
        Fetched::cached(entry, Serving { ttl, stale: false, error: None })
    }

    /// In seconds. Zero for an answer that is not to be kept.
    fn lifetime(&self, key: &Key, kind: Kind, answer: &Answer) -> u32 {
        let limits = [&self.config.success, &self.config.denial][kind as usize];
        if !self.covers(key.name()) || limits.disabled.covers(key.name()) {
            return 0;
        }
        let least = answer.records().map(|record| record.ttl).min().unwrap_or(0);
        let ttl = match (answer.rcode, kind, soa_minimum(answer)) {
            (Rcode::SERVFAIL, ..) => return self.config.servfail.as_secs_f32().ceil() as u32,
            (Rcode::NOERROR, Kind::Success, _) => least,
            // RFC 2308, 5: a denial with no SOA is not kept.
            (Rcode::NOERROR | Rcode::NXDOMAIN, _, Some(minimum)) => least.min(minimum),
            _ => return 0,
        };
        ttl.max(limits.min_ttl).min(limits.max_ttl)
    }

    #[inline]
    fn serving(&self, entry: &Entry, now: Millis) -> Option<Serving> {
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
    fn find(&self, key: &[u8]) -> Option<(Kind, table::Found)> {
        let hash = self.hash(key);
        let look = |kind| Some((kind, self.tables[kind as usize].find(hash, key)?));
        look(Kind::Success).or_else(|| look(Kind::Denial))
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key);
        hasher.finish()
    }

    #[inline]
    fn clock(&self, now: Instant) -> Millis {
        millis(now.saturating_duration_since(self.epoch))
    }
}

/// An alias that ends in an SOA instead of the type asked for is a denial (RFC 2308, 2.2).
fn kind_of(key: &Key, answer: &Answer) -> Kind {
    let qtype = key.request().question.qtype;
    let mut records = answer.section(Section::Answer);
    let answered = match soa_minimum(answer) {
        Some(_) => records.any(|record| record.rtype == qtype || qtype == Type::ANY),
        None => records.next().is_some(),
    };
    if answer.rcode == Rcode::NOERROR && answered { Kind::Success } else { Kind::Denial }
}

fn soa_minimum(answer: &Answer) -> Option<u32> {
    answer.section(Section::Authority).find_map(|record| record.soa_minimum())
}
