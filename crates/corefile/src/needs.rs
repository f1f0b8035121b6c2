//! What a configuration needs from its clusters. Nothing else works that out.

use std::num::NonZeroU32;
use std::time::Duration;

use portolan_records::GatewayRules;

use crate::config::{
    Block, Config, Connection, Isolate, K8sGateway, Kubernetes, LogPart, MetaLabel, PodMode,
    SearchPath, Zones,
};
use crate::policy_scope::PolicyCluster;

/// What one server block needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockNeeds {
    /// The cluster of its `kubernetes`.
    pub kubernetes: Option<ClusterNeeds>,
    /// Present if it has `k8s_gateway`.
    pub gateway: Option<GatewayNeeds>,
}

/// What a `k8s_gateway` needs, and what it takes from the `kubernetes` directives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewayNeeds {
    /// The cluster that its objects come from.
    pub cluster: ClusterNeeds,
    /// The `isolate` of the directive whose watches it shares.
    pub isolate: Option<Isolate>,
    /// The zones of `kubernetes` that lie within its own, and are left to `kubernetes`.
    pub reserved: Zones,
}

/// What to watch in one cluster, and what to keep of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterNeeds {
    /// How to reach the API server.
    pub connection: Connection,
    /// Selects Services, EndpointSlices and Pods.
    pub labels: Option<String>,
    /// Selects Namespaces.
    pub namespace_labels: Option<String>,
    /// The cluster's own zone is served. False if only `k8s_gateway` follows the cluster.
    pub services: bool,
    /// False with `noendpoints`.
    pub slices: bool,
    /// Every pod's address, for `pods verified`.
    pub verified_pods: bool,
    /// How much must be known of the pod that asks.
    pub identify: Identify,
    /// The names of the pods behind endpoints.
    pub pod_names: bool,
    /// The topology zones of endpoints.
    pub zones: bool,
    /// ServiceImports and their EndpointSlices.
    pub multicluster: bool,
    /// ClusterDNSPolicies.
    pub policies: bool,
    /// The rules of each `k8s_gateway` that shares these watches.
    pub gateways: Vec<GatewayRules>,
    /// How long the server waits for the first sync.
    pub startup_timeout: Duration,
    /// The mean time between requests.
    pub apiserver_interval: Option<Duration>,
    /// How many requests may start at once after a lull.
    pub apiserver_burst: Option<NonZeroU32>,
    /// How many requests may be under way together.
    pub apiserver_max_inflight: Option<NonZeroU32>,
}

/// What is known of the pod that asks. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identify {
    /// Clients are only addresses.
    Nothing,
    /// A pod's name and namespace.
    Pod,
    /// Its labels too.
    Labels,
}

impl Config {
    /// Returns the needs of each block, in the blocks' order.
    pub fn needs(&self) -> Vec<BlockNeeds> {
        let least =
            if self.blocks.iter().any(logs_json) { Identify::Pod } else { Identify::Nothing };
        let policies = self.policy_cluster();
        let most =
            self.blocks.iter().map(|block| identify(block, policies)).fold(least, Identify::max);
        let of_block = |block| BlockNeeds {
            kubernetes: ClusterNeeds::of_kubernetes(block, policies, most),
            gateway: GatewayNeeds::of(block, self, policies, most),
        };
        let mut all: Vec<_> = self.blocks.iter().map(of_block).collect();
        share_gateways(&mut all);
        all
    }

    /// The zones of `kubernetes` directives that `gateway` must leave to them.
    pub(crate) fn reserved_zones(&self, gateway: &K8sGateway) -> Zones {
        let directives = self.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
        let zones = directives.flat_map(|directive| directive.zones.iter());
        let inner = zones.filter(|&zone| !zone.is_root() && gateway.zones.covers(zone));
        inner.map(|zone| zone.to_buf()).collect()
    }
}

impl BlockNeeds {
    /// Each cluster that the block answers from, that of `kubernetes` first.
    pub fn clusters(&self) -> impl Iterator<Item = &ClusterNeeds> {
        self.kubernetes.iter().chain(self.gateway.iter().map(|gateway| &gateway.cluster))
    }
}

impl GatewayNeeds {
    fn of(
        block: &Block,
        config: &Config,
        policies: PolicyCluster<'_>,
        most: Identify,
    ) -> Option<Self> {
        let gateway = block.k8s_gateway.as_ref()?;
        let host = host_of(block, &gateway.connection, config);
        let mut cluster =
            match host.and_then(|host| ClusterNeeds::of_kubernetes(host, policies, most)) {
                // The host's selectors are for its own zones.
                Some(shared) => ClusterNeeds { labels: None, namespace_labels: None, ..shared },
                None => ClusterNeeds::of_gateway_alone(gateway),
            };
        cluster.gateways = vec![gateway.rules.clone()];
        let isolate = host.and_then(|host| host.kubernetes.as_ref()?.isolate.clone());
        Some(Self { cluster, isolate, reserved: config.reserved_zones(gateway) })
    }
}

