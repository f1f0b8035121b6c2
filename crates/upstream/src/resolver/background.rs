//! Lookups that begin before any query waits for them. They take only room that is spare.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use portolan_wire::Name;
use tokio::task::JoinHandle;

use super::Resolver;
use crate::entry::Entry;
use crate::key::Key;
use crate::{Asker, Cache, Request};

/// Equal for two names only if one `forward` directive takes both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upstreams(u64);

impl Resolver {
    /// Identifies the upstreams of `name`. It is `None` if their answer decides, through `next`,
    /// which further upstreams are asked.
    pub fn upstreams(&self, name: Name<'_>) -> Option<Upstreams> {
        let forwarder = self.forwarders_for(name).next().filter(|it| !it.may_pass_on())?;
        Some(Upstreams(forwarder.pool.origin().upstreams))
    }

    /// Fetches `request` into the cache, for a query that is likely to need it soon.
    pub fn fetch_ahead(self: &Arc<Self>, request: Request<'_>, asker: Asker, now: Instant) {
        self.spawn(Key::new(request), asker, false, now);
    }

    /// For `prefetch` and `serve_stale`, which refresh an entry when a query finds it.
    #[cold]
    pub(super) fn prefetch(self: &Arc<Self>, request: Request<'_>, now: Instant) {
        self.fetch_ahead(request, Asker::SERVER, now);
    }

    /// Begins to refresh `entry`, unless the upstreams are failing or busy.
    pub(crate) fn keep_fresh(self: &Arc<Self>, entry: &Entry) -> Option<JoinHandle<()>> {
        self.forwarders_for(entry.packed.name()).next().filter(|it| it.is_healthy())?;
        let asker = Asker { used_tcp: entry.schedule.used_tcp, ..Asker::SERVER };
        self.spawn(entry.packed.to_key(), asker, true, Instant::now())
    }

    pub(crate) fn cache(&self) -> Option<&Arc<Cache>> {
        self.cache.as_ref()
    }

    /// Every upstream that a lookup of `name` could reach, once each.
    pub(crate) fn addresses(&self, name: Name<'_>) -> Vec<SocketAddr> {
        let mut addresses = Vec::new();
        for forwarder in self.forwarders_for(name) {
            addresses.extend(forwarder.pool.current().iter().map(|it| it.endpoint.address));
            if !forwarder.may_pass_on() {
                break;
            }
        }
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    fn spawn(
        self: &Arc<Self>,
        key: Key,
        asker: Asker,
        is_refresh: bool,
        now: Instant,
    ) -> Option<JoinHandle<()>> {
        let forwarder = self.forwarders_for(key.name()).next()?;
        let leader = forwarder.lookups.begin_spare(key, asker, now)?;
        Some(self.runtime.spawn(Arc::clone(self).look_up(leader, is_refresh)))
    }
}
