//! What one thread has counted for one zone of one listener.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use portolan_corefile::config::Directive;
use portolan_engine::{Answered, CacheUse, Occurrence, Outcome, PerTransport};
use portolan_histogram::{Buckets, SharedHistogram};
use portolan_upstream::QueryTime;
use portolan_wire::{Class, Rcode, Type};

use super::denials::Denials;
use crate::lock;
use crate::observe::per_thread::Count;

/// The types that CoreDNS tells apart. The rest count as `other`, in the slot after these.
pub const TYPES: [Type; 19] = [
    Type::A,
    Type::AAAA,
    Type::SRV,
    Type::PTR,
    Type::CNAME,
    Type::DNSKEY,
    Type::DS,
    Type::MX,
    Type::NSEC3,
    Type::NSEC,
    Type::NS,
    Type::RRSIG,
    Type::SOA,
    Type::TXT,
    Type::HTTPS,
    Type::SVCB,
    Type::IXFR,
    Type::AXFR,
    Type::ANY,
];

/// Stands for a rare class or type in a directive's count.
pub const OTHER: (Class, Type) = (Class(0), Type(0));

/// The assigned codes. Any higher one counts as `other`, in the slot after these.
pub const RCODES: usize = Rcode::BADCOOKIE.0 as usize + 1;

/// CoreDNS's buckets for the size of a message, in bytes.
#[derive(Default)]
pub struct MessageSize;

impl Buckets for MessageSize {
    const BOUNDS: &[f64] =
        &[0., 100., 200., 300., 400., 511., 1023., 2047., 4095., 8291., 16e3, 32e3, 48e3, 64e3];
}

/// Aligned so that two threads never write to one cache line, or to a prefetched pair.
#[derive(Default)]
#[repr(align(128))]
pub struct Counters {
    /// By transport, IP family and type.
    pub requests: PerTransport<[[Count; TYPES.len() + 1]; 2]>,
    /// By the directive that answered, with none in the last slot. Few directives ever answer, so
    /// each gets its counts when it first does.
    pub responses: Responses,
    pub dnssec_ok: Count,
    pub request_sizes: PerTransport<SharedHistogram<MessageSize>>,
    pub response_sizes: PerTransport<SharedHistogram<MessageSize>>,
    pub durations: SharedHistogram<QueryTime>,
    pub cache_successes: Count,
    pub cache_denials: Count,
    pub cache_misses: Count,
    pub cache_stale: Count,
    pub denials: Denials,
    /// The directives' own counts. Only a scrape ever contends for the lock, and only to copy them.
    pub events: Mutex<HashMap<Occurrence, u64, foldhash::fast::RandomState>>,
}

/// Replies by code.
type ByRcode = [Count; RCODES + 1];

pub struct Responses([OnceLock<Box<ByRcode>>; Directive::ALL.len() + 1]);

impl Default for Responses {
    fn default() -> Self {
        Self(std::array::from_fn(|_| OnceLock::new()))
    }
}

impl Responses {
    #[inline]
    fn of(&self, directive: Option<Directive>) -> &ByRcode {
        self.0[directive.map_or(Directive::ALL.len(), |it| it as usize)].get_or_init(Box::default)
    }

    /// Each directive that has answered, by its name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &ByRcode)> {
        let names = Directive::ALL.into_iter().map(Directive::name).chain([""]);
        names.zip(&self.0).filter_map(|(name, counts)| Some((name, &**counts.get()?)))
    }
}

impl Counters {
    #[inline]
    pub fn count(&self, outcome: &Outcome<'_>, answered: &Answered<'_>) {
        let Outcome { client, size, .. } = *outcome;
        let Answered { query, written, reason, cache, .. } = *answered;
        let transport = client.transport;
        let family = usize::from(client.address.is_ipv6());
        let qtype = TYPES.iter().take_while(|&&known| known != query.question.qtype).count();
        self.requests[transport][family][qtype].add(1);
        self.responses.of(reason.directive())[usize::from(written.rcode.0).min(RCODES)].add(1);
        self.request_sizes[transport].observe(f64::from(size as u32), 1);
        self.response_sizes[transport].observe(f64::from(written.len as u32), 1);
        if query.dnssec_ok() {
            self.dnssec_ok.add(1);
        }
        if let Some(decision) = answered.policy {
            self.denials.count(decision);
        }
        if cache != CacheUse::default() {
            self.cache_successes.add(cache.successes.into());
            self.cache_denials.add(cache.denials.into());
            self.cache_misses.add(cache.misses.into());
            self.cache_stale.add(cache.stale.into());
        }
    }

    pub fn count_events(&self, occurrences: &[Occurrence]) {
        let mut events = lock(&self.events);
        for &Occurrence { event, kind } in occurrences {
            // Clients choose the class and type, and could otherwise create a series for each.
            let kind = kind.map(|(class, qtype)| {
                let is_known = matches!(class, Class::IN | Class::CH | Class::ANY);
                (
                    if is_known { class } else { OTHER.0 },
                    if TYPES.contains(&qtype) { qtype } else { OTHER.1 },
                )
            });
            *events.entry(Occurrence { event, kind }).or_default() += 1;
        }
    }

    pub fn count_durations(&self, duration: Duration, queries: u64) {
        self.durations.observe(duration.as_secs_f64(), queries);
    }
}
