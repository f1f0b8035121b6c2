//! The queries in flight, and the tally of those that have ended.

use std::time::{Duration, Instant};

use crate::check::{Expected, describe};

/// How long a C library waits for a reply.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Leaves some ids free, so that finding one is quick.
const MAX_IN_FLIGHT: usize = 60_000;
const SWEEP_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Tally {
    pub right: u64,
    pub wrong: u64,
    /// Not answered within [`PATIENCE`].
    pub lost: u64,
    pub first_wrong: Option<String>,
    /// From the start to the last reply.
    pub elapsed: Duration,
    /// Only from loads at a fixed rate. A lost query counts as [`PATIENCE`].
    pub latencies: Vec<Duration>,
    /// How often the server closed a TCP connection.
    pub hang_ups: u64,
}

impl Tally {
    /// The latency that `share` of the replies did not exceed.
    pub fn latency(&mut self, share: f64) -> Duration {
        self.latencies.sort_unstable();
        let rank = (self.latencies.len() as f64 * share).ceil() as usize;
        self.latencies.get(rank.saturating_sub(1)).copied().unwrap_or(PATIENCE)
    }

    /// Adds a load that came after this one.
    pub fn add(&mut self, other: Self) {
        self.elapsed += other.elapsed;
        self.latencies.extend(other.latencies);
        self.hang_ups += other.hang_ups;
        self.right += other.right;
        self.wrong += other.wrong;
        self.lost += other.lost;
        self.first_wrong = self.first_wrong.take().or(other.first_wrong);
    }

    pub fn count_wrong(&mut self, describe: impl FnOnce() -> String) {
        self.wrong += 1;
        self.first_wrong.get_or_insert_with(describe);
    }
}

pub(crate) struct Flight {
    pub tally: Tally,
    by_id: Vec<Option<(Instant, Expected)>>,
    len: usize,
    last_id: u16,
    keep_latencies: bool,
    pub started: Instant,
    swept: Instant,
}

impl Flight {
    pub fn new(keep_latencies: bool) -> Self {
        let by_id = vec![None; 1 << 16];
        let (tally, now) = (Tally::default(), Instant::now());
        Self { tally, by_id, len: 0, last_id: 0, keep_latencies, started: now, swept: now }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_full(&self) -> bool {
        self.len >= MAX_IN_FLIGHT
    }

    /// Returns the id that the query must carry.
    pub fn depart(&mut self, expected: Expected, now: Instant) -> [u8; 2] {
        loop {
            self.last_id = self.last_id.wrapping_add(1);
            if let slot @ None = &mut self.by_id[usize::from(self.last_id)] {
                *slot = Some((now, expected));
                self.len += 1;
                return self.last_id.to_be_bytes();
            }
        }
    }

    /// A reply that comes too late has been counted as lost already.
    pub fn arrive(&mut self, reply: &[u8], now: Instant) {
        let Some(&id) = reply.first_chunk() else { return };
        let slot = &mut self.by_id[usize::from(u16::from_be_bytes(id))];
        let Some((sent, expected)) = slot.take() else { return };
        self.len -= 1;
        if expected.matches(reply) {
            self.tally.right += 1;
        } else {
            self.tally.count_wrong(|| describe(reply));
        }
        if self.keep_latencies {
            self.tally.latencies.push(now - sent);
        }
    }

    /// Gives up on queries that have waited too long.
    pub fn expire(&mut self, now: Instant) {
        if now - self.swept < SWEEP_EVERY {
            return;
        }
        self.swept = now;
        for slot in &mut self.by_id {
            if slot.take_if(|(sent, _)| now - *sent > PATIENCE).is_some() {
                self.len -= 1;
                self.tally.lost += 1;
                self.tally.latencies.extend(self.keep_latencies.then_some(PATIENCE));
            }
        }
    }

    /// Forgets every query in flight, without counting it.
    pub fn abandon(&mut self) {
        let mut id = self.last_id;
        while self.len > 0 {
            self.len -= usize::from(self.by_id[usize::from(id)].take().is_some());
            id = id.wrapping_sub(1);
        }
    }
}
