//! What other threads can see of a cluster's health.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use portolan_records::Kind;
use tokio::sync::Notify;

use crate::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The state is incomplete, and says nothing about the names that it lacks.
    Waiting,
    /// The state comes from a snapshot. A name that it lacks may exist by now.
    Restored,
    /// Everything has been listed once. A lost connection does not undo this.
    Synced,
}

#[derive(Clone, Debug)]
pub struct Stats {
    /// Empty for manifests.
    pub watches: Vec<Watch>,
    /// From a change of a pod or Service to its new answer.
    pub programming: [Histogram; 2],
}

#[derive(Clone, Debug)]
pub struct Watch {
    /// The name in RBAC rules, such as `endpointslices`.
    pub resource: &'static str,
    /// How long ago it was last known to be current; until then, the time since the start.
    pub age: Duration,
    /// Lists that were read to their end.
    pub lists: u64,
    pub failures: u64,
    /// Objects that were left out.
    pub undecodable: u64,
}

/// The upper bounds of [`Histogram::counts`] in seconds: CoreDNS's, doubling from 1 ms.
pub const PROGRAMMING_BUCKETS: [f64; 20] = {
    let mut bounds = [0.001; 20];
    let mut at = 1;
    while at < bounds.len() {
        bounds[at] = bounds[at - 1] * 2.0;
        at += 1;
    }
    bounds
};

#[derive(Clone, Debug)]
pub struct Histogram {
    /// CoreDNS's label: `cluster_ip` or `headless_with_selector`.
    pub service_kind: &'static str,
    /// Not cumulative. The last has no upper bound.
    pub counts: [u64; PROGRAMMING_BUCKETS.len() + 1],
    /// In seconds.
    pub sum: f64,
}

pub(crate) struct Shared {
    progress: AtomicU8,
    progressed: Notify,
    pub alive: AtomicBool,
    counters: Mutex<Counters>,
}

struct Counters {
    /// Each watch's `age` is as of the instant beside it.
    watches: BTreeMap<Kind, (Watch, Instant)>,
    programming: [Histogram; 2],
}

impl Shared {
    pub fn new(watched: &[Resource]) -> Self {
        let watch = |resource| Watch {
            resource,
            age: Duration::ZERO,
            lists: 0,
            failures: 0,
            undecodable: 0,
        };
        let counters =
            Counters {
                watches: watched
                    .iter()
                    .map(|resource| (resource.kind, (watch(resource.name()), Instant::now())))
                    .collect(),
                programming: ["cluster_ip", "headless_with_selector"].map(|service_kind| {
                    Histogram { service_kind, counts: Default::default(), sum: 0.0 }
                }),
            };
        Self {
            progress: AtomicU8::new(Progress::Waiting as u8),
            progressed: Notify::new(),
            alive: AtomicBool::new(true),
            counters: Mutex::new(counters),
        }
    }

    #[inline]
    pub fn progress(&self) -> Progress {
        match self.progress.load(Ordering::Acquire) {
            0 => Progress::Waiting,
            1 => Progress::Restored,
            _ => Progress::Synced,
        }
    }

    pub fn advance(&self, progress: Progress) {
        self.progress.fetch_max(progress as u8, Ordering::Release);
        self.progressed.notify_waiters();
    }

    pub async fn reached(&self, progress: Progress) {
        loop {
            let progressed = self.progressed.notified();
            if self.progress() as u8 >= progress as u8 {
                return;
            }
            progressed.await;
        }
    }

    pub fn stats(&self) -> Stats {
        let counters = self.counters();
        let now = |(watch, at): &(Watch, Instant)| Watch {
            age: watch.age.saturating_add(at.elapsed()),
            ..watch.clone()
        };
        Stats {
            watches: counters.watches.values().map(now).collect(),
            programming: counters.programming.clone(),
        }
    }

    /// The age of the watch that is furthest behind.
    pub fn age(&self) -> Duration {
        self.stats().watches.iter().map(|watch| watch.age).max().unwrap_or_default()
    }

    pub fn set_age(&self, kind: Kind, age: Duration) {
        if let Some((watch, at)) = self.counters().watches.get_mut(&kind) {
            (watch.age, *at) = (age, Instant::now());
        }
    }

    pub fn count(&self, kind: Kind, update: impl FnOnce(&mut Watch)) {
        if let Some((watch, _)) = self.counters().watches.get_mut(&kind) {
            update(watch);
        }
    }

    pub fn programmed(&self, headless: bool, took: Duration) {
        let seconds = took.as_secs_f64();
        let histogram = &mut self.counters().programming[usize::from(headless)];
        histogram.counts[PROGRAMMING_BUCKETS.partition_point(|bound| *bound < seconds)] += 1;
        histogram.sum += seconds;
    }

    fn counters(&self) -> MutexGuard<'_, Counters> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
