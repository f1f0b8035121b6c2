//! The image for NodeLocal DNSCache, in a DaemonSet with that one's arguments, rights and mounts.

use std::fs;

use anyhow::ensure;

use super::client::Lookups;
use super::daemon::{await_node, await_rollout, signals};
use super::{Cluster, fixture};
use crate::e2e::Tests;

const METRICS: u16 = 9253;

pub fn run(tests: &mut Tests, cluster: &Cluster, lookups: &Lookups<'_>) {
    cluster.test(tests, "the node-cache image serves in NodeLocal's DaemonSet", || {
        let manifest = fs::read_to_string(fixture("node-cache.yaml"))?;
        let Cluster { dns_address, upstream, .. } = cluster;
        cluster.apply(&manifest.replace("$DNS", dns_address).replace("$UPSTREAM", upstream))?;
        await_rollout(cluster, "node-local-dns")?;
        await_node(cluster, METRICS)?;
        cluster.expect(
            "@169.254.20.10 www.outside.example A => A 192.0.2.80
             @169.254.20.10 wiki.corp.example A   => A 192.0.2.99",
        )?;
        let metrics = cluster.in_client("wget -qO- http://169.254.20.10:9353/metrics")?;
        let errors: Vec<_> =
            metrics.lines().filter(|line| line.starts_with("coredns_nodecache")).collect();
        ensure!(errors.len() == 5 && errors.iter().all(|line| line.ends_with(" 0")), "{errors:?}");
        lookups.ensure_none_failed()
    });

    cluster.test(tests, "the node-cache image fails open", || {
        signals(cluster, lookups, "-localip", METRICS)?;
        cluster.kubectl("-n kube-system delete daemonset/node-local-dns --cascade=foreground")?;
        let links = cluster.kubectl("-n e2e exec host -- cat /proc/net/dev")?;
        ensure!(!links.contains("nodelocaldns"), "{links}");
        lookups.ensure_none_failed()
    });
}
