//! One upstream: an attempt to get an answer from it, and how fast it has been.

mod health;
mod loops;
mod negotiate;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portolan_corefile::config::Forward;
use portolan_histogram::Histogram;
use portolan_wire::{Answer, Rcode};
use tokio::time::{Instant, timeout};

use self::health::Health;
use self::loops::Loops;
pub(crate) use self::loops::ProbeZone;
pub(crate) use self::negotiate::Attempt;
use self::negotiate::EdnsSupport;
use crate::key::Key;
use crate::transport::{Endpoint, Exchange, Heard, Link, Style};
use crate::{Fault, QueryTime, Task, UpstreamStats, lock};

/// Resolver libraries give up after 5 s. This leaves time for a third attempt of 2 s to begin and
/// be answered, and for a busy server to tell the client how the lookup ended.
pub(crate) const LOOKUP_TIMEOUT: Duration = Duration::from_millis(4500);

/// The least hedge delay. It is above most recursive lookups, so few queries are sent twice.
const MIN_HEDGE_DELAY: Duration = Duration::from_millis(200);

/// The hedge delay before an upstream's first reply.
const FIRST_HEDGE_DELAY: Duration = Duration::from_millis(400);

/// The longest hedge delay. It leaves the next upstream time to answer within a second.
const MAX_HEDGE_DELAY: Duration = Duration::from_millis(700);

/// `T` carries its queries. Tests on simulated time have one with no sockets.
pub(crate) struct Upstream<T = Link> {
    pub endpoint: Endpoint,
    pub health: Health,
    pub loops: Loops,
    pub link: T,
    to: Arc<str>,
    config: Arc<Forward>,
    timings: Mutex<Timings>,
    edns: Mutex<EdnsSupport>,
    failures: AtomicU64,
}

#[derive(Default)]
struct Timings {
    /// The mean and its deviation, smoothed as in RFC 6298.
    round_trip: Option<(Duration, Duration)>,
    durations: BTreeMap<Rcode, Histogram<QueryTime>>,
}

impl<T: Exchange> Upstream<T> {
    /// It adds to `recoveries` each time that it answers after a failed health check.
    pub fn new(
        endpoint: Endpoint,
        link: T,
        config: &Arc<Forward>,
        recoveries: Arc<AtomicU32>,
    ) -> Arc<Self> {
        Arc::new(Self {
            health: Health::new(recoveries),
            loops: Loops::default(),
            link,
            to: endpoint.address.to_string().into(),
            config: Arc::clone(config),
            timings: Mutex::default(),
            edns: Mutex::default(),
            failures: AtomicU64::new(0),
            endpoint,
        })
    }

    /// Runs the health checks and loop probes. They sleep, with no timer, while all is well.
    pub fn monitor(self: &Arc<Self>, probe_zone: ProbeZone) -> Task {
        let upstream = Arc::clone(self);
        Task(tokio::spawn(async move {
            tokio::join!(upstream.check_health(), upstream.probe_for_loops(probe_zone));
        }))
    }

    pub fn to(&self) -> Arc<str> {
        Arc::clone(&self.to)
    }

    /// Notes that it has not answered `key`. Unless it is heard from, checks begin at `check_at`.
    pub fn note_unanswered(&self, key: &Key, check_at: Instant) {
        self.health.plan_check(key, check_at);
        self.loops.request_probe();
    }

    /// How long to wait for it before asking the next upstream as well.
    pub fn hedge_delay(&self) -> Duration {
        lock(&self.timings).round_trip.map_or(FIRST_HEDGE_DELAY, |(mean, deviation)| {
            (mean + 4 * deviation).clamp(MIN_HEDGE_DELAY, MAX_HEDGE_DELAY)
        })
    }

    /// One attempt to get an answer, within `read_timeout`.
    pub async fn ask(&self, key: &Key, attempt: Attempt) -> Result<Box<Answer>, Fault> {
        let began = Instant::now();
        let result = self.negotiate(key, attempt, began + self.config.read_timeout).await;
        let answer = result.inspect_err(|_| {
            self.failures.fetch_add(1, Relaxed);
            self.note_unanswered(key, Instant::now());
        })?;
        self.health.check_with(key);
        let (took, mut timings) = (began.elapsed(), lock(&self.timings));
        timings.round_trip = Some(timings.round_trip.map_or((took, took / 2), |(mean, dev)| {
            ((7 * mean + took) / 8, (3 * dev + mean.abs_diff(took)) / 4)
        }));
        // An upstream could otherwise make 4,096 series.
        let rcode = if answer.rcode > Rcode::BADCOOKIE { Rcode::SERVFAIL } else { answer.rcode };
        timings.durations.entry(rcode).or_default().observe(took.as_secs_f64());
        Ok(answer)
    }

    /// A query of our own, over the transport that clients' queries take.
    async fn ping(
        &self,
        key: &Key,
        recursion_desired: bool,
        wait: Duration,
    ) -> Result<Heard, Fault> {
        let style = Style {
            tcp: self.is_tcp_only(),
            edns_size: None,
            recursion_desired,
            subnet: false,
            is_bulk: false,
            is_retry: false,
        };
        // Boxed, so that an idle upstream's monitor holds no room for it.
        Box::pin(timeout(wait, self.exchange(key, style))).await.map_err(|_| Fault::Timeout)?
    }

    pub fn is_tcp_only(&self) -> bool {
        self.config.force_tcp || self.endpoint.tls.is_some()
    }

    async fn exchange(&self, key: &Key, style: Style) -> Result<Heard, Fault> {
        let heard = self.link.exchange(key, style).await?;
        self.note_alive();
        Ok(heard)
    }
}

impl Upstream {
    pub fn stats(&self) -> UpstreamStats {
        let looping = self.loops.is_looping();
        UpstreamStats {
            to: self.to.to_string(),
            up: !looping && !self.health.is_down(),
            looping,
            failures: self.failures.load(Relaxed),
            healthcheck_failures: self.health.failures(),
            durations: lock(&self.timings).durations.clone(),
            reuse: self.link.reuse(),
        }
    }
}
