//! The image for NodeLocal DNSCache, in a DaemonSet with that one's arguments, rights and mounts.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::wait;

use super::client::{Lookups, Ports};
use super::cluster::TIMEOUT;
use super::{Cluster, fixture, images};
use crate::Tests;

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = &prepare()?;
    let lookups = &Lookups::start(cluster, Ports::SameWithoutRetry)?;

    cluster.test(tests, "the node-cache image serves in NodeLocal's DaemonSet", || {
        let manifest = fs::read_to_string(fixture("node-cache.yaml"))?;
        let Cluster { dns_address, upstream, .. } = cluster;
        cluster.apply(&manifest.replace("$DNS", dns_address).replace("$UPSTREAM", upstream))?;
        cluster.await_rollout("daemonset/node-local-dns")?;
        await_node(cluster)?;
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
        signals(cluster, lookups)?;
        cluster.kubectl("-n kube-system delete daemonset/node-local-dns --cascade=foreground")?;
        let links = cluster.kubectl("-n e2e exec host -- cat /proc/net/dev")?;
        ensure!(!links.contains("nodelocaldns"), "{links}");
        lookups.ensure_none_failed()
    });
    Ok(())
}

/// A cluster with central replicas, and a pod on the host's network that can signal any process.
fn prepare() -> Result<Cluster> {
    let cluster = Cluster::prepare()?;
    cluster.install_portolan()?;
    let container = json!({"name": "host", "image": images::TOOLS, "command": ["sleep", "inf"],
        "securityContext": {"privileged": true}});
    let spec = json!({"hostNetwork": true, "hostPID": true, "dnsPolicy": "ClusterFirstWithHostNet",
        "serviceAccountName": "base", "terminationGracePeriodSeconds": 1, "containers": [container]});
    let metadata = json!({"namespace": "e2e", "name": "host"});
    cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string(),
    )?;
    cluster.ready_pod("e2e", "host")?;
    Ok(cluster)
}

/// A round that loses a query waits 5 s for it, by when the rules must have let go.
fn signals(cluster: &Cluster, lookups: &Lookups<'_>) -> Result<()> {
    signal(cluster, "STOP")?;
    let stopped = lookups.ensure_at_most_failed(1);
    signal(cluster, "CONT").and(stopped)?;
    await_node(cluster)?;
    signal(cluster, "KILL")?;
    lookups.ensure_at_most_failed(1)?;
    await_node(cluster).and(lookups.ensure_none_failed())
}

/// Signals the one process on the node that has `-localip`, by its id.
fn signal(cluster: &Cluster, name: &str) -> Result<()> {
    let processes = cluster.kubectl("-n e2e exec host -- busybox ps -o pid,args")?;
    let servers: Vec<_> = processes.lines().filter(|line| line.contains("-localip")).collect();
    ensure!(servers.len() == 1, "one process should have -localip:\n{processes}");
    let id = servers[0].split_whitespace().next().context("ps printed no id")?;
    cluster.kubectl(&format!("-n e2e exec host -- busybox kill -{name} {id}")).map(drop)
}

/// Waits until the node's cache gets queries from a pod and from the host.
fn await_node(cluster: &Cluster) -> Result<()> {
    let count = || {
        let page =
            cluster.kubectl("-n e2e exec host -- wget -qO- http://127.0.0.1:9253/metrics")?;
        let series = page.lines().filter(|line| {
            line.starts_with("coredns_dns_requests_total") && line.contains("\"SRV\"")
        });
        Ok::<u32, anyhow::Error>(
            series.filter_map(|line| line.rsplit(' ').next()?.parse::<u32>().ok()).sum(),
        )
    };
    wait::within(TIMEOUT, "the node's server to answer", || {
        let before = count()?;
        for (pod, transport) in
            [("client", "+notcp"), ("client", "+tcp"), ("host", "+notcp"), ("host", "+tcp")]
        {
            let name = "_https._tcp.kubernetes.default.svc.cluster.local";
            let reply = cluster.kubectl(&format!(
                "-n e2e exec {pod} -- dig +short +tries=1 {transport} {name} SRV"
            ))?;
            ensure!(reply.contains("443 kubernetes.default"), "{reply}");
        }
        let got = count()?.saturating_sub(before);
        ensure!(got == 4, "it got {got} of 4 queries");
        Ok(())
    })
}