impl ClusterNeeds {
    /// Every directive that watches pods keeps the `most` that any needs, so they share one watch.
    fn of_kubernetes(block: &Block, policies: PolicyCluster<'_>, most: Identify) -> Option<Self> {
        let directive = block.kubernetes.as_ref()?;
        let verified_pods = directive.pods == PodMode::Verified;
        let watches_pods = verified_pods || identify(block, policies) != Identify::Nothing;
        Some(Self {
            connection: directive.connection.clone(),
            labels: directive.labels.clone(),
            namespace_labels: directive.namespace_labels.clone(),
            services: true,
            slices: !directive.noendpoints,
            verified_pods,
            identify: if watches_pods { most } else { Identify::Nothing },
            pod_names: directive.endpoint_pod_names,
            zones: directive.zonal,
            multicluster: !directive.multicluster.0.is_empty(),
            policies: policies.is_read_by(directive),
            gateways: Vec::new(),
            startup_timeout: directive.startup_timeout,
            apiserver_interval: directive.apiserver_interval,
            apiserver_burst: directive.apiserver_burst,
            apiserver_max_inflight: directive.apiserver_max_inflight,
        })
    }

    fn of_gateway_alone(gateway: &K8sGateway) -> Self {
        Self {
            connection: gateway.connection.clone(),
            labels: None,
            namespace_labels: None,
            services: false,
            slices: true,
            verified_pods: false,
            identify: Identify::Nothing,
            pod_names: false,
            zones: false,
            multicluster: false,
            policies: false,
            gateways: Vec::new(),
            startup_timeout: Kubernetes::STARTUP_TIMEOUT,
            apiserver_interval: None,
            apiserver_burst: None,
            apiserver_max_inflight: None,
        }
    }

    fn sees_the_same(&self, other: &Self) -> bool {
        (&self.connection, &self.labels, &self.namespace_labels, self.services)
            == (&other.connection, &other.labels, &other.namespace_labels, other.services)
    }
}

/// How much of the asking pod a block's own directives read from its `kubernetes`.
fn identify(block: &Block, policies: PolicyCluster<'_>) -> Identify {
    let Some(directive) = &block.kubernetes else { return Identify::Nothing };
    let has_metadata = block.metadata.is_some();
    let labels = || block.labels().filter(|_| has_metadata);
    let searches =
        block.autopath.iter().any(|own| matches!(own.search, SearchPath::Kubernetes { .. }));
    if policies.is_read_by(directive)
        || labels().any(|label| matches!(label, MetaLabel::ClientLabel(_)))
    {
        Identify::Labels
    } else if directive.isolate.is_some()
        || searches
        || (has_metadata && logs_json(block))
        || labels().any(MetaLabel::is_of_client)
    {
        Identify::Pod
    } else {
        Identify::Nothing
    }
}

fn logs_json(block: &Block) -> bool {
    block.log.iter().any(|log| log.format == [LogPart::Json])
}

/// The block whose `kubernetes` reaches the `wanted` cluster: `block` itself, or else one on the
/// same port. Of several, one with `isolate` is taken.
fn host_of<'a>(block: &'a Block, wanted: &Connection, config: &'a Config) -> Option<&'a Block> {
    let fits = |host: &&Block| {
        let reaches =
            |own: &Kubernetes| *wanted == Connection::InCluster || *wanted == own.connection;
        host.kubernetes.as_ref().is_some_and(reaches)
    };
    let shares_port =
        |other: &&Block| other.keys.iter().any(|a| block.keys.iter().any(|b| a.port == b.port));
    let is_open = |host: &&Block| host.kubernetes.iter().all(|own| own.isolate.is_none());
    let neighbours = config.blocks.iter().filter(shares_port);
    Some(block).filter(fits).or_else(|| neighbours.filter(fits).min_by_key(is_open))
}

/// Gives all that see the same objects the same list of gateways, so that they share their watches.
fn share_gateways(all: &mut [BlockNeeds]) {
    let gateways = all.iter().filter_map(|needs| needs.gateway.as_ref());
    let followed: Vec<_> = gateways.map(|gateway| gateway.cluster.clone()).collect();
    for BlockNeeds { kubernetes, gateway } in all {
        for cluster in kubernetes.iter_mut().chain(gateway.iter_mut().map(|own| &mut own.cluster)) {
            let mut shared = Vec::new();
            let alike = followed.iter().filter(|other| other.sees_the_same(cluster));
            for rules in alike.flat_map(|other| &other.gateways) {
                if !shared.contains(rules) {
                    shared.push(rules.clone());
                }
            }
            cluster.gateways = shared;
        }
    }
}
