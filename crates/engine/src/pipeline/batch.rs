//! Handles messages on one thread, against one reading of the clock and of each cluster.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use portolan_records::AddressOwner;

use super::{Observer, Pipeline, Worker};
use crate::doubt::Doubt;
use crate::source::PinnedCluster;

/// Messages that were read together. Drop it once their replies have been sent.
pub struct Batch<'a, O: Observer = ()> {
    pub(super) pipeline: &'a Arc<Pipeline<O>>,
    pub(super) worker: &'a mut Worker<O>,
    pub(super) now: Instant,
    /// Whether the central replicas can be asked in this node's place.
    pub(super) may_relay: bool,
    /// Present if they are to be asked for every query.
    pub(super) doubt: Option<Doubt>,
}

impl<'a, O: Observer> Batch<'a, O> {
    /// Begins a batch whose messages were read at `now`.
    #[inline]
    pub fn new(pipeline: &'a Arc<Pipeline<O>>, worker: &'a mut Worker<O>, now: Instant) -> Self {
        let relay = pipeline.relay.as_ref().filter(|relay| relay.central.is_up());
        // This is read first, so that the state is at least as current as it says.
        let doubt = relay.and_then(|relay| relay.doubt(pipeline.currency(), now));
        worker.clusters.extend(pipeline.sources.iter().map(|source| PinnedCluster::new(&**source)));
        worker.observer.begin_batch(now);
        Self { pipeline, worker, now, may_relay: relay.is_some(), doubt }
    }

    /// Whether `address` is this node's or one of its pods'. `None` if those are not watched.
    pub fn is_on_own_node(&self, address: IpAddr) -> Option<bool> {
        let mut owners = self.worker.clusters.iter().map(|cluster| cluster.owner_of(address));
        self.pipeline.knows_own_pods.then(|| owners.any(|owner| owner != AddressOwner::Unknown))
    }
}

impl<O: Observer> Drop for Batch<'_, O> {
    #[inline]
    fn drop(&mut self) {
        self.worker.clusters.clear();
        self.worker.observer.end_batch(self.now);
    }
}
