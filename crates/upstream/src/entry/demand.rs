//! How regularly clients ask for an entry, and which clients do.
//!
//! Workers update it without a lock. Two that race lose one sample, which an estimate can bear.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Uses must be this many seconds apart to count as two. One `getaddrinfo` may ask for an entry
/// several times, over the 2 s that `autopath` may take.
const DISTINCT_USES: u32 = 3;

/// The gap, in milliseconds, that is assumed until an entry's own gaps outweigh it.
const FIRST_GAP: u32 = 50_000;

/// An entry is in use until this many of its long gaps pass with no query. Random arrivals leave
/// such a pause after fewer than 1 query in 400.
const GAPS_UNTIL_IDLE: u32 = 6;

/// The shortest pause, in seconds, that ends the use of even the busiest entry.
const MIN_IDLE: u32 = 60;

/// The most refreshes that are spent on saving one wait.
const MAX_REFRESHES: u32 = 40;

/// A long gap is forgotten over about this many seconds, so that a name that is used in bursts
/// stays fresh between them.
const LONG_GAP_MEMORY: u32 = 600;

/// A hash of a client's address, of 24 bits. It is never zero.
pub(crate) type ClientId = u32;

const ID_BITS: u32 = 24;
const ID_MASK: u64 = (1 << ID_BITS) - 1;

/// Times are in whole seconds since the caches' epoch, and gaps in milliseconds.
#[derive(Debug)]
pub(crate) struct Demand {
    /// When the present run of queries began.
    since: AtomicU32,
    mean_gap: AtomicU32,
    /// It rises quickly and falls slowly.
    long_gap: AtomicU32,
    /// When the entry would expire if nothing refreshed it.
    unrefreshed_expiry: AtomicU32,
    /// The last two clients, and above them the second in which they last changed. With only one,
    /// a pod could have its neighbours' names charged to its own overspent share.
    clients: AtomicU64,
    /// The halves of a recent client's address, in IPv6 form. Refreshes are made on its behalf.
    sponsor: [AtomicU64; 2],
}

impl Demand {
    pub fn new(now: u32) -> Self {
        Self {
            since: now.into(),
            mean_gap: FIRST_GAP.into(),
            long_gap: FIRST_GAP.into(),
            unrefreshed_expiry: 0.into(),
            clients: 0.into(),
            sponsor: Default::default(),
        }
    }

    pub fn copy(&self) -> Self {
        Self {
            since: self.since.load(Relaxed).into(),
            mean_gap: self.mean_gap.load(Relaxed).into(),
            long_gap: self.long_gap.load(Relaxed).into(),
            unrefreshed_expiry: self.unrefreshed_expiry.load(Relaxed).into(),
            clients: self.clients.load(Relaxed).into(),
            sponsor: self.sponsor.each_ref().map(|half| half.load(Relaxed).into()),
        }
    }

    /// Notes a query that came `gap` seconds after the one before. A gap above `max_idle` begins a
    /// new run.
    pub fn note_gap(&self, now: u32, gap: u32, max_idle: u32) {
        if gap > max_idle {
            return self.since.store(now, Relaxed);
        }
        let sample = gap.saturating_mul(1000);
        let (mean, long) = (self.mean_gap.load(Relaxed), self.long_gap.load(Relaxed));
        self.mean_gap.store(mean - mean / 4 + sample / 4, Relaxed);
        let long = match long.checked_sub(sample) {
            Some(excess) => long - excess / (LONG_GAP_MEMORY / gap.max(1)).max(8),
            None => long.midpoint(sample),
        };
        self.long_gap.store(long, Relaxed);
    }

    /// Writes at most once a second, however many clients take turns.
    #[inline]
    pub fn note_client(&self, address: IpAddr, now: u32) {
        let (word, id) = (self.clients.load(Relaxed), u64::from(client_id(address)));
        let (latest, earlier) = (word & ID_MASK, word >> ID_BITS & ID_MASK);
        let second = u64::from(now as u16);
        if id != latest && id != earlier && (word >> (2 * ID_BITS) != second || earlier == 0) {
            self.clients.store((second << ID_BITS | latest) << ID_BITS | id, Relaxed);
        }
    }

    pub fn note_sponsor(&self, address: IpAddr) {
        let bits = match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
            IpAddr::V6(address) => address.to_bits(),
        };
        self.sponsor[0].store((bits >> 64) as u64, Relaxed);
        self.sponsor[1].store(bits as u64, Relaxed);
    }

    /// The first client in the last second that had any.
    pub fn sponsor(&self) -> IpAddr {
        let [high, low] = self.sponsor.each_ref().map(|half| u128::from(half.load(Relaxed)));
        Ipv6Addr::from_bits(high << 64 | low).to_canonical()
    }

    /// The last two clients, which are the same if there has been only one.
    pub fn clients(&self) -> [ClientId; 2] {
        let word = self.clients.load(Relaxed);
        let [latest, earlier] = [word, word >> ID_BITS].map(|id| (id & ID_MASK) as ClientId);
        [latest, if earlier == 0 { latest } else { earlier }]
    }

    /// Notes that a client's own lookup has fetched an answer that lasts until `expiry`.
    pub fn note_fetch(&self, expiry: u32) {
        self.unrefreshed_expiry.store(expiry, Relaxed);
    }

    /// Whether this hit would have been a miss without refreshes. That miss would have cached an
    /// answer for `ttl`, so the hits of that time do not count.
    #[inline]
    pub fn claim_saved_wait(&self, now: u32, ttl: u32) -> bool {
        let expiry = self.unrefreshed_expiry.load(Relaxed);
        let next = now.saturating_add(ttl);
        now >= expiry
            && self.unrefreshed_expiry.compare_exchange(expiry, next, Relaxed, Relaxed).is_ok()
    }

    /// If the entry is in use, the chance that a refresh which lasts `ttl` saves a wait.
    pub fn benefit(&self, now: u32, last_used: u32, ttl: u32, max_idle: u32) -> Option<f32> {
        let (idle, mean_gap) = (now.saturating_sub(last_used), self.mean_gap.load(Relaxed));
        let affordable = ttl.saturating_mul(MAX_REFRESHES);
        let usual = (self.long_gap.load(Relaxed) / 1000 * GAPS_UNTIL_IDLE).max(MIN_IDLE);
        let is_in_use = last_used.saturating_sub(self.since.load(Relaxed)) >= DISTINCT_USES
            && idle < usual.min(affordable).min(max_idle)
            && mean_gap / 1000 < affordable;
        let gap = (mean_gap as f32 / 1000.0).max(idle as f32);
        is_in_use.then(|| ttl as f32 / (ttl as f32 + gap))
    }
}

#[inline]
fn client_id(address: IpAddr) -> ClientId {
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let bits = match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => {
            ((address.to_bits() >> 64) as u64).wrapping_mul(MULTIPLIER) ^ address.to_bits() as u64
        }
    };
    ((bits.wrapping_mul(MULTIPLIER) >> (64 - ID_BITS)) as ClientId).max(1)
}
