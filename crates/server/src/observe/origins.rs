//! Counts whether a node's server is asked from its own node, or from others.
//!
//! A packet that has crossed no router is from this node. For other packets the node's list of pods
//! decides, if pods are watched. Otherwise a packet that crossed one router is taken to be from this
//! node, and one that crossed two from another.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use portolan_admin::top::Origins;

use super::per_thread::{Count, PerThread};

/// The length of a slot. [`SLOTS`] of them make about the minute that `top` shows.
const SLOT_SECONDS: u64 = 10;
const SLOTS: u64 = 6;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
static THREADS: LazyLock<PerThread<Counts>> = LazyLock::new(PerThread::default);

/// The counts for this node, and for other nodes.
type Pair = [Count; 2];

#[derive(Default)]
struct Counts {
    total: Pair,
    /// The recent slots, each with the number of the period that it counts.
    recent: [(Count, Pair); SLOTS as usize],
}

#[derive(Default)]
pub struct OriginCounter(Option<Arc<Counts>>);

impl OriginCounter {
    /// Counts a datagram that arrived with this IP TTL.
    #[inline(never)]
    pub fn count(
        &mut self,
        hop_limit: u8,
        is_known_here: impl FnOnce() -> Option<bool>,
        now: Instant,
    ) {
        let counts = self.0.get_or_insert_with(|| THREADS.claim());
        let period = period(now);
        let (counted, recent) = &counts.recent[(period % SLOTS) as usize];
        if counted.get() != period {
            recent.iter().for_each(Count::reset);
            counted.add(period.saturating_sub(counted.get()));
        }
        let origin = usize::from(!is_from_own_node(hop_limit, is_known_here));
        [&counts.total, recent].iter().for_each(|pair| pair[origin].add(1));
    }
}

fn is_from_own_node(hop_limit: u8, is_known_here: impl FnOnce() -> Option<bool>) -> bool {
    // Senders start at 64, 128 or 255.
    let has_crossed = |routers: u16| [64, 128, 255].contains(&(u16::from(hop_limit) + routers));
    has_crossed(0) || is_known_here().unwrap_or_else(|| has_crossed(1))
}

fn period(now: Instant) -> u64 {
    now.saturating_duration_since(*EPOCH).as_secs() / SLOT_SECONDS
}

fn read([own, other]: &Pair) -> Origins {
    Origins { own_node: own.get(), other_node: other.get() }
}

/// The counts since the start.
pub fn total() -> Origins {
    THREADS.all().iter().map(|counts| read(&counts.total)).sum()
}

/// The counts of the last minute.
pub fn recent() -> Origins {
    let (threads, now) = (THREADS.all(), period(Instant::now()));
    let slots = threads.iter().flat_map(|counts| &counts.recent);
    slots.filter(|(period, _)| period.get() + SLOTS > now).map(|(_, pair)| read(pair)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_pods_outrank_the_count_of_routers() {
        let by_hops = |known| [64, 63, 62, 127].map(|hops| is_from_own_node(hops, || known));
        assert_eq!(by_hops(None), [true, true, false, true]);
        assert_eq!(by_hops(Some(false)), [true, false, false, false]);
        assert_eq!(by_hops(Some(true)), [true; 4]);
    }
}
