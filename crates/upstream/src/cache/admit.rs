//! What the cache keeps of a finished lookup, and for how long.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use portolan_corefile::config::CacheLimits;
use portolan_wire::{Answer, Rcode};

use super::{Cache, Kind};
use crate::chain::{has_type, is_incomplete, soa_minimum};
use crate::entry::{Entry, Fetcher, Millis, Origin, Schedule, Serving, millis};
use crate::error::FaultKind;
use crate::key::Key;
use crate::packed::Packed;
use crate::{Failure, Fetched};

/// How long a question must have been failing before the failure is cached (RFC 9520, 3.2).
/// Resolver libraries ask again within this time, and that try must reach an upstream.
const RETRY_WINDOW: Millis = 5000;

/// The entry that a key had, with the table that it is in.
type Old = Option<(Kind, Arc<Entry>)>;

impl Cache {
    /// As [`Self::settle_for`], for a UDP client's lookup.
    pub(crate) fn settle(
        &self,
        key: &Key,
        origin: Origin,
        result: Result<Answer, Failure>,
        during: Range<Instant>,
    ) -> Fetched {
        self.settle_for(Fetcher::default(), key, origin, result, during)
    }

    /// Stores the result of a lookup that ran `during` that time, and returns what its clients get.
    /// A refresh that has failed changes nothing.
    pub(crate) fn settle_for(
        &self,
        fetcher: Fetcher,
        key: &Key,
        origin: Origin,
        result: Result<Answer, Failure>,
        during: Range<Instant>,
    ) -> Fetched {
        let now = self.clock(during.end);
        let old = self.find(key.as_bytes()).map(|(kind, entry)| (kind, Arc::clone(&entry)));
        if let Some((old_kind, old)) = &old
            && old.fault.is_none()
            && let Some(serving) = self.serving(old, origin, now)
            && self.outranks(*old_kind, key, &result)
        {
            if !fetcher.is_refresh {
                let stale = self.config.serve_stale;
                old.note_failure(origin, now, stale.map_or(0, |it| millis(it.failure_recheck)));
            }
            return Fetched::cached(Arc::clone(old), serving);
        }
        let flushed = self.flushed.read().unwrap_or_else(PoisonError::into_inner);
        let predates_flush = flushed.is_some_and(|flushed| during.start <= flushed);
        // A UDP and a TCP lookup, or a bulk and a quiet one, may run side by side for one question.
        let is_overtaken = old.as_ref().is_some_and(|(_, old)| {
            old.fault.is_none()
                && old.upstreams == origin.upstreams
                && old.stored > self.clock(during.start)
        });
        let is_ignored = predates_flush
            || fetcher.is_refresh
                && !result.as_ref().is_ok_and(|answer| answer.rcode.is_conclusive());
        match result {
            Ok(answer) if is_ignored || is_overtaken => {
                Fetched::uncached(Packed::new(key, &answer))
            }
            Err(failure) if is_ignored => failure.into(),
            Ok(answer) if is_incomplete(&answer, key.request().question) => {
                self.drops.fetch_add(1, Relaxed);
                Fetched::uncached(Packed::new(key, &answer))
            }
            Ok(answer) => {
                self.keep_answer(fetcher, key, origin, &answer, old, self.clock(during.start)..now)
            }
            Err(failure) => {
                if let Failure::Upstream { fault, .. } = &failure {
                    let during = self.clock(during.start)..now;
                    self.keep_failure(key, origin, FaultKind::of(fault), old, during);
                }
                failure.into()
            }
        }
    }

    /// Whether an old entry of this kind is a better answer than `result`.
    fn outranks(&self, old: Kind, key: &Key, result: &Result<Answer, Failure>) -> bool {
        let Ok(answer) = result else { return true };
        let prefers_positive = self.config.serve_stale.is_some_and(|stale| stale.prefer_positive);
        // A truncated reply is no denial: the client will ask for the rest over TCP.
        let is_denial = kind_of(key, answer) == Kind::Denial && !answer.overflowed();
        !answer.rcode.is_conclusive() || prefers_positive && old == Kind::Success && is_denial
    }

