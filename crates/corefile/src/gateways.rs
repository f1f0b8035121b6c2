//! Gives each `k8s_gateway` its cluster, and lets it share the watches of a `kubernetes` directive.

use crate::config::{Block, Config, Connection, K8sGateway, Kubernetes};

pub(crate) fn settle(config: &mut Config) {
    let mut hosts = Vec::new();
    for block in &config.blocks {
        hosts.push(block.k8s_gateway.as_ref().map(|gateway| cluster_for(gateway, block, config)));
    }
    let directives = config.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
    let cluster_zones = Vec::from_iter(directives.flat_map(|own| own.zones.0.clone()));
    let mut followed = Vec::new();
    for (block, host) in config.blocks.iter_mut().zip(hosts) {
        let Some((gateway, host)) = block.k8s_gateway.as_mut().zip(host) else { continue };
        let inner = cluster_zones
            .iter()
            .filter(|zone| !zone.as_name().is_root() && gateway.zones.covers(zone.as_name()));
        gateway.reserved = inner.cloned().collect();
        gateway.cluster = host.clone();
        followed.push((host, gateway.rules.clone()));
    }
    for block in &mut config.blocks {
        let own = block.k8s_gateway.iter_mut().map(|gateway| &mut gateway.cluster);
        for cluster in block.kubernetes.iter_mut().chain(own) {
            for (host, rules) in &followed {
                if sees_the_same(host, cluster) && !cluster.gateways.contains(rules) {
                    cluster.gateways.push(rules.clone());
                }
            }
        }
    }
}

/// The block's own `kubernetes` if that reaches the right cluster, or else one on the same port.
fn cluster_for(gateway: &K8sGateway, block: &Block, config: &Config) -> Kubernetes {
    let shares_port =
        |other: &&Block| other.keys.iter().any(|a| block.keys.iter().any(|b| a.port == b.port));
    let neighbours =
        config.blocks.iter().filter(shares_port).filter_map(|other| other.kubernetes.as_ref());
    let wanted = &gateway.cluster.connection;
    let fits = |host: &&Kubernetes| *wanted == Connection::InCluster || *wanted == host.connection;
    let host = block.kubernetes.iter().find(fits);
    let host = host.or_else(|| neighbours.filter(fits).min_by_key(|host| host.isolate.is_none()));
    // Its selectors are for its own zones.
    host.map_or(gateway.cluster.clone(), |host| Kubernetes {
        labels: None,
        namespace_labels: None,
        ..host.clone()
    })
}

fn sees_the_same(a: &Kubernetes, b: &Kubernetes) -> bool {
    (&a.connection, &a.labels, &a.namespace_labels, a.zones.0.is_empty())
        == (&b.connection, &b.labels, &b.namespace_labels, b.zones.0.is_empty())
}
