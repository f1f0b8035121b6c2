//! One server block's cache and `forward` directives, as the pipeline sees them.

mod background;

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Instant;

use portolan_corefile::config;
use portolan_wire::{Answer, Name, Type};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout_at;

pub use self::background::Upstreams;
use crate::carried::Carried;
use crate::entry::{Fetcher, Origin};
use crate::forwarder::Forwarder;
use crate::hedge::Won;
use crate::key::Key;
use crate::packed::Packed;
use crate::pool::PoolResources;
use crate::single_flight::{Leader, LookupKey};
use crate::{
    Asker, Cache, Error, Failure, Fetch, Fetched, Hit, LocalNames, Request, Responder, Sockets,
    Stats, pool,
};

/// Answers the names that a block forwards.
///
/// Its sockets and tasks end once it is dropped and the lookups under way have finished.
pub struct Resolver {
    forwarders: Vec<Arc<Forwarder>>,
    cache: Option<Arc<Cache>>,
    runtime: Handle,
}

/// What a [`Resolver`] shares with the rest of the server.
#[derive(Clone, Default)]
pub struct Resources<'a> {
    /// The block's cache, if it has one.
    pub cache: Option<Arc<Cache>>,
    /// The sockets of all blocks.
    pub sockets: Arc<Sockets>,
    /// Resolves upstreams whose names are in this server's own zones.
    pub local_names: Option<Arc<dyn LocalNames>>,
    /// The block's resolver before a reload. A directive that has not changed keeps its
    /// upstreams' health, and its answers in the cache.
    pub previous: Option<&'a Resolver>,
}

