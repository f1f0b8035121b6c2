//! Puts a configuration into service, keeping whatever of the last one is unchanged.
//!
//! It is prepared, waits for its clusters, and is then committed. Until that last step succeeds,
//! the old configuration serves untouched.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use arc_swap::ArcSwap;
use futures_util::future::join_all;
use portolan_corefile::config::Config;
use portolan_engine::Blocks;
use portolan_lists::Followed;
use portolan_node_cache::lease;
use tokio::task::spawn_blocking;
use tracing::warn;

use super::Status;
use super::lists::{self, OwnResolver};
use super::plan::{Plan, Planner};
use super::shared::Shell;
use crate::endpoints::{Access, Endpoints, Opened, Port};
use crate::observe::surroundings;

/// How long a reload waits for a cluster whose settings changed. The old one serves meanwhile.
const RESYNC_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    planner: Planner,
    shell: Shell,
    status: Arc<ArcSwap<Status>>,
    endpoints: Endpoints,
    resolver: OwnResolver,
}

/// A configuration that is prepared, and waits for its clusters.
pub struct Pending {
    pub plan: Plan,
    /// The digest of its Corefile, if it came from one.
    pub digest: Option<String>,
    ports: Opened,
    began: Instant,
    /// Whether it would replace a cluster that has something to serve.
    replaces_good_state: bool,
    /// Whether the central replicas answer while a cluster loads.
    relays: bool,
    /// The lists that it adds to a running server.
    new_lists: Vec<Arc<Followed>>,
}

impl Server {
    pub fn new(planner: Planner) -> Self {
        let resolver = OwnResolver::default();
        let blocks = Blocks::with_lists(resolver.lists(planner.overrides.state_dir.clone())).into();
        let status = Arc::new(ArcSwap::from_pointee(Status { blocks, ..Status::default() }));
        Self {
            shell: Shell::new(planner.runtime.clone()).with_role(planner.role.clone()),
            planner,
            endpoints: Endpoints::new(status.clone()),
            status,
            resolver,
        }
    }

    pub fn status(&self) -> Arc<Status> {
        self.status.load_full()
    }

    /// Starts the clusters and opens the HTTP ports of `config`. It takes over those of the
    /// configuration that it supersedes, so that a sync which has begun is not repeated.
    pub async fn prepare(
        &self,
        config: Config,
        digest: Option<String>,
        superseded: Option<&Pending>,
    ) -> Result<Pending> {
        let old = self.status();
        let replaces_good_state = !old.clusters.is_empty() && !old.is_waiting_for_cluster();
        let mut running = old.clusters.clone();
        running.extend(superseded.iter().flat_map(|pending| pending.plan.clusters.clone()));
        let planner = self.planner.clone();
        let plan = spawn_blocking(move || planner.plan(config, &old.blocks, &running)).await??;
        self.resolver.follow(&plan.blocks);
        // At startup the lists hold back readiness instead, since this server may have to resolve their
        // hosts.
        let old = self.status();
        let is_new = |list: &&Arc<_>| {
            !old.listeners().is_empty() && !old.blocks.lists().any(|kept| Arc::ptr_eq(kept, list))
        };
        let new_lists = plan.blocks.lists().filter(is_new).cloned().collect();
        let opened = superseded.map_or(&[][..], |pending| &pending.ports);
        let ports = self.endpoints.open(plan.admin.clone(), opened)?;
        let relays = self.planner.role.relay().is_some();
        Ok(Pending {
            plan,
            digest,
            ports,
            began: Instant::now(),
            replaces_good_state,
            relays,
            new_lists,
        })
    }

    /// Call it after [`Pending::synced`]: DNS sockets that opened before the sync would take
    /// queries away from the process that this one is replacing.
    pub fn commit(&mut self, pending: Pending) -> Result<()> {
        let Pending { plan, digest, ports, .. } = pending;
        let old = self.status();
        let sockets = old.sockets.replace(&plan.bindings, &self.shell)?;
        self.endpoints.commit(ports);
        let Plan { config, blocks, clusters, .. } = plan;
        let role = self.planner.role.clone();
        role.follow(clusters.iter().map(|(_, cluster)| cluster.clone()).collect());
        surroundings::follow(&blocks, &clusters, &self.planner.cluster_zone);
        let new = Arc::new(Status { blocks, clusters, sockets, role, digest, stopping: false });
        self.status.store(new.clone());
        crate::output::trace_panics(&config);
        new.sockets.announce(&old.sockets);
        new.blocks.detect_loops();
        new.blocks.keep_fresh(&self.planner.runtime);
        new.blocks.start_transfers(&self.planner.runtime);
        discard((old, config));
        Ok(())
    }

    /// Call it after the first commit, so that it takes no port that the Corefile names.
    pub fn open_top(&self, address: SocketAddr, access: Access) -> Option<Port> {
        let explain = |error: &std::io::Error| {
            warn!(
                "`portolan top` cannot show this server, which cannot listen on {address}: \
                 {error}. Give --top another port, or `off`"
            );
        };
        self.endpoints.open_top(address, access).inspect_err(explain).ok()
    }

    /// Takes over the placement's addresses on this node, whenever the server is healthy enough to
    /// answer.
    pub fn take_over(&self) {
        let Planner { placement, runtime, .. } = self.planner.clone();
        let status = self.status.clone();
        lease::start(placement, runtime, move || status.load().fitness());
    }

    pub fn stop_being_ready(&self) {
        self.status.store(Arc::new(Status { stopping: true, ..Status::clone(&self.status()) }));
    }

    /// Takes no more queries, and finishes those in flight.
    pub async fn drain(self) {
        self.status().sockets.retire();
        self.shell.work.finished().await;
    }
}

impl Pending {
    /// Waits until every cluster has something to serve. The timeout counts from the preparation,
    /// however often this is cancelled and called again.
    pub async fn synced(&self) -> Result<()> {
        let blocks = self.plan.blocks.iter();
        let timeouts =
            blocks.flat_map(|block| block.needs.clusters()).map(|own| own.startup_timeout);
        let least = if self.replaces_good_state { RESYNC_TIMEOUT } else { Duration::ZERO };
        let timeout = timeouts.fold(least, Duration::max);
        let usable = join_all(self.plan.clusters.iter().map(|(_, cluster)| cluster.usable()));
        let left = timeout.saturating_sub(self.began.elapsed());
        if tokio::time::timeout(left, usable).await.is_err() {
            if self.replaces_good_state {
                bail!(
                    "the new `kubernetes` settings did not sync in {timeout:?}; see the errors above"
                );
            }
            let fate = if self.relays { "are relayed" } else { "get SERVFAIL" };
            warn!("The cluster is not synced after {timeout:?}. Its names {fate} until it is");
        }
        // The old configuration serves meanwhile, so no Ingress loses its name for a moment.
        for (_, cluster) in self.plan.clusters.iter().filter(|_| self.replaces_good_state) {
            cluster.settled().await;
        }
        lists::loaded(&self.new_lists).await
    }
}

/// Drops `value` on a blocking thread: freeing a large cluster or cache would delay the probes.
pub fn discard(value: impl Send + 'static) {
    spawn_blocking(move || drop(value));
}
