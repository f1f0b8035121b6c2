//! What is running now, as probes and metrics see it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use portolan_cluster::Progress;
use portolan_corefile::config::Block;
use portolan_engine::Blocks;
use portolan_node_cache::lease::Obstacle;

use super::Listener;
use super::lists;
use super::plan::Clusters;
use super::role::Role;
use super::sockets::Sockets;

/// Empty until the first configuration is applied.
#[derive(Default, Clone)]
pub struct Status {
    pub blocks: Arc<Blocks>,
    pub clusters: Clusters,
    pub(super) sockets: Sockets,
    pub(super) role: Arc<Role>,
    /// The SHA-512 of the Corefile that is being served, if there is one.
    pub digest: Option<String>,
    pub stopping: bool,
}

impl Status {
    pub fn listeners(&self) -> &[Arc<Listener>] {
        &self.sockets.listeners
    }

    /// Fails only for a fault in this process. A restart would not cure a lost connection to the
    /// API server or an upstream, so those do not count.
    pub fn health(&self) -> Result<(), String> {
        if !self.stopping && !self.sockets.are_alive() {
            return Err("a worker has exited".into());
        }
        for listener in self.listeners() {
            if let Some(error) = listener.shared.receive_fault.current() {
                return Err(format!("cannot receive UDP on {}: {error}", listener.address()));
            }
        }
        if !self.clusters.iter().all(|(_, cluster)| cluster.is_alive()) {
            return Err("a watch has exited".into());
        }
        Ok(())
    }

    pub fn readiness(&self) -> Result<(), String> {
        if self.stopping {
            return Err("shutting down".into());
        }
        if self.listeners().is_empty() || self.is_waiting_for_cluster() {
            return Err("kubernetes".into());
        }
        if self.blocks.awaits_first_transfer() {
            return Err("secondary".into());
        }
        if lists::hold_readiness(&self.blocks, self.clusters.iter().map(|(_, one)| &**one)) {
            return Err("dns_policy".into());
        }
        self.role.readiness()?;
        self.health()
    }

    /// The addresses being served, if a node's queries should come to this server.
    pub(super) fn fitness(&self) -> Result<Vec<SocketAddr>, Obstacle> {
        // A snapshot is not enough, since the central replicas may well have newer data.
        let is_synced = self.clusters.iter().all(|(_, one)| one.progress() == Progress::Synced);
        let has_lists = self.blocks.lists().all(|list| list.is_loaded());
        if self.stopping {
            return Err(Obstacle::Stopping);
        } else if self.listeners().is_empty() || !is_synced || !has_lists {
            return Err(Obstacle::Starting);
        }
        self.health().map_err(Obstacle::Unwell)?;
        if self.listeners().iter().any(|listener| listener.has_stuck_worker()) {
            return Err(Obstacle::stuck());
        }
        Ok(self.listeners().iter().map(|listener| listener.address()).collect())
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

    pub(super) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().map(|block| &block.config)
    }
}
