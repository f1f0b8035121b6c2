//! What one thread has counted for one zone of one listener.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use portolan_upstream::{TIME_BOUNDS, time_bucket};
use portolan_wire::{Rcode, Type};

use super::{CacheUse, Exchange, Plugin};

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

/// The assigned codes. Any higher one counts as `other`, in the slot after these.
pub const RCODES: usize = Rcode::BADCOOKIE.0 as usize + 1;

pub const SIZE_BOUNDS: [u16; 14] =
    [0, 100, 200, 300, 400, 511, 1023, 2047, 4095, 8291, 16000, 32000, 48000, 64000];

/// One thread adds to it, and so needs no locked instruction.
#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.store(self.get() + amount, Ordering::Relaxed);
    }

    pub fn reset(&self) {
        self.0.store(0, Ordering::Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Of durations, or of sizes, which need fewer buckets. The bucket after the last bound is for
/// everything larger. Buckets are not cumulative.
#[derive(Default)]
pub struct Histogram {
    pub sum: Count,
    pub buckets: [Count; TIME_BOUNDS.len() + 1],
}

impl Histogram {
    #[inline]
    fn observe_size(&self, bytes: usize) {
        let bucket = SIZE_BOUNDS.iter().take_while(|&&bound| bytes > bound.into()).count();
        self.buckets[bucket].add(1);
        self.sum.add(bytes as u64);
    }
}

/// Aligned so that two threads never write to one cache line, or to a prefetched pair.
#[derive(Default)]
#[repr(align(128))]
pub struct Counters {
    /// By transport, IP family and type.
    pub requests: [[[Count; TYPES.len() + 1]; 2]; 2],
    /// By plugin and code.
    pub responses: [[Count; RCODES + 1]; Plugin::NAMES.len()],
    pub dnssec_ok: Count,
    /// By transport.
    pub request_sizes: [Histogram; 2],
    pub response_sizes: [Histogram; 2],
    /// In nanoseconds.
    pub durations: Histogram,
    pub cache_successes: Count,
    pub cache_denials: Count,
    pub cache_misses: Count,
    pub cache_stale: Count,
}

impl Counters {
    #[inline]
    pub fn count(&self, exchange: &Exchange<'_>) {
        let Exchange { query, client, size, written, plugin, cache } = *exchange;
        let (transport, family) =
            (client.transport as usize, usize::from(client.address.is_ipv6()));
        let qtype = TYPES.iter().take_while(|&&known| known != query.question.qtype).count();
        self.requests[transport][family][qtype].add(1);
        self.responses[plugin as usize][usize::from(written.rcode.0).min(RCODES)].add(1);
        self.request_sizes[transport].observe_size(size);
        self.response_sizes[transport].observe_size(written.len);
        if query.dnssec_ok() {
            self.dnssec_ok.add(1);
        }
        if cache != CacheUse::default() {
            self.cache_successes.add(cache.successes.into());
            self.cache_denials.add(cache.denials.into());
            self.cache_misses.add(cache.misses.into());
            self.cache_stale.add(cache.stale.into());
        }
    }

    pub fn count_durations(&self, duration: Duration, queries: u64) {
        self.durations.buckets[time_bucket(duration)].add(queries);
        self.durations.sum.add(duration.as_nanos() as u64 * queries);
    }
}