    fn keep_answer(
        &self,
        fetcher: Fetcher,
        key: &Key,
        origin: Origin,
        answer: &Answer,
        old: Old,
        during: Range<Millis>,
    ) -> Fetched {
        self.first_failures.forget(self.failure_hash(key, origin));
        let (kind, now) = (kind_of(key, answer), during.end);
        let (packed, ttl) = (Packed::new(key, answer), self.lifetime(key, kind, answer));
        let replaces = old.as_ref().map(|(_, old)| &**old);
        if ttl == 0 {
            // An upstream's cache may give TTL 0 just before it has a new answer. So an entry that
            // is in use keeps its place, unserved, until one more refresh has tried.
            match replaces
                .filter(|old| answer.rcode.is_conclusive() && self.benefit(old, now).is_some())
            {
                Some(old) if old.ttl > 0 => {}
                Some(_) if !fetcher.is_refresh => return Fetched::uncached(packed),
                _ => {
                    self.replace(key, old, None, now);
                    return Fetched::uncached(packed);
                }
            }
        }
        let schedule = if self.keeps_fresh() && answer.rcode.is_conclusive() {
            let is_capped = ttl == self.limits(kind).max_ttl;
            let old = replaces.map(|old| (&old.schedule, old.expiry()));
            Schedule::new(ttl, is_capped, fetcher, during, old)
        } else {
            Schedule::never()
        };
        let entry = Arc::new(Entry::new(packed, ttl, origin, now, schedule, replaces));
        if !fetcher.is_refresh {
            entry.note_wait();
        }
        self.replace(key, old, Some((kind, Arc::clone(&entry))), now);
        if self.keeps_fresh() {
            self.stored.notify_one();
        }
        match ttl {
            0 => Fetched::uncached(Packed::new(key, answer)),
            _ => Fetched::cached(entry, Serving { ttl, stale: false, error: None }),
        }
    }

    /// Notes since when the question has been failing, and pauses its lookups once that is long.
    fn keep_failure(
        &self,
        key: &Key,
        origin: Origin,
        fault: FaultKind,
        old: Old,
        during: Range<Millis>,
    ) {
        let mut answer = Answer::default();
        (answer.rcode, answer.recursion_available) = (Rcode::SERVFAIL, true);
        if self.lifetime(key, Kind::Denial, &answer) == 0 {
            return;
        }
        let now = during.end;
        let was_cached = old.as_ref().is_some_and(|(_, old)| {
            old.fault.is_some() && old.upstreams == origin.upstreams && old.is_failing(origin, now)
        });
        let span = self.first_failures.note(self.failure_hash(key, origin), during);
        if !was_cached && span.is_none_or(|span| span < RETRY_WINDOW) {
            return;
        }
        let entry = Entry::failure(Packed::new(key, &answer), fault, origin, now);
        entry.note_failure(origin, now, millis(self.config.servfail));
        self.replace(key, old, Some((Kind::Denial, Arc::new(entry))), now);
    }

    /// A hash that changes with the upstreams, and when one of them recovers.
    fn failure_hash(&self, key: &Key, origin: Origin) -> u64 {
        self.hasher.hash(key.as_bytes())
            ^ origin.upstreams.rotate_left(32)
            ^ u64::from(origin.recoveries)
    }

    fn replace(&self, key: &Key, old: Old, new: Option<(Kind, Arc<Entry>)>, now: Millis) {
        let hash = self.hasher.hash(key.as_bytes());
        if let Some((old_kind, _)) = old
            && new.as_ref().is_none_or(|(kind, _)| *kind != old_kind)
        {
            self.tables[old_kind as usize].remove(hash, key.as_bytes());
        }
        if let Some((kind, entry)) = new {
            self.tables[kind as usize].insert(hash, entry, now);
        }
    }

    fn limits(&self, kind: Kind) -> &CacheLimits {
        [&self.config.success, &self.config.denial][kind as usize]
    }

    /// In seconds. Zero for an answer that is not to be kept.
    fn lifetime(&self, key: &Key, kind: Kind, answer: &Answer) -> u32 {
        let limits = self.limits(kind);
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
}

/// An alias that ends in an SOA instead of the type asked for is a denial (RFC 2308, 2.2).
fn kind_of(key: &Key, answer: &Answer) -> Kind {
    let is_answered = answer.rcode == Rcode::NOERROR && has_type(answer, key.request().question);
    if is_answered { Kind::Success } else { Kind::Denial }
}
