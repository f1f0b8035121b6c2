//! Turns a configuration's needs and the command line into a cluster's settings.

use std::path::PathBuf;

use portolan_corefile::config::{Config, Connection, SearchPath};
use portolan_corefile::{ClusterNeeds, Identify};

use crate::settings::{ClusterSettings, Limits, Origin};

/// What the command line says about every `kubernetes` directive.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Where the objects come from, whatever the Corefile says.
    pub origin: Option<Origin>,
    /// The folder of snapshots.
    pub state_dir: Option<PathBuf>,
    /// The node that this server is for.
    pub node: Option<String>,
    /// Whether central replicas can be asked about other nodes' pods.
    pub has_central: bool,
    /// Whether addresses are traced to pods for the record of uses.
    pub record: PodsForRecord,
}

/// When the record of uses gets to know pods, if no directive needs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodsForRecord {
    /// There is no record.
    #[default]
    Never,
    /// Pods are known only if `pods verified` watches them anyway.
    IfWatched,
    /// The server's own cluster has its pods watched in any case.
    Always,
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
    pub fn own_services(&self) -> ClusterSettings {
        let origin = self.origin.clone().unwrap_or(Origin::Api(Connection::Default));
        ClusterSettings {
            labels: Some("app.kubernetes.io/name=portolan".into()),
            state_dir: self.state_dir.clone(),
            ..ClusterSettings::new(origin)
        }
    }

    /// Needs that give equal settings can share one cluster.
    pub fn settings(&self, needs: &ClusterNeeds) -> ClusterSettings {
        let written = || Origin::Api(needs.connection.clone());
        let is_own = matches!(needs.connection, Connection::Default | Connection::InCluster)
            && needs.services;
        let clients = needs.identify != Identify::Nothing
            || (self.record != PodsForRecord::Never && needs.verified_pods)
            || (self.record == PodsForRecord::Always && is_own);
        let pods = needs.verified_pods || clients;
        // Without central replicas to ask about other nodes' pods, `pods verified` must watch all pods.
        let node = self.node.clone().filter(|_| pods && (self.has_central || !needs.verified_pods));
        ClusterSettings {
            labels: needs.labels.clone(),
            namespace_labels: needs.namespace_labels.clone(),
            slices: needs.slices,
            pods,
            node,
            clients,
            pod_labels: needs.identify == Identify::Labels,
            pod_names: needs.pod_names,
            zones: needs.zones,
            gateways: needs.gateways.clone(),
            gateways_only: !needs.services,
            multicluster: needs.multicluster,
            policies: needs.policies,
            state_dir: self.state_dir.clone(),
            limits: Limits {
                interval: needs.apiserver_interval,
                burst: needs.apiserver_burst,
                max_in_flight: needs.apiserver_max_inflight,
            },
            ..ClusterSettings::new(self.origin.clone().unwrap_or_else(written))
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
        let overrides = Overrides { node: Some("a".into()), ..Overrides::default() };
        overrides.adapt(&mut config);
        let block = &config.blocks[0];
        assert_eq!(overrides.settings(config.needs()[0].kubernetes.as_ref().unwrap()).node, None);
        let node_resolv_conf = Some("/etc/resolv.conf".into());
        let expected = SearchPath::Kubernetes { node_resolv_conf };
        assert_eq!(block.autopath.as_ref().unwrap().search, expected);
    }
}
