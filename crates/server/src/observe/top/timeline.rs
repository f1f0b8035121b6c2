//! One thread's exact counts, second by second.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use portolan_admin::top::{Latencies, Replies, Second, WINDOW};

use super::{ByCode, Code};
use crate::observe::per_thread::Count;

/// Longer than the window, so that no reader looks at the second that is being recycled.
const SECONDS: usize = (WINDOW as usize + 2).next_power_of_two();

#[repr(align(128))]
pub struct Timeline([Slot; SECONDS]);

#[derive(Default)]
struct Slot {
    second: AtomicU32,
    replies: ByCode<Count>,
    latencies: [Count; Latencies::BUCKETS],
}

impl Default for Timeline {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Slot::default()))
    }
}

impl Timeline {
    /// Call it before counting in `second`.
    pub fn open(&self, second: u32) {
        let slot = self.slot(second);
        if slot.second.load(Ordering::Relaxed) != second {
            slot.replies.iter().chain(&slot.latencies).for_each(Count::reset);
            slot.second.store(second, Ordering::Release);
        }
    }

    #[inline]
    pub fn count(&self, second: u32, code: Code) {
        self.slot(second).replies[code as usize].add(1);
    }

    #[inline]
    pub fn time(&self, second: u32, duration: Duration, queries: u64) {
        self.slot(second).latencies[Latencies::bucket(duration)].add(queries);
    }

    /// `None` if this thread was idle then.
    pub fn read(&self, second: u32) -> Option<Second> {
        let slot = self.slot(second);
        (slot.second.load(Ordering::Acquire) == second).then(|| {
            let [noerror, nxdomain, servfail, other, stale] =
                slot.replies.each_ref().map(Count::get);
            let latencies = Latencies(slot.latencies.each_ref().map(Count::get));
            let replies = Replies { noerror: noerror + stale, nxdomain, servfail, other, stale };
            Second { replies, latencies }
        })
    }

    #[inline]
    fn slot(&self, second: u32) -> &Slot {
        &self.0[second as usize % SECONDS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recycled_second_keeps_nothing_of_the_last() {
        let (timeline, later) = (Timeline::default(), 5 + SECONDS as u32);
        timeline.open(5);
        timeline.count(5, Code::Servfail);
        timeline.open(5);
        assert_eq!(timeline.read(5).unwrap().replies.servfail, 1);
        assert_eq!(timeline.read(later), None);
        timeline.open(later);
        assert_eq!(timeline.read(later), Some(Second::default()));
        assert_eq!(timeline.read(5), None);
    }
}
