//! One upstream: an exchange with it, and how fast it has been.

mod health;
mod loops;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portolan_corefile::config::Forward;
use portolan_wire::{Answer, Rcode};
use tokio::time::{Instant, timeout};

use self::health::Health;
use self::loops::Loops;
pub(crate) use self::loops::ProbeZone;
use crate::key::Key;
use crate::transport::{Heard, Ports, Streams, Style, TlsClient};
use crate::{Fault, Histogram, Task, UpstreamStats, lock};

/// How long an upstream has before the next is asked as well: at least, before its first reply,
/// and at most. The least is above most recursive lookups, so few queries are sent twice. The most
/// leaves the next upstream time to answer within a second.
const PATIENCE: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(400), Duration::from_millis(700)];

#[derive(Clone, PartialEq)]
pub(crate) struct Endpoint {
    pub address: SocketAddr,
    pub tls: Option<TlsClient>,
}

pub(crate) struct Upstream {
    pub endpoint: Endpoint,
    pub health: Health,
    pub loops: Loops,
    to: Arc<str>,
    config: Arc<Forward>,
    ports: Ports,
    streams: Streams,
    timings: Mutex<Timings>,
}

#[derive(Default)]
struct Timings {
    /// The mean and its deviation, smoothed as in RFC 6298.
    round_trip: Option<(Duration, Duration)>,
    durations: BTreeMap<Rcode, Histogram>,
}

impl Upstream {
    pub fn new(endpoint: Endpoint, config: &Arc<Forward>) -> Arc<Self> {
        Arc::new(Self {
            health: Health::default(),
            loops: Loops::default(),
            to: endpoint.address.to_string().into(),
            config: Arc::clone(config),
            ports: Ports::new(endpoint.address, config.source_address),
            streams: Streams::new(endpoint.clone(), Arc::clone(config)),
            timings: Mutex::default(),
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

    /// Notes that it failed a query or is late with one.
    pub fn suspect(&self) {
        self.health.suspect();
        self.loops.suspect();
    }

    /// How long to wait for it before asking the next upstream as well.
    pub fn patience(&self) -> Duration {
        let [least, unknown, most] = PATIENCE;
        let round_trip = lock(&self.timings).round_trip;
        round_trip.map_or(unknown, |(mean, deviation)| (mean + 4 * deviation).clamp(least, most))
    }

    /// One attempt to get a whole answer, within `read_timeout`.
    pub async fn ask(&self, key: &Key, tcp: bool) -> Result<Answer, Fault> {
        let began = Instant::now();
        let answer = timeout(self.config.read_timeout, self.negotiate(key, tcp)).await;
        let answer = answer.map_err(|_| Fault::Timeout)??;
        let (took, mut timings) = (began.elapsed(), lock(&self.timings));
        timings.round_trip = Some(timings.round_trip.map_or((took, took / 2), |(mean, dev)| {
            ((7 * mean + took) / 8, (3 * dev + mean.abs_diff(took)) / 4)
        }));
        // An upstream could otherwise make 4,096 series.
        let rcode = if answer.rcode > Rcode::BADCOOKIE { Rcode::SERVFAIL } else { answer.rcode };
        timings.durations.entry(rcode).or_default().observe(took);
        Ok(answer)
    }

    async fn negotiate(&self, key: &Key, tcp: bool) -> Result<Answer, Fault> {
        let mut tcp = tcp || self.endpoint.tls.is_some();
        let mut style = Style { edns: true, recursion_desired: true };
        loop {
            match self.exchange(key, style, tcp).await? {
                Heard::Answer(answer) if answer.rcode != Rcode::FORMERR || !style.edns => {
                    return Ok(answer);
                }
                // RFC 6891, 7. It is not remembered, so one forged reply cannot strip DNSSEC.
                Heard::Answer(_) | Heard::BareFormerr if style.edns => style.edns = false,
                Heard::Incomplete if !tcp => tcp = true,
                _ => return Err(Fault::Malformed),
            }
        }
    }

    /// A query of our own, over the transport that clients' queries take.
    async fn ping(
        &self,
        key: &Key,
        recursion_desired: bool,
        wait: Duration,
    ) -> Result<Heard, Fault> {
        let tcp = self.config.force_tcp || self.endpoint.tls.is_some();
        let exchange = self.exchange(key, Style { edns: false, recursion_desired }, tcp);
        timeout(wait, exchange).await.map_err(|_| Fault::Timeout)?
    }

    async fn exchange(&self, key: &Key, style: Style, tcp: bool) -> Result<Heard, Fault> {
        let heard = if tcp {
            // Boxed, so that the many UDP lookups do not each reserve room for it.
            Box::pin(self.streams.exchange(key, style)).await?
        } else {
            self.ports.exchange(key, style).await?
        };
        self.note_alive();
        Ok(heard)
    }

    pub fn stats(&self) -> UpstreamStats {
        let looping = self.loops.is_looping();
        UpstreamStats {
            to: self.to.to_string(),
            up: !looping && !self.health.is_down(),
            looping,
            healthcheck_failures: self.health.failures(),
            durations: lock(&self.timings).durations.clone(),
        }
    }
}
