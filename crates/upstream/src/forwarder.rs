//! One `forward` directive: which names it takes, and the order in which its upstreams are asked.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use portolan_corefile::config::{Forward, Policy};
use portolan_wire::{Answer, Name, NameBuf, Rcode, Section};
use rand::seq::SliceRandom;
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use crate::hedge::{HedgedQuery, Won};
use crate::key::Key;
use crate::pool::{PoolResources, UpstreamPool};
use crate::single_flight::{Asker, LookupKey, SingleFlight};
use crate::transport::Exchange;
use crate::upstream::{LOOKUP_TIMEOUT, Upstream};
use crate::{Error, Failure, Stats, chain};

pub(crate) struct Forwarder {
    pub config: Arc<Forward>,
    pub pool: UpstreamPool,
    pub lookups: SingleFlight,
    pub probe_zone: watch::Sender<Option<NameBuf>>,
    selector: Selector,
}

/// Applies the `policy`.
#[derive(Default)]
pub(crate) struct Selector {
    turn: AtomicUsize,
    healthcheck_broken: AtomicU64,
}

impl Forwarder {
    pub fn new(config: &Forward, resources: &PoolResources) -> Result<Self, Error> {
        let config = Arc::new(config.clone());
        let probe_zone = watch::Sender::new(None);
        Ok(Self {
            pool: UpstreamPool::new(&config, resources, probe_zone.subscribe())?,
            lookups: SingleFlight::new(config.max_concurrent),
            config,
            probe_zone,
            selector: Selector::default(),
        })
    }

    /// As in CoreDNS, `except` never hides the directive's own name.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        let from = self.config.from.as_name();
        name.is_within(from) && (!self.config.except.covers(name) || name == from)
    }

    /// Whether some answers go on to the next `forward` that covers the name.
    #[inline]
    pub fn may_pass_on(&self) -> bool {
        !self.config.next.is_empty() || self.config.next_on_nodata
    }

    /// Whether this answer goes on to the next `forward`.
    pub fn passes_on(&self, answer: &Answer) -> bool {
        let nodata = answer.rcode == Rcode::NOERROR
            && answer.section(Section::Answer).count() == 0
            && !answer.overflowed();
        self.config.next.contains(&answer.rcode) || nodata && self.config.next_on_nodata
    }

    pub async fn resolve(&self, lookup: &LookupKey, began: Instant) -> Result<Won, Failure> {
        let deadline = began + self.timeout();
        let upstreams = self.pool.ready(deadline).await;
        let order = self.selector.order(&self.config, upstreams, &lookup.key)?;
        let (mut answer, from) =
            HedgedQuery::new(&self.config, &order).run(lookup, deadline).await?;
        chain::repair(&mut answer, lookup.key.name());
        Ok((answer, from))
    }

    /// As in CoreDNS, `cancel` does not cut short the attempt that is under way when it is due.
    fn timeout(&self) -> Duration {
        let Forward { read_timeout, cancel, .. } = *self.config;
        let usual = LOOKUP_TIMEOUT.max(read_timeout);
        cancel.filter(|&cancel| cancel < usual).map_or(usual, |cancel| {
            let attempts = cancel.as_nanos().div_ceil(read_timeout.as_nanos().max(1));
            usual.min(read_timeout.saturating_mul(attempts.try_into().unwrap_or(u32::MAX)))
        })
    }

    /// Takes room for a lookup that `next` has passed on, and resolves it.
    pub async fn resolve_passed_on(
        &self,
        lookup: &LookupKey,
        client: IpAddr,
        began: Instant,
    ) -> Result<Won, Failure> {
        let asker = Asker { address: client, used_tcp: lookup.client_used_tcp };
        let joined =
            self.lookups.join(lookup.key.clone(), asker, oneshot::channel().0, began.into())?;
        let resolving = pin!(self.resolve(lookup, began));
        match joined.leader {
            Some(mut leader) => leader.unless_evicted(resolving).await?,
            None => resolving.await,
        }
    }

    /// Whether it has upstreams, and all of them are down.
    pub fn is_down(&self) -> bool {
        let upstreams = self.pool.current();
        !upstreams.is_empty() && upstreams.iter().all(|upstream| upstream.health.is_down())
    }

    /// Whether some upstream has failed no health check since its last reply, and does not loop.
    pub fn is_healthy(&self) -> bool {
        let upstreams = self.pool.current();
        upstreams.iter().any(|it| !it.health.has_failed_check() && !it.loops.is_looping())
    }

    /// Whether `name` is a probe that was sent to one of these upstreams.
    pub fn catch_probe(&self, name: Name<'_>) -> bool {
        self.pool.current().iter().any(|upstream| upstream.catch_probe(name))
    }

    pub fn stats(&self) -> Stats {
        let (in_flight, max_concurrent_rejects) = self.lookups.load_and_rejects();
        Stats {
            healthcheck_broken: self.selector.healthcheck_broken.load(Relaxed),
            max_concurrent_rejects,
            in_flight,
            upstreams: self.pool.current().iter().map(|upstream| upstream.stats()).collect(),
        }
    }
}

impl Selector {
    /// The upstreams to ask about `key`. There is at least one.
    pub fn order<T: Exchange>(
        &self,
        config: &Forward,
        mut order: Vec<Arc<Upstream<T>>>,
        key: &Key,
    ) -> Result<Vec<Arc<Upstream<T>>>, Failure> {
        if order.is_empty() {
            return Err(Failure::NoUpstream);
        }
        order.retain(|upstream| !upstream.loops.is_looping());
        if order.is_empty() {
            return Err(Failure::Looping);
        }
        let is_sequential = config.policy == Policy::Sequential;
        let mut up = Vec::with_capacity(order.len());
        for upstream in &order {
            if !upstream.health.is_down() {
                up.push(Arc::clone(upstream));
            } else if up.is_empty() || !is_sequential {
                // A down upstream would have got this question, so a health check may send it
                // there.
                upstream.health.check_with(key);
            }
        }
        if up.is_empty() {
            self.healthcheck_broken.fetch_add(1, Relaxed);
            if config.failfast_all_unhealthy_upstreams {
                return Err(Failure::AllDown);
            }
            // The checks may be what is broken, so each upstream gets one try.
            up = order;
        }
        match config.policy {
            Policy::Random => up.shuffle(&mut rand::rng()),
            Policy::RoundRobin => {
                let turn = self.turn.fetch_add(1, Relaxed) % up.len();
                up.rotate_left(turn);
            }
            Policy::Sequential => {}
        }
        Ok(up)
    }
}
