//! What is running now, as probes and metrics see it.

use std::sync::Arc;
use std::time::Duration;

use portolan_cluster::{Cluster, Progress, Settings};
use portolan_corefile::config::{Block, Reload};

use super::Listener;
use crate::pipeline::Assembly;

/// Empty until the first configuration is deployed.
#[derive(Default, Clone)]
pub struct Status {
    pub assembly: Arc<Assembly>,
    pub clusters: Vec<(Settings, Arc<Cluster>)>,
    pub listeners: Vec<Arc<Listener>>,
    pub stopping: bool,
}

impl Status {
    /// Only a restart cures what this reports, so a lost connection is never among it.
    pub fn health(&self) -> Result<(), &'static str> {
        if !self.stopping && !self.listeners.iter().all(|listener| listener.is_alive()) {
            return Err("a worker has exited");
        }
        if !self.clusters.iter().all(|(_, cluster)| cluster.is_alive()) {
            return Err("a watch has exited");
        }
        Ok(())
    }

    pub fn readiness(&self) -> Result<(), &'static str> {
        if self.stopping {
            return Err("shutting down");
        }
        if self.listeners.is_empty() || self.is_waiting_for_cluster() {
            return Err("kubernetes");
        }
        self.health()
    }

    /// Of all blocks together.
    pub fn upstream_stats(&self) -> portolan_upstream::Stats {
        let mut total = portolan_upstream::Stats::default();
        let resolvers = self.assembly.blocks().iter().filter_map(|block| block.resolver.as_ref());
        resolvers.for_each(|resolver| total.merge(resolver.stats()));
        total
    }

    pub(super) fn is_waiting_for_cluster(&self) -> bool {
        self.clusters.iter().any(|(_, cluster)| cluster.progress() == Progress::Waiting)
    }

    pub(super) fn lameduck(&self) -> Duration {
        self.blocks()
            .filter_map(|block| Some(block.health.as_ref()?.lameduck))
            .max()
            .unwrap_or_default()
    }

    pub(super) fn reload(&self) -> Option<Reload> {
        self.blocks().filter_map(|block| block.reload).min_by_key(|reload| reload.interval)
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.assembly.blocks().iter().map(|block| &block.config)
    }
}
