//! Builds all that a configuration needs but its sockets. This reads files and can take seconds,
//! so it runs on a blocking thread.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use portolan_cluster::Overrides;
use portolan_cluster::{Cluster, ClusterSettings};
use portolan_corefile::config::{Config, Key, Timeouts};
use portolan_engine::{Blocks, NodeMode};
use portolan_host::interfaces;
use portolan_node_cache::Placement;
use portolan_wire::NameBuf;
use tokio::runtime::Handle;

use super::role::Role;
use super::shared::Service;
use crate::certificate::Certificate;
use crate::observe::Pipelines;
use crate::{endpoints, heap};

/// One running cluster for each distinct set of settings.
pub type Clusters = Vec<(ClusterSettings, Arc<Cluster>)>;

/// What stays the same from one configuration to the next.
#[derive(Clone)]
pub struct Planner {
    pub overrides: Overrides,
    pub placement: Placement,
    pub role: Arc<Role>,
    pub cluster_zone: NameBuf,
    pub default_workers: usize,
    pub runtime: Handle,
}

/// A configuration that lacks only its sockets.
pub struct Plan {
    pub config: Config,
    pub blocks: Arc<Blocks>,
    pub clusters: Clusters,
    pub bindings: Vec<Binding>,
    pub admin: endpoints::Layout,
}

/// What one DNS address is to serve.
pub struct Binding {
    /// The address as configured. The port may be 0.
    pub address: SocketAddr,
    pub workers: usize,
    pub service: Service,
}

impl Planner {
    /// Keeps the unchanged parts of `old`, and those `running` clusters that are still wanted.
    pub fn plan(&self, mut config: Config, old: &Blocks, running: &Clusters) -> Result<Plan> {
        self.overrides.adapt(&mut config);
        if config.blocks.iter().any(|block| block.dns_policy.is_some() || !block.hosts.is_empty()) {
            heap::map_large_blocks();
        }
        let mut clusters = Clusters::new();
        let mut blocks = Blocks::new(&config, old, &self.runtime, |needs| {
            Ok(self.open(self.overrides.settings(needs), &mut clusters, running)?)
        })?;
        let sees_every_service = |(settings, _): &(ClusterSettings, _)| {
            settings.labels.is_none() && settings.slices && !settings.gateways_only
        };
        if self.role.node_servers.is_some() && !clusters.iter().any(sees_every_service) {
            self.open(self.overrides.own_services(), &mut clusters, running)?;
        }
        let relay = self.role.node.as_ref();
        let relay = relay.and_then(|(relay, port)| Some((relay, relayed_port(&config, *port)?)));
        if let Some((relay, port)) = relay {
            blocks.relay_through(relay.clone(), port);
        }
        let mut bindings = self.bindings(&config, &blocks)?;
        if let Some((_, port)) = relay.filter(|(relay, _)| relay.mode != NodeMode::Standby) {
            bind_exactly(&mut bindings, port);
        }
        let admin = endpoints::layout(&config, self.placement.more_metrics)?;
        Ok(Plan { config, blocks: Arc::new(blocks), clusters, bindings, admin })
    }

    /// The cluster with these settings: one of `clusters`, one that is `running`, or a new one.
    fn open(
        &self,
        settings: ClusterSettings,
        clusters: &mut Clusters,
        running: &Clusters,
    ) -> Result<Arc<Cluster>> {
        let find = |among: &Clusters| among.iter().find(|c| c.0 == settings).map(|c| c.1.clone());
        if let Some(shared) = find(clusters) {
            return Ok(shared);
        }
        let cluster = match find(running) {
            Some(kept) => kept,
            None => {
                if self.overrides.node.is_some() && settings.pods && settings.node.is_none() {
                    tracing::warn!(
                        "`pods verified` needs every node's pods, so all are watched; \
                             add --central to watch only this node's"
                    );
                }
                let running = running.iter().map(|(_, cluster)| &**cluster);
                Arc::new(Cluster::start_after(settings.clone(), running)?)
            }
        };
        clusters.push((settings, cluster.clone()));
        Ok(cluster)
    }