impl Resolver {
    /// Reads the files that `forwards` name. Sends nothing, except to resolve upstreams' names.
    pub fn new(
        forwards: &[config::Forward],
        resources: Resources<'_>,
        runtime: Handle,
    ) -> Result<Arc<Self>, Error> {
        let _inside = runtime.enter();
        let Resources { cache, sockets, local_names, previous } = resources;
        let resources = PoolResources { sockets, local_names };
        let previous = previous.map_or(&[][..], |previous| &previous.forwarders);
        let forwarders = forwards.iter().map(|forward| {
            // One that resolves names locally is tied to the clusters of its own configuration.
            let is_unchanged = |old: &&Arc<Forwarder>| {
                *old.config == *forward
                    && !old.pool.has_local_host()
                    && !pool::has_local_host(forward, &resources)
            };
            match previous.iter().find(is_unchanged) {
                Some(old) => Ok(Arc::clone(old)),
                None => Forwarder::new(forward, &resources).map(Arc::new),
            }
        });
        let forwarders = forwarders.collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { forwarders, cache, runtime: runtime.clone() }))
    }

    /// Whether some `forward` takes this name.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        self.forwarders_for(name).next().is_some()
    }

    /// Whether every upstream of the first `forward` that takes this name is down.
    pub fn is_down(&self, name: Name<'_>) -> bool {
        self.forwarders_for(name).next().is_some_and(|forwarder| forwarder.is_down())
    }

    /// What the cache could serve for `request` now, though it may have expired.
    pub fn last_known(&self, request: Request<'_>) -> Option<Fetched> {
        let (key, origin) = (Key::new(request), self.origin(request.question.name));
        Some(self.cache.as_ref()?.peek(&key, origin, Instant::now(), || true)?.0)
    }

    /// Appends the cached answer, if there is one to serve at once. Allocates only when it starts
    /// a refresh in the background.
    #[inline]
    pub fn cached(
        self: &Arc<Self>,
        request: Request<'_>,
        client: IpAddr,
        now: Instant,
        answer: &mut Answer,
    ) -> Option<Hit> {
        let cache = self.cache.as_ref()?;
        let (hit, refresh) =
            cache.answer(request, client, self.origin(request.question.name), now, answer)?;
        if refresh {
            self.prefetch(request, now);
        }
        Some(hit)
    }

    /// Starts or joins the lookup for `request`. Never blocks, and needs no runtime around it.
    pub fn fetch(self: &Arc<Self>, request: Request<'_>, asker: Asker) -> Fetch {
        let name = request.question.name;
        if request.question.qtype == Type::HINFO
            && self.forwarders.iter().any(|forwarder| forwarder.catch_probe(name))
        {
            return Fetch::Ready(Failure::Looping.into());
        }
        let Some(forwarder) = self.forwarders_for(name).next() else {
            return Fetch::Ready(Failure::NoUpstream.into());
        };
        let key = Key::new(request);
        let now = Instant::now();
        let known = self
            .cache
            .as_ref()
            .and_then(|cache| cache.peek(&key, self.origin(name), now, || forwarder.is_down()));
        let (stale, wait) = known.unzip();
        let wait = wait.flatten();
        let is_overdue = || {
            let began = forwarder.lookups.began(&key, asker);
            began.zip(wait).is_some_and(|(began, wait)| now - began.min(now) >= wait)
        };
        let stale = match stale {
            Some(known) if !known.is_stale() || is_overdue() => return Fetch::Ready(known),
            stale => stale,
        };

        let (waiter, mut outcome) = oneshot::channel();
        let joined = match forwarder.lookups.join(key, asker, waiter, now) {
            Ok(joined) => joined,
            Err(refusal) => return Fetch::Ready(stale.unwrap_or_else(|| refusal.into())),
        };
        let work = joined.leader.map(|leader| Arc::clone(self).look_up(leader, false));
        let mut carried = work.map(|work| Carried::new(work, self.runtime.clone()));
        // A connection's task stalls if its client reads nothing, and must not stall the lookup
        // with it.
        carried.take_if(|_| asker.used_tcp);
        let outcome = poll_fn(move |context| {
            carried.iter_mut().for_each(|work| work.advance(context));
            let outcome = Pin::new(&mut outcome).poll(context);
            outcome.map(|outcome| outcome.unwrap_or_else(|_| Failure::Abandoned.into()))
        });
        let Some(stale) = stale else { return Fetch::Pending(Box::pin(outcome)) };
        let deadline = wait.and_then(|wait| joined.began.checked_add(wait));
        Fetch::Pending(Box::pin(async move {
            let fetched = match deadline {
                Some(deadline) => timeout_at(deadline.into(), outcome).await.ok(),
                None => Some(outcome.await),
            };
            // An evicted waiter gets its failure directly, and the cache does not record it.
            fetched.filter(|fetched| fetched.failure().is_none()).unwrap_or(stale)
        }))
    }

    /// Takes in `answer` as if an upstream had just given it. For the fuzz targets.
    pub fn store(&self, request: Request<'_>, mut answer: Answer) -> Fetched {
        let key = Key::new(request);
        crate::chain::repair(&mut answer, key.name());
        let (origin, now) = (self.origin(key.name()), Instant::now());
        match &self.cache {
            Some(cache) => cache.settle(&key, origin, Ok(answer), now..now),
            None => Fetched::uncached(Packed::new(&key, &answer)),
        }
    }

    /// Starts probing each upstream, now and later ones, with names in `zone`. Call it once the
    /// block is listening; a second call changes nothing.
    /// [`Self::fetch`] recognises a probe that comes back.
    pub fn detect_loops(&self, zone: Name<'_>) {
        for forwarder in &self.forwarders {
            forwarder.probe_zone.send_replace(Some(zone.to_buf()));
        }
    }

    /// The figures of all its directives together.
    pub fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        for forwarder in &self.forwarders {
            stats.merge(forwarder.stats());
        }
        stats
    }

    async fn look_up(self: Arc<Self>, mut leader: Leader, is_refresh: bool) {
        let (lookup, began) = (leader.lookup().clone(), Instant::now());
        let key = &lookup.key;
        self.forwarders_for(key.name()).for_each(|forwarder| forwarder.pool.reread_files());
        let origin = self.origin(key.name());
        let asking = pin!(self.ask_in_turn(&lookup, leader.client, began.into()));
        // The waiters of an evicted lookup have already been given its failure.
        let Ok(result) = leader.unless_evicted(asking).await else { return };
        let took = began.elapsed();
        let responder =
            result.as_ref().ok().map(|(_, from)| Responder { address: from.clone(), took });
        let is_refresh = is_refresh && !leader.is_shared();
        let fetcher = Fetcher { is_refresh, used_tcp: lookup.client_used_tcp };
        let outcome = match (&self.cache, result.map(|(answer, _)| *answer)) {
            (Some(cache), result) => {
                cache.settle_for(fetcher, key, origin, result, began..began + took)
            }
            (None, Ok(answer)) => Fetched::uncached(Packed::new(key, &answer)),
            (None, Err(failure)) => failure.into(),
        };
        leader.finish(outcome.answered_by(responder));
    }

    /// Asks the first directive that covers the name, and each one that `next` passes it on to.
    async fn ask_in_turn(
        &self,
        lookup: &LookupKey,
        client: IpAddr,
        began: tokio::time::Instant,
    ) -> Result<Won, Failure> {
        let mut result = Err(Failure::NoUpstream);
        for (index, forwarder) in self.forwarders_for(lookup.key.name()).enumerate() {
            // The first directive has counted this lookup already.
            result = if index == 0 {
                forwarder.resolve(lookup, began).await
            } else {
                Box::pin(forwarder.resolve_passed_on(lookup, client, began)).await
            };
            if !result.as_ref().is_ok_and(|(answer, _)| forwarder.passes_on(answer)) {
                break;
            }
        }
        result
    }

    /// Identifies the upstreams that a lookup of `name` could reach now.
    #[inline]
    pub(crate) fn origin(&self, name: Name<'_>) -> Origin {
        let mut origin = Origin::default();
        for forwarder in self.forwarders_for(name) {
            origin = origin.then(forwarder.pool.origin());
            if !forwarder.may_pass_on() {
                break;
            }
        }
        origin
    }

    #[inline]
    fn forwarders_for(&self, name: Name<'_>) -> impl Iterator<Item = &Arc<Forwarder>> {
        self.forwarders.iter().filter(move |forwarder| forwarder.covers(name))
    }
}
