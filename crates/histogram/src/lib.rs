//! Counts values in the buckets of Portolan's metrics.
//!
//! A [`Histogram`] is a plain value. A [`SharedHistogram`] is for the fast path: one thread fills
//! it without a lock or a locked instruction, and any thread can read it as a [`Histogram`].

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most buckets in a histogram, with the last, which has no upper bound.
const MAX_BUCKETS: usize = 21;

/// Says where a histogram's buckets end.
pub trait Buckets {
    /// The upper bounds, rising, and at most 20. A bucket includes its bound, and one more bucket takes
    /// every larger value.
    const BOUNDS: &[f64];
}

/// Returns bounds that start at `first`, and double from there.
pub const fn doubling<const N: usize>(first: f64) -> [f64; N] {
    let mut bounds = [first; N];
    let mut at = 1;
    while at < N {
        bounds[at] = bounds[at - 1] * 2.0;
        at += 1;
    }
    bounds
}

#[inline]
fn bucket<B: Buckets>(value: f64) -> usize {
    const { assert!(B::BOUNDS.len() < MAX_BUCKETS) };
    // Most values are in the first buckets, so a scan beats a binary search.
    B::BOUNDS.iter().take_while(|&&bound| value > bound).count()
}

/// Counts values in the buckets that `B` gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram<B> {
    /// Each bucket has its own count, which is not cumulative. Those past `B`'s last are zero.
    pub counts: [u64; MAX_BUCKETS],
    pub sum: f64,
    buckets: PhantomData<B>,
}

impl<B: Buckets> Histogram<B> {
    pub fn observe(&mut self, value: f64) {
        self.counts[bucket::<B>(value)] += 1;
        self.sum += value;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn merge(&mut self, other: &Self) {
        for (ours, theirs) in self.counts.iter_mut().zip(other.counts) {
            *ours += theirs;
        }
        self.sum += other.sum;
    }
}

/// A histogram that one thread fills while others read it. With two writers, counts would be lost.
#[derive(Default)]
pub struct SharedHistogram<B> {
    /// The bits of an `f64`.
    sum: AtomicU64,
    counts: [AtomicU64; MAX_BUCKETS],
    buckets: PhantomData<B>,
}

impl<B: Buckets> SharedHistogram<B> {
    #[inline]
    pub fn observe(&self, value: f64, times: u64) {
        let count = &self.counts[bucket::<B>(value)];
        count.store(count.load(Relaxed) + times, Relaxed);
        self.sum.store((self.sum() + value * times as f64).to_bits(), Relaxed);
    }

    pub fn read(&self) -> Histogram<B> {
        let counts = self.counts.each_ref().map(|count| count.load(Relaxed));
        Histogram { counts, sum: self.sum(), buckets: PhantomData }
    }

    #[inline]
    fn sum(&self) -> f64 {
        f64::from_bits(self.sum.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq)]
    struct UpToFour;

    impl Buckets for UpToFour {
        const BOUNDS: &[f64] = &doubling::<3>(1.0);
    }

    #[test]
    fn both_forms_count_a_bound_in_its_bucket_and_larger_values_in_the_last() {
        let mut plain = Histogram::<UpToFour>::default();
        let shared = SharedHistogram::<UpToFour>::default();
        for (value, times) in [(0.0, 1), (1.0, 1), (1.5, 3), (4.0, 1), (4.5, 4)] {
            (0..times).for_each(|_| plain.observe(value));
            shared.observe(value, times);
        }
        assert_eq!(plain.counts[..5], [2, 3, 1, 4, 0]);
        assert_eq!((plain.count(), plain.sum), (10, 27.5));
        assert_eq!(shared.read(), plain);
    }
}
