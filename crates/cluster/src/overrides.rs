//! Turns a `kubernetes` directive and the command line into a cluster's settings.

use std::path::PathBuf;

use portolan_corefile::config::{Config, Connection, Identify, Kubernetes, PodMode, SearchPath};

use crate::settings::{Limits, Node, Origin, Settings};

/// What the command line says about every `kubernetes` directive.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Where the objects come from, whatever the Corefile says.
    pub origin: Option<Origin>,
    /// The folder of snapshots.
    pub state_dir: Option<PathBuf>,
    /// The node that this server is for.
    pub node: Option<Node>,
    /// Whether central replicas can be asked about other nodes' pods.
    pub has_central: bool,
}

impl Overrides {
    /// On a node, the server's own resolv.conf is that node's (`dnsPolicy: Default`).
    pub fn adapt(&self, config: &mut Config) {
        let searches = config.blocks.iter_mut().filter_map(|block| block.autopath.as_mut());
        for autopath in searches.filter(|_| self.node.is_some()) {
            if let SearchPath::Kubernetes { node_resolv_conf } = &mut autopath.search {
                node_resolv_conf.get_or_insert_with(|| "/etc/resolv.conf".into());
            }
        }
    }

    /// For a replica that must find its node servers, when its Corefile watches too little.
    pub fn own_services(&self) -> Settings {
        let origin = self.origin.clone().unwrap_or(Origin::Api(Connection::Default));
        Settings {
            labels: Some("app.kubernetes.io/name=portolan".into()),
            state_dir: self.state_dir.clone(),
            ..Settings::new(origin)
        }
    }

    /// Directives with equal settings can share one cluster.
    pub fn settings(&self, directive: &Kubernetes) -> Settings {
        let written = || Origin::Api(directive.connection.clone());
        let clients = directive.identify != Identify::Nothing;
        let is_verified = directive.pods == PodMode::Verified;
        let pods = is_verified || clients;
        // With no one to ask about other nodes' pods, only a watch of them all can verify a name.
        let node = self.node.clone().filter(|_| pods && (self.has_central || !is_verified));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_watches_every_pod_still_knows_its_search_list() {
        let corefile = ". {\nkubernetes cluster.local {\npods verified\n}\nautopath @kubernetes\n}";
        let mut config = portolan_corefile::parse(corefile, 53).unwrap().config;
        let overrides = Overrides { node: Some(Node { name: "a".into() }), ..Overrides::default() };
        overrides.adapt(&mut config);
        let block = &config.blocks[0];
        assert_eq!(overrides.settings(block.kubernetes.as_ref().unwrap()).node, None);
        let node_resolv_conf = Some("/etc/resolv.conf".into());
        let expected = SearchPath::Kubernetes { node_resolv_conf };
        assert_eq!(block.autopath.as_ref().unwrap().search, expected);
    }
}
