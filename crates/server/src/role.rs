//! Whether this server is a central replica or a node's, and what it needs for the relay.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use arc_swap::ArcSwap;
use portolan_cluster::{Cluster, Currency};
use portolan_engine::{NodeMode, Relay};
use portolan_records::Key;
use portolan_relay::{Central, Directory, Status};
use tokio::runtime::Handle;

/// What the command line says of the relay.
#[derive(Default)]
pub struct RoleOptions {
    /// On a central replica: the Service whose endpoints may relay to it.
    pub node_servers: Option<Key>,
    pub node: Option<NodeOptions>,
}

pub struct NodeOptions {
    pub mode: NodeMode,
    /// The replicas' Service, unless only addresses are given.
    pub service: Option<Key>,
    pub directory: Directory,
    /// The port that the DNS Service sends queries to.
    pub port: u16,
}

/// The default neither relays nor takes relayed queries.
#[derive(Default)]
pub struct Role {
    pub node_servers: Option<Key>,
    /// On a node: the relay, and the port of [`NodeOptions`].
    pub node: Option<(Relay, u16)>,
    clusters: Arc<ArcSwap<Vec<Arc<Cluster>>>>,
}

impl Role {
    pub fn start(options: RoleOptions, runtime: &Handle) -> Self {
        let clusters = Arc::<ArcSwap<Vec<Arc<Cluster>>>>::default();
        let node = options.node.map(|NodeOptions { mode, service, directory, port }| {
            let clusters = clusters.clone();
            let locate = Box::new(move || cluster_ip(&clusters.load(), service.as_ref()?));
            let central = Central::start(directory, locate, mode == NodeMode::Cache, runtime);
            (Relay { central: Arc::new(central), mode }, port)
        });
        Self { node_servers: options.node_servers, node, clusters }
    }

    pub fn relay(&self) -> Option<&Relay> {
        self.node.as_ref().map(|(relay, _)| relay)
    }

    /// Looks Services up in these clusters from now on.
    pub fn follow(&self, clusters: Vec<Arc<Cluster>>) {
        self.clusters.store(Arc::new(clusters));
    }

    pub fn is_node_server(&self, peer: IpAddr) -> bool {
        let (Some(service), clusters) = (&self.node_servers, self.clusters.load()) else {
            return false;
        };
        clusters.iter().any(|cluster| cluster.reader().pin().has_endpoint(service, peer))
    }

    /// The answer to a greeting that named `service`.
    pub fn status(&self, is_accepted: bool, service: &str) -> Status {
        let address = match (self.relay(), &self.node_servers) {
            (Some(relay), _) => relay.central.service(),
            (None, Some(Key { namespace, .. })) if is_accepted => {
                let key = Key { namespace: namespace.clone(), name: service.to_owned() };
                cluster_ip(&self.clusters.load(), &key).map(|ip| SocketAddr::new(ip, 0))
            }
            (None, _) => None,
        };
        Status { is_accepted, service: address.map(Into::into) }
    }

    /// Fails while a node would give worse answers than the servers that it displaces.
    pub fn readiness(&self) -> Result<(), String> {
        let Some(Relay { central, mode }) = self.relay() else { return Ok(()) };
        let is_loading = |cluster: &Arc<Cluster>| cluster.currency() == Currency::Loading;
        let is_helpless = match mode {
            NodeMode::Full => {
                !central.was_accepted() && self.clusters.load().iter().any(is_loading)
            }
            // While a cache is not ready, the DNS Service sends its pods to servers that can answer. It
            // also lets the cache reach servers that know where the replicas' Service has moved.
            NodeMode::Cache | NodeMode::Standby => !central.was_accepted() || central.is_shut_out(),
        };
        if is_helpless {
            return Err("the central replicas are out of reach; the log says why".into());
        }
        Ok(())
    }
}

/// A cluster that is cut off may still hold the address that the Service had before.
fn cluster_ip(clusters: &[Arc<Cluster>], service: &Key) -> Option<IpAddr> {
    let mut current = clusters.iter().filter(|cluster| cluster.currency() == Currency::Current);
    current.find_map(|cluster| cluster.reader().pin().cluster_ip(service))
}
