//! Builds all that a configuration needs but its sockets. This reads files and can take seconds,
//! so it runs on a blocking thread.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use portolan_cluster::{Cluster, Settings};
use portolan_corefile::config::{Config, Key, Timeouts};
use portolan_engine::{Blocks, addresses};
use tokio::runtime::Handle;

use super::listener::Service;
use crate::admin;
use crate::certificate::Certificate;
use crate::observe::Pipelines;
use crate::overrides::Overrides;
use crate::placement::Placement;

/// One running cluster for each distinct set of settings.
pub type Clusters = Vec<(Settings, Arc<Cluster>)>;

/// What stays the same from one configuration to the next.
#[derive(Clone)]
pub struct Planner {
    pub overrides: Overrides,
    pub placement: Placement,
    pub default_workers: usize,
    pub runtime: Handle,
}

/// A configuration that lacks only its sockets.
pub struct Plan {
    pub config: Config,
    pub blocks: Arc<Blocks>,
    pub clusters: Clusters,
    pub bindings: Vec<Binding>,
    pub admin: admin::Layout,
}

/// What one DNS address is to serve.
pub struct Binding {
    /// As configured. The port may be 0.
    pub address: SocketAddr,
    pub workers: usize,
    pub service: Service,
}

impl Planner {
    /// Keeps the unchanged parts of `old`, and those `running` clusters that are still wanted.
    pub fn plan(&self, mut config: Config, old: &Blocks, running: &Clusters) -> Result<Plan> {
        self.placement.adapt(&mut config);
        let mut clusters = Clusters::new();
        let blocks = Blocks::new(&config, old, &self.runtime, |directive| {
            let settings = self.overrides.settings(directive);
            let find =
                |among: &Clusters| among.iter().find(|c| c.0 == settings).map(|c| c.1.clone());
            if let Some(shared) = find(&clusters) {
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
        })?;
        let bindings = self.bindings(&config, &blocks)?;
        let admin = self.placement.layout(&config)?;
        Ok(Plan { config, blocks: Arc::new(blocks), clusters, bindings, admin })
    }

    fn bindings(&self, config: &Config, blocks: &Blocks) -> Result<Vec<Binding>> {
        let pipelines = Pipelines::new(blocks, &self.runtime);
        let mut bindings = Vec::new();
        for (address, keys) in keys_by_address(config, &self.placement)? {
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
            let asked_at = self.placement.asked_at(address);
            let label = label(scheme, asked_at, blocks().all(|block| block.binds.is_empty()));
            let pipeline = pipelines.make(&label, |index, key| keys.contains(&(index, key)));
            let service = Service { pipeline, timeouts: timeouts.unwrap_or_default(), certificate };
            bindings.push(Binding { address, workers, service });
        }
        Ok(bindings)
    }
}

/// Each key comes with the index of its block.
fn keys_by_address<'a>(
    config: &'a Config,
    placement: &Placement,
) -> Result<BTreeMap<SocketAddr, Vec<(usize, &'a Key)>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, block) in config.blocks.iter().enumerate() {
        for mut address in addresses::bound(&block.binds)? {
            for key in &block.keys {
                address.set_port(key.port);
                groups.entry(placement.socket_for(address)).or_default().push((index, key));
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
