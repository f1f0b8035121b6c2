//! What other threads can see of a cluster's health.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use portolan_histogram::{Buckets, Histogram, doubling};
use portolan_records::Kind;
use tokio::sync::Notify;

use crate::currency::Currencies;
use crate::resource::Resource;

/// How complete a cluster's records are. It never goes back.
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
    /// One for each resource. Manifests have none.
    pub watches: Vec<Watch>,
    /// The time from each change of a pod or Service to its new answer, by kind of Service.
    pub programming: [Programming; 2],
    pub requests: Requests,
}

/// Counts and times the requests to an API server.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// The API server's host and port. It is empty for manifests.
    pub host: String,
    /// The requests by status code. `None` counts those that got no reply.
    pub codes: BTreeMap<Option<u16>, u64>,
    /// The duration of each request other than a watch, including its wait for the rate limit.
    pub durations: Histogram<RequestTime>,
    /// Each request's wait for the rate limit.
    pub throttled: Histogram<RequestTime>,
}

/// Prometheus's default buckets, in seconds, which time the requests to the API server.
#[derive(Clone, Debug, Default)]
pub struct RequestTime;

impl Buckets for RequestTime {
    const BOUNDS: &[f64] = &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
}

#[derive(Clone, Debug)]
pub struct Watch {
    /// The resource's name as in RBAC rules, such as `endpointslices`.
    pub resource: &'static str,
    /// How long ago the watch was last known to be current. Before the first list, this counts from the
    /// start.
    pub age: Duration,
    pub lists: u64,
    /// How many lists, watches and probes failed.
    pub failures: u64,
    /// How many objects were left out because they do not decode.
    pub undecodable: u64,
    /// Whether the API server refused the last attempt, for lack of credentials or permission.
    pub denied: bool,
}

/// CoreDNS's buckets for programming times, in seconds. They double from 1 ms.
#[derive(Clone, Debug, Default)]
pub struct ProgrammingTime;

pub(crate) const PROGRAMMING_BUCKETS: [f64; 20] = doubling(0.001);

impl Buckets for ProgrammingTime {
    const BOUNDS: &[f64] = &PROGRAMMING_BUCKETS;
}

/// The histogram of programming times for one kind of Service.
#[derive(Clone, Debug)]
pub struct Programming {
    /// CoreDNS's label: `cluster_ip` or `headless_with_selector`.
    pub service_kind: &'static str,
    times: Histogram<ProgrammingTime>,
}

impl Deref for Programming {
    type Target = Histogram<ProgrammingTime>;

    fn deref(&self) -> &Self::Target {
        &self.times
    }
}

pub(crate) struct Shared {
    progress: AtomicU8,
    progressed: Notify,
    /// Whether no optional resource's first list is still awaited.
    is_settled: AtomicBool,
    /// The kinds that the sync waits for.
    required: Vec<Kind>,
    pub alive: AtomicBool,
    pub currencies: Currencies,
    counters: Mutex<Counters>,
}

struct Counters {
    /// Each watch's `age` is as of the instant beside it.
    watches: BTreeMap<Kind, (Watch, Instant)>,
    programming: [Programming; 2],
    requests: Requests,
}

impl Shared {
    pub fn new(watched: &[Resource]) -> Self {
        let watch = |resource| Watch {
            resource,
            age: Duration::ZERO,
            lists: 0,
            failures: 0,
            undecodable: 0,
            denied: false,
        };
        let counters = Counters {
            watches: watched
                .iter()
                .map(|resource| (resource.kind, (watch(resource.name()), Instant::now())))
                .collect(),
            programming: ["cluster_ip", "headless_with_selector"]
                .map(|service_kind| Programming { service_kind, times: Histogram::default() }),
            requests: Requests::default(),
        };
        Self {
            progress: AtomicU8::new(Progress::Waiting as u8),
            progressed: Notify::new(),
            is_settled: AtomicBool::new(watched.iter().all(Resource::is_needed_for_sync)),
            required: watched.iter().filter(|one| !one.is_optional).map(|one| one.kind).collect(),
            alive: AtomicBool::new(true),
            currencies: Currencies::new(watched.iter().map(|resource| resource.kind)),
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

    pub fn settle(&self) {
        self.is_settled.store(true, Ordering::Release);
        self.progressed.notify_waiters();
    }

    pub async fn reached(&self, progress: Progress) {
        self.until(&|| self.progress() as u8 >= progress as u8).await;
    }

    pub async fn settled(&self) {
        self.until(&|| self.is_settled.load(Ordering::Acquire)).await;
    }

    async fn until(&self, holds: &(dyn Fn() -> bool + Sync)) {
        loop {
            let progressed = self.progressed.notified();
            if holds() {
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
            requests: counters.requests.clone(),
        }
    }

    /// The age of the required watch that is furthest behind, or else of the freshest. An optional
    /// resource that fails must not make the snapshot too old for the others.
    pub fn age(&self) -> Duration {
        let required = self.required.iter().map(|kind| self.age_of(*kind)).max();
        required
            .or_else(|| self.stats().watches.iter().map(|watch| watch.age).min())
            .unwrap_or_default()
    }

    pub fn age_of(&self, kind: Kind) -> Duration {
        let age = |(watch, at): &(Watch, Instant)| watch.age.saturating_add(at.elapsed());
        self.counters().watches.get(&kind).map(age).unwrap_or_default()
    }

    pub fn count_request(&self, update: impl FnOnce(&mut Requests)) {
        update(&mut self.counters().requests);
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
        self.counters().programming[usize::from(headless)].times.observe(took.as_secs_f64());
    }

    fn counters(&self) -> MutexGuard<'_, Counters> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
