//! The blocks that one listener serves, and the handling of each message from bytes to an outcome.

mod batch;
mod handle;
mod observer;
mod run;
mod waiting;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

use portolan_cluster::Currency;
use portolan_corefile::Identify;
use portolan_corefile::config::{Key, TsigKey};

pub use self::batch::Batch;
pub use self::observer::Observer;
pub use self::waiting::Waiting;
pub use self::worker::Worker;
use crate::relay::{Relay, treats_clients_alike};
use crate::router::Router;
use crate::{Blocks, Route, Source};

/// The blocks of one listener, and what its [`Observer`] keeps for each of their zones.
pub struct Pipeline<O: Observer = ()> {
    router: Router,
    /// One for each of the router's routes.
    contexts: Vec<O::Context>,
    /// For messages that no block takes.
    unrouted: O::Context,
    /// As in CoreDNS, the TSIG keys of one block are known to all of its listener.
    keys: Vec<TsigKey>,
    sources: Vec<Arc<dyn Source>>,
    can_forward: bool,
    relay: Option<Relay>,
    treats_clients_alike: bool,
    /// Whether it can trace addresses to the pods of its own node, and to no others.
    knows_own_pods: bool,
}

impl<O: Observer> Pipeline<O> {
    /// Serves the keys that `listens` picks, given each with the place of its block.
    /// `context` is called for each route, and with `None` for the messages that have no route.
    pub fn new(
        blocks: &Blocks,
        listens: impl Fn(usize, &Key) -> bool,
        context: impl Fn(Option<&Route>) -> O::Context,
    ) -> Arc<Self> {
        let router = Router::new(blocks, listens);
        let is_relayed = |port| router.routes.iter().any(|route| route.port == port);
        let relay = blocks.relay.as_ref().filter(|(_, port)| is_relayed(*port));
        let clusters = || router.routes.iter().flat_map(|route| route.block.needs.clusters());
        Arc::new(Self {
            knows_own_pods: clusters().any(|cluster| cluster.identify != Identify::Nothing)
                && blocks.sources.iter().any(|source| source.node().is_some()),
            relay: relay.map(|(relay, _)| relay.clone()),
            contexts: router.routes.iter().map(Some).map(&context).collect(),
            unrouted: context(None),
            keys: keys(&router),
            sources: blocks.sources.clone(),
            can_forward: router.routes.iter().any(|route| route.block.resolver.is_some()),
            treats_clients_alike: blocks.policy_gate.is_none()
                && router
                    .routes
                    .iter()
                    .all(|it| treats_clients_alike(&it.block.config, &it.block.needs)),
            router,
        })
    }

    /// Each route with its context, longest zone first.
    pub fn routes(&self) -> impl Iterator<Item = (&Route, &O::Context)> {
        self.router.routes.iter().zip(&self.contexts)
    }

    /// How current its clusters are, at worst.
    #[inline]
    pub fn currency(&self) -> Currency {
        self.sources.iter().map(|source| source.currency()).min().unwrap_or(Currency::Current)
    }

    /// Whether no reply depends on who asks.
    pub fn treats_clients_alike(&self) -> bool {
        self.treats_clients_alike
    }

    #[inline]
    fn context(&self, route: Option<usize>) -> &O::Context {
        route.map_or(&self.unrouted, |route| &self.contexts[route])
    }
}

fn keys(router: &Router) -> Vec<TsigKey> {
    let blocks = BTreeMap::from_iter(router.routes.iter().map(|route| (route.place, &route.block)));
    blocks.into_values().flat_map(|block| block.zones.keys.0.clone()).collect()
}

impl Pipeline {
    /// Serves every key of every block, with no observer.
    pub fn unobserved(blocks: &Blocks) -> Arc<Self> {
        Self::new(blocks, |_, _| true, |_| ())
    }
}
