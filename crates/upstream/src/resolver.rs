//! One server block's cache and `forward` directives, as the pipeline sees them.

use std::sync::Arc;
use std::time::Instant;

use portolan_corefile::config;
use portolan_wire::{Answer, Name, NameBuf, Type};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout_at;

use crate::flight::Pilot;
use crate::key::Key;
use crate::packed::Packed;
use crate::route::Route;
use crate::{Cache, Error, Failure, Fetch, Fetched, Hit, Request, Stats};

/// Its sockets and tasks end once it is dropped and the lookups under way have finished.
pub struct Resolver {
    routes: Vec<Route>,
    cache: Option<Arc<Cache>>,
    runtime: Handle,
    probe_zone: watch::Sender<Option<NameBuf>>,
}

impl Resolver {
    /// Reads the files that `forwards` name. Sends nothing, except to resolve upstreams' names.
    pub fn new(
        forwards: &[config::Forward],
        cache: Option<Arc<Cache>>,
        runtime: Handle,
    ) -> Result<Arc<Self>, Error> {
        let _inside = runtime.enter();
        let probe_zone = watch::Sender::new(None);
        let routes = forwards.iter().map(|forward| Route::new(forward, probe_zone.subscribe()));
        let routes = routes.collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { routes, cache, runtime: runtime.clone(), probe_zone }))
    }

    /// Whether some `forward` takes this name.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        self.routes_for(name).next().is_some()
    }

    /// Appends the cached answer, if there is one to serve at once. Allocates only when it starts
    /// a refresh in the background.
    #[inline]
    pub fn cached(
        self: &Arc<Self>,
        request: Request<'_>,
        now: Instant,
        answer: &mut Answer,
    ) -> Option<Hit> {
        let (hit, refresh) = self.cache.as_ref()?.answer(request, now, answer)?;
        if refresh {
            self.refresh(request, now);
        }
        Some(hit)
    }

    /// Starts or joins the lookup for `request`. Never blocks, and needs no runtime around it.
    pub fn fetch(self: &Arc<Self>, request: Request<'_>, client_used_tcp: bool) -> Fetch {
        let name = request.question.name;
        if request.question.qtype == Type::HINFO && self.routes.iter().any(|r| r.catch_probe(name))
        {
            return Fetch::Ready(Failure::Looping.into());
        }
        let Some(route) = self.routes_for(name).next() else {
            return Fetch::Ready(Failure::NoUpstream.into());
        };
        let (key, now) = (Key::new(request), Instant::now());
        let patience = self.cache.as_ref().and_then(|cache| cache.patience());
        let overdue = || {
            let began = route.flights.began(&key);
            began.zip(patience).is_some_and(|(began, patience)| now - began.min(now) >= patience)
        };
        let stale = match self.cache.as_ref().and_then(|cache| cache.peek(&key, now)) {
            Some(known) if !known.is_stale() || overdue() => return Fetch::Ready(known),
            stale => stale,
        };

        let (client, outcome) = oneshot::channel();
        let seat = match route.flights.join(key, client, now) {
            Ok(seat) => seat,
            Err(refusal) => return Fetch::Ready(stale.unwrap_or_else(|| refusal.into())),
        };
        if let Some(pilot) = seat.pilot {
            self.runtime.spawn(Arc::clone(self).fly(pilot, client_used_tcp));
        }
        let outcome = async { outcome.await.unwrap_or_else(|_| Failure::Abandoned.into()) };
        Fetch::Pending(match stale.zip(patience.and_then(|p| seat.began.checked_add(p))) {
            Some((stale, deadline)) => {
                Box::pin(async move { timeout_at(deadline.into(), outcome).await.unwrap_or(stale) })
            }
            None => Box::pin(outcome),
        })
    }

    /// Starts probing each upstream, now and later ones, with names in `zone`. Call it once the
    /// block is listening. [`Self::fetch`] recognises a probe that comes back.
    pub fn detect_loops(&self, zone: Name<'_>) {
        self.probe_zone.send_replace(Some(zone.to_buf()));
    }

    pub fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        for route in &self.routes {
            stats.merge(route.stats());
        }
        stats
    }

    #[cold]
    fn refresh(self: &Arc<Self>, request: Request<'_>, now: Instant) {
        let key = Key::new(request);
        if let Some(route) = self.routes_for(request.question.name).next()
            && route.flights.began(&key).is_none()
            && let Ok(seat) = route.flights.join(key, oneshot::channel().0, now)
            && let Some(pilot) = seat.pilot
        {
            self.runtime.spawn(Arc::clone(self).fly(pilot, false));
        }
    }

    async fn fly(self: Arc<Self>, pilot: Pilot, client_used_tcp: bool) {
        let (key, began) = (&pilot.key, tokio::time::Instant::now());
        let mut result = Err(Failure::NoUpstream);
        for route in self.routes_for(key.name()) {
            result = route.resolve(key, client_used_tcp, began).await;
            if !result.as_ref().is_ok_and(|answer| route.passes_on(answer)) {
                break;
            }
        }
        let outcome = match (&self.cache, result) {
            (Some(cache), result) => cache.settle(key, result, Instant::now()),
            (None, Ok(answer)) => Fetched::uncached(Packed::new(key, &answer)),
            (None, Err(failure)) => failure.into(),
        };
        pilot.land(outcome);
    }

    #[inline]
    fn routes_for(&self, name: Name<'_>) -> impl Iterator<Item = &Route> {
        self.routes.iter().filter(move |route| route.covers(name))
    }
}
