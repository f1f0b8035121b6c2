//! One `forward` directive: which names it takes, and the order in which its upstreams are asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use portolan_corefile::config::{Forward, Policy};
use portolan_wire::{Answer, Name, Rcode, Section};
use rand::seq::SliceRandom;
use tokio::time::Instant;

use crate::flight::Flights;
use crate::key::Key;
use crate::race::Race;
use crate::roster::Roster;
use crate::upstream::{ProbeZone, Upstream};
use crate::{Error, Failure, Stats};

/// Clients give up after 5 s. This leaves a busy server time to tell them within 4 s.
const LOOKUP_TIME: Duration = Duration::from_millis(3500);

pub(crate) struct Route {
    config: Arc<Forward>,
    roster: Roster,
    pub flights: Arc<Flights>,
    turn: AtomicUsize,
    healthcheck_broken: AtomicU64,
}

impl Route {
    pub fn new(config: &Forward, probe_zone: ProbeZone) -> Result<Self, Error> {
        let config = Arc::new(config.clone());
        Ok(Self {
            roster: Roster::new(&config, probe_zone)?,
            flights: Flights::new(config.max_concurrent),
            config,
            turn: AtomicUsize::new(0),
            healthcheck_broken: AtomicU64::new(0),
        })
    }

    /// As in CoreDNS, `except` never hides the directive's own name.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        let from = self.config.from.as_name();
        name.is_within(from) && (!self.config.except.covers(name) || name == from)
    }

    /// Whether the next `forward` that covers the name is to be asked as well.
    pub fn passes_on(&self, answer: &Answer) -> bool {
        let nodata = answer.rcode == Rcode::NOERROR && answer.section(Section::Answer).count() == 0;
        self.config.next.contains(&answer.rcode) || nodata && self.config.next_on_nodata
    }

    pub async fn resolve(
        &self,
        key: &Key,
        client_used_tcp: bool,
        began: Instant,
    ) -> Result<Answer, Failure> {
        let config = &*self.config;
        let deadline = began + LOOKUP_TIME.max(config.read_timeout);
        let (order, passes) = self.order(self.roster.ready(deadline).await)?;
        let attempts = match config.max_connect_attempts {
            None => passes * order.len(),
            Some(0) => usize::MAX,
            Some(limit) => limit as usize,
        };
        let tcp = config.force_tcp || client_used_tcp && !config.prefer_udp;
        Race::new(config, &order, attempts).run(key, tcp, deadline).await
    }

    /// The upstreams to ask, and how often each.
    fn order(&self, mut order: Vec<Arc<Upstream>>) -> Result<(Vec<Arc<Upstream>>, usize), Failure> {
        if order.is_empty() {
            return Err(Failure::NoUpstream);
        }
        order.retain(|upstream| !upstream.loops.is_looping());
        if order.is_empty() {
            return Err(Failure::Looping);
        }
        let up = order.extract_if(.., |upstream| !upstream.health.is_down()).collect::<Vec<_>>();
        if up.is_empty() {
            self.healthcheck_broken.fetch_add(1, Relaxed);
            if self.config.failfast_all_unhealthy_upstreams {
                return Err(Failure::AllDown);
            }
            // The checks may be what is broken. One pass finds out, and spares a choking upstream.
            if self.config.policy != Policy::Sequential {
                order.shuffle(&mut rand::rng());
            }
            return Ok((order, 1));
        }
        order = up;
        match self.config.policy {
            Policy::Random => order.shuffle(&mut rand::rng()),
            Policy::RoundRobin => {
                let turn = self.turn.fetch_add(1, Relaxed) % order.len();
                order.rotate_left(turn);
            }
            Policy::Sequential => {}
        }
        Ok((order, 2))
    }

    /// Whether `name` is a probe that was sent to one of these upstreams.
    pub fn catch_probe(&self, name: Name<'_>) -> bool {
        self.roster.current().iter().any(|upstream| upstream.catch_probe(name))
    }

    pub fn stats(&self) -> Stats {
        Stats {
            healthcheck_broken: self.healthcheck_broken.load(Relaxed),
            max_concurrent_rejects: self.flights.rejects(),
            in_flight: self.flights.load(),
            upstreams: self.roster.current().iter().map(|upstream| upstream.stats()).collect(),
        }
    }
}
