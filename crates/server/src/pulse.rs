//! Tells a UDP worker that is stuck from one that is busy or idle. The worker never reads a clock for
//! it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const IDLE: u8 = 0;
const BUSY: u8 = 1;
const SEEN_BUSY: u8 = 2;

/// Aligned so that no two workers write to one cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct Pulse(AtomicU8);

impl Pulse {
    pub fn begin_batch(&self) {
        self.0.store(BUSY, Relaxed);
    }

    pub fn end_batch(&self) {
        self.0.store(IDLE, Relaxed);
    }

    /// Whether the worker is still in the batch that it was in at the last call.
    pub fn is_stuck(&self) -> bool {
        self.0.compare_exchange(BUSY, SEEN_BUSY, Relaxed, Relaxed) == Err(SEEN_BUSY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_batch_that_spans_two_checks_is_stuck() {
        let pulse = Pulse::default();
        assert!(!pulse.is_stuck() && !pulse.is_stuck());
        for _ in 0..2 {
            pulse.begin_batch();
            assert!(!pulse.is_stuck());
        }
        assert!(pulse.is_stuck() && pulse.is_stuck());
        pulse.end_batch();
        assert!(!pulse.is_stuck());
    }
}
