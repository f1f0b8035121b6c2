//! Finds the sender that fills a worker's socket, from the datagrams that the worker reads anyway.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use portolan_udp::{BATCH, Inbox, ReturnPath};

use super::MAX_QUERY;

/// A sender is heavy once this many of its datagrams were in full batches. Linux's default buffer
/// holds twice as many, so one burst that overflows it is enough.
const HEAVY: u32 = 256;

/// Counting starts again after this many datagrams or this long. So when a thousand clients
/// together keep the worker busy, none of them is heavy.
const WINDOW: u32 = 128 * HEAVY;
const WINDOW_TIME: Duration = Duration::from_secs(1);

const SLOTS: usize = 256;

/// Counts the senders of full batches. Senders that share a slot cancel each other's counts, as in
/// Boyer and Moore's majority vote, so none is ever blamed for another's datagrams.
pub struct Backlog {
    slots: [Slot; SLOTS],
    /// Each window has its own seed, so two senders do not hide each other for long.
    hasher: RandomState,
    counted: u32,
    began: Instant,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    sender: u32,
    count: u32,
}

impl Backlog {
    pub fn new(now: Instant) -> Self {
        Self { slots: [Slot::default(); _], hasher: RandomState::default(), counted: 0, began: now }
    }

    /// Counts the batch if it is full, and returns a datagram's path if its sender is heavy.
    #[inline]
    pub fn heavy_sender(&mut self, inbox: &Inbox, now: Instant) -> Option<ReturnPath> {
        is_full(inbox).then(|| self.count(inbox.arrivals(), now))?
    }

    fn count(
        &mut self,
        arrivals: impl Iterator<Item = (ReturnPath, usize)>,
        now: Instant,
    ) -> Option<ReturnPath> {
        if self.counted >= WINDOW || now.duration_since(self.began) >= WINDOW_TIME {
            *self = Self::new(now);
        }
        for (path, len) in arrivals {
            let (hash, weight) = (self.hasher.hash_one((path.peer.ip(), path.local)), weight(len));
            let (slot, sender) = (&mut self.slots[hash as usize % SLOTS], (hash >> 32) as u32);
            self.counted += weight;
            *slot = match slot.count.checked_sub(weight) {
                _ if slot.sender == sender => Slot { sender, count: slot.count + weight },
                Some(count) => Slot { count, ..*slot },
                None => Slot { sender, count: weight - slot.count },
            };
            if slot.count >= HEAVY {
                slot.count = 0;
                return Some(path);
            }
        }
        None
    }
}

/// Whether the datagrams of this batch took a batch's worth of the socket's buffer.
#[inline]
pub fn is_full(inbox: &Inbox) -> bool {
    inbox.arrivals().map(|(_, len)| weight(len)).sum::<u32>() >= BATCH as u32
}

/// Roughly how much of the buffer a datagram takes, in queries. One that was cut may have 64 KiB.
#[inline]
fn weight(len: usize) -> u32 {
    if len < MAX_QUERY { 1 + len as u32 / 512 } else { BATCH as u32 }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::net::{Ipv6Addr, SocketAddr};

    use super::*;

    /// Feeds full batches, `gap` apart. A sender that is found leaves the socket, as in the server.
    fn found(senders: impl Iterator<Item = u32>, len: usize, gap: Duration) -> Vec<u32> {
        let (mut now, mut found) = (Instant::now(), BTreeSet::new());
        let (mut backlog, mut batch) = (Backlog::new(now), Vec::new());
        for sender in senders {
            if !found.contains(&sender) {
                let peer = (Ipv6Addr::from_bits(sender.into()), batch.len() as u16).into();
                batch.push((ReturnPath { peer, local: None }, len));
            }
            if batch.len() as u32 * weight(len) >= BATCH as u32 {
                now += gap;
                if let Some(ReturnPath { peer: SocketAddr::V6(peer), .. }) =
                    backlog.count(batch.drain(..), now)
                {
                    found.insert(peer.ip().to_bits() as u32);
                }
            }
        }
        found.into_iter().collect()
    }

    #[test]
    fn each_of_many_flooders_is_found_among_quiet_clients() {
        for flooders in [1, 8, 64] {
            let sender = |n| if n % 11 == 0 { 1000 + n % 997 } else { 1 + n % flooders };
            // Two that share a slot are found only in a later window.
            let within = |count| found((0..count).map(sender), 60, Duration::ZERO);
            let mut attempts = [50_000, 500_000, 5_000_000].into_iter().map(within);
            let found = attempts.find(|found| found.len() >= flooders as usize).unwrap();
            assert_eq!(found, Vec::from_iter(1..=flooders));
        }
    }

    #[test]
    fn a_few_huge_datagrams_are_a_flood() {
        assert_eq!(found([7; 4].into_iter(), MAX_QUERY, Duration::ZERO), [7]);
    }

    #[test]
    fn neither_a_crowd_nor_an_occasional_burst_has_a_heavy_sender() {
        let crowd = (0..200_000).map(|n| 1 + n / BATCH as u32 % 1000);
        assert_eq!(found(crowd, 60, Duration::ZERO), [0; 0]);
        assert_eq!(found([7; 10_000].into_iter(), 60, WINDOW_TIME / 2), [0; 0]);
    }
}
