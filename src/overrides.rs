//! Turns a `kubernetes` directive and the command line into a cluster's settings.

use std::path::PathBuf;

use portolan_cluster::{Limits, Node, Origin, Settings};
use portolan_corefile::config::{Identify, Kubernetes, PodMode};

/// What the command line says about every `kubernetes` directive.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub origin: Option<Origin>,
    pub state_dir: Option<PathBuf>,
    pub node: Option<Node>,
}

impl Overrides {
    /// Directives with equal settings can share one cluster.
    pub fn settings(&self, directive: &Kubernetes) -> Settings {
        let written = || Origin::Api(directive.connection.clone());
        let clients = directive.identify != Identify::Nothing;
        let is_verified = directive.pods == PodMode::Verified;
        let pods = is_verified || clients;
        // With no one to ask about other nodes' pods, only a watch of them all can verify a name.
        let node =
            self.node.clone().filter(|node| pods && !(is_verified && node.central.is_empty()));
        Settings {
            labels: directive.labels.clone(),
            namespace_labels: directive.namespace_labels.clone(),
            slices: !directive.noendpoints,
            pods,
            node,
            clients,
            pod_labels: directive.identify == Identify::Labels,
            pod_names: directive.endpoint_pod_names,
            zones: directive.zonal,
            gateways: directive.gateways.clone(),
            gateways_only: directive.zones.0.is_empty(),
            multicluster: !directive.multicluster.0.is_empty(),
            state_dir: self.state_dir.clone(),
            limits: Limits {
                interval: directive.apiserver_interval,
                burst: directive.apiserver_burst,
                max_in_flight: directive.apiserver_max_inflight,
            },
            ..Settings::new(self.origin.clone().unwrap_or_else(written))
        }
    }
}