    fn bindings(&self, config: &Config, blocks: &Blocks) -> Result<Vec<Binding>> {
        let pipelines = Pipelines::new(blocks, &self.runtime);
        let mut bindings = Vec::new();
        for (address, keys) in keys_by_address(config)? {
            let blocks = || keys.iter().map(|&(index, _)| &config.blocks[index]);
            let certificate =
                certificate(config, &keys).with_context(|| format!("on {address}"))?;
            let (scheme, workers) = match certificate {
                Some(_) => ("tls", 0),
                None => (
                    "dns",
                    blocks().filter_map(|b| b.multisocket).max().unwrap_or(self.default_workers),
                ),
            };
            let timeouts = blocks().map(|b| b.timeouts).rfind(|t| *t != Timeouts::default());
            let label = label(scheme, address, blocks().all(|block| block.binds.is_empty()));
            let pipeline = pipelines.make(&label, |index, key| keys.contains(&(index, key)));
            let service = Service { pipeline, timeouts: timeouts.unwrap_or_default(), certificate };
            bindings.push(Binding { address, workers, service });
        }
        Ok(bindings)
    }
}

/// The port that the DNS Service sends queries to: `wanted`, or else the first plain one.
fn relayed_port(config: &Config, wanted: u16) -> Option<u16> {
    let plain = config.blocks.iter().flat_map(|block| &block.keys).filter(|key| !key.tls);
    plain.map(|key| key.port).min_by_key(|&port| port != wanted)
}

/// Puts the pod's own addresses in place of the wildcard on `port`. The standby has the wildcard,
/// and the kernel gives it a query only when no socket has the exact address.
fn bind_exactly(bindings: &mut Vec<Binding>, port: u16) {
    let wildcard = bindings.iter().position(|one| one.address == interfaces::everywhere(port));
    let Some(Binding { workers, service, .. }) = wildcard.map(|at| bindings.remove(at)) else {
        return;
    };
    for address in interfaces::addresses().into_iter().map(|ip| SocketAddr::new(ip, port)) {
        if !bindings.iter().any(|one| one.address == address) {
            let workers = if address.ip().is_loopback() { 1 } else { workers };
            bindings.push(Binding { address, workers, service: service.clone() });
        }
    }
}

/// Each key comes with the index of its block.
fn keys_by_address(config: &Config) -> Result<BTreeMap<SocketAddr, Vec<(usize, &Key)>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, block) in config.blocks.iter().enumerate() {
        for mut address in interfaces::bound(&block.binds)? {
            for key in &block.keys {
                address.set_port(key.port);
                groups.entry(address).or_default().push((index, key));
            }
        }
    }
    Ok(groups)
}

/// `None` unless the keys of one address are `tls://` ones.
fn certificate(config: &Config, keys: &[(usize, &Key)]) -> Result<Option<Arc<Certificate>>> {
    if !keys.iter().any(|(_, key)| key.tls) {
        return Ok(None);
    }
    ensure!(keys.iter().all(|(_, key)| key.tls), "`tls://` and plain keys need different ports");
    let mut written = keys.iter().filter_map(|&(index, _)| config.blocks[index].tls.as_ref());
    let settings = written.next().context("there is no certificate; add `tls CERT KEY`")?;
    ensure!(written.all(|other| other == settings), "the blocks must have the same `tls`");
    Certificate::open(settings).map(Some)
}

/// The `server` label, as CoreDNS writes it.
fn label(scheme: &str, address: SocketAddr, unbound: bool) -> String {
    if unbound || address.ip().is_unspecified() {
        format!("{scheme}://:{}", address.port())
    } else {
        format!("{scheme}://{address}")
    }
}
