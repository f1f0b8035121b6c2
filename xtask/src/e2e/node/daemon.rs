//! The chart's DaemonSet of docs/node.md, under a real kube-proxy and real pods.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::client::{Lookups, Ports};
use super::cluster::TIMEOUT;
use super::{Cluster, images, isolation, node_cache};
use crate::e2e::Tests;
use crate::process::{Process, output};
use crate::{server, wait};

const PODS: &str = "pods -l app.kubernetes.io/component=node";

/// The tests that depend on kube-proxy's mode.
pub fn fail_open(tests: &mut Tests) -> Result<()> {
    let cluster = prepare()?;
    let lookups = Lookups::start(&cluster, Ports::SameWithoutRetry)?;
    survive_faults(tests, &cluster, &lookups);
    Ok(())
}

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = prepare()?;
    let lookups = Lookups::start(&cluster, Ports::SameWithoutRetry)?;
    survive_faults(tests, &cluster, &lookups);
    let upstream = &cluster.upstream;

    cluster.test(tests, "top, tail and flush reach the node's server", || {
        upgrade(
            &cluster,
            &format!("node.enabled=true,stubDomains.corp\\.example={{{upstream}:5300}}"),
        )?;
        let pod = cluster.get("kube-system", PODS, ".items[0].metadata.name")?;
        let node = cluster.get("kube-system", PODS, ".items[0].spec.nodeName")?;
        let remote = |words: &str| {
            let mut command = Command::new(server::portolan_binary());
            command.args(words.split(' ')).args(["--cluster", "--node", &node, "--kubeconfig"]);
            command.arg(&cluster.kubeconfig);
            command
        };
        let report: Value = serde_json::from_str(&output(&mut remote("top -o json"))?)?;
        ensure!(report["servers"].to_string().contains(&pod), "{}", report["servers"]);
        ensure!(report["clients"].to_string().contains("e2e/no-retry"), "{}", report["clients"]);
        let flushed = output(&mut remote("flush www.outside.example"))?;
        ensure!(flushed.contains(&pod), "{flushed}");
        let tail = Process::spawn("tail", remote("tail"))?;
        tail.wait_for_log("www.outside.example")?;
        let inside = cluster.kubectl(&format!("-n kube-system exec {pod} -- portolan top"))?;
        ensure!(inside.contains("www.outside.example"), "{inside}");
        Ok(())
    });

    cluster.test(tests, "the node and the central replicas agree, on other nodes' pods too", || {
        let far = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "e2e", "name": "far"},
            "spec": {"schedulerName": "none", "serviceAccountName": "base", "containers": [{"name": "far", "image": images::TOOLS}]}});
        cluster.apply(&far.to_string())?;
        cluster.kubectl(r#"-n e2e patch pod far --subresource status -p {"status":{"podIP":"10.244.9.9"}}"#)?;
        let central = cluster.cluster_ip("kube-system", "portolan-central")?;
        for server in [&cluster.dns_address, &central] {
            cluster.expect(&format!(
                "@{server} 10-244-9-9.e2e.pod.cluster.local A => A 10.244.9.9
                 @{server} 10-244-9-8.e2e.pod.cluster.local A => NXDOMAIN
                 @{server} wiki.corp.example A                => A 192.0.2.99"
            ))?;
        }
        await_node(&cluster, 9653)
    });

    cluster.test(tests, "as a plain cache it answers, with no right to the API server", || {
        upgrade(&cluster, "node.mode=cache")?;
        ensure!(
            cluster.get("kube-system", PODS, ".items[0].spec.automountServiceAccountToken")?
                == "false"
        );
        cluster.expect("wiki.corp.example A => A 192.0.2.99")?;
        await_node(&cluster, 9653).and(lookups.ensure_none_failed())
    });

    cluster.test(tests, "isolation holds on the node, and autopath saves the search", || {
        upgrade(&cluster, "node.mode=full,autopath=true,isolate.enabled=true,isolate.by=tenant")?;
        isolation::check(&cluster, &cluster.dns_address)?;
        cluster.expect(
            "www.outside.example.e2e.svc.cluster.local A => CNAME www.outside.example., A 192.0.2.80
             10-244-9-9.e2e.pod.cluster.local A          => A 10.244.9.9
             web.red.e2e.svc.cluster.local A             => NXDOMAIN",
        )?;
        await_node(&cluster, 9653).and(lookups.ensure_none_failed())
    });

    upgrade(&cluster, "node.enabled=false,autopath=false,isolate.enabled=false")?;
    node_cache::run(tests, &cluster, &lookups);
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

fn survive_faults(tests: &mut Tests, cluster: &Cluster, lookups: &Lookups<'_>) {
    cluster.test(tests, "the DaemonSet takes over, with no restart and no lost query", || {
        let central =
            || cluster.get("kube-system", "pods -l k8s-app=kube-dns", ".items[*].metadata.uid");
        let before = central()?;
        upgrade(cluster, "node.enabled=true")?;
        await_node(cluster, 9653)?;
        ensure!(central()? == before, "a central replica was replaced");
        lookups.ensure_none_failed()
    });

    cluster.test(tests, "a rollout of the DaemonSet loses no query", || {
        cluster.kubectl("-n kube-system rollout restart daemonset/portolan-node")?;
        await_rollout(cluster, "portolan-node")?;
        await_node(cluster, 9653).and(lookups.ensure_none_failed())
    });

    cluster.test(tests, "SIGSTOP and kill -9 each lose one round at most", || {
        signals(cluster, lookups, "--take-over", 9653)
    });

    cluster.test(tests, "removing the DaemonSet loses no query, even after a kill", || {
        signal(cluster, "--take-over", "KILL")?;
        lookups.ensure_at_most_failed(1)?;
        upgrade(cluster, "node.enabled=false")?;
        cluster.expect_server("portolan").and(lookups.ensure_none_failed())
    });
}

/// A round that loses a query waits 5 s for it, by when the rules must have let go.
pub fn signals(cluster: &Cluster, lookups: &Lookups<'_>, flag: &str, port: u16) -> Result<()> {
    signal(cluster, flag, "STOP")?;
    let stopped = lookups.ensure_at_most_failed(1);
    signal(cluster, flag, "CONT").and(stopped)?;
    await_node(cluster, port)?;
    signal(cluster, flag, "KILL")?;
    lookups.ensure_at_most_failed(1)?;
    await_node(cluster, port).and(lookups.ensure_none_failed())
}

/// Signals the one process on the node that has `flag`, by its id.
fn signal(cluster: &Cluster, flag: &str, name: &str) -> Result<()> {
    let processes = cluster.kubectl("-n e2e exec host -- busybox ps -o pid,args")?;
    let servers: Vec<_> = processes.lines().filter(|line| line.contains(flag)).collect();
    ensure!(servers.len() == 1, "one process should have {flag}:\n{processes}");
    let id = servers[0].split_whitespace().next().context("ps printed no id")?;
    cluster.kubectl(&format!("-n e2e exec host -- busybox kill -{name} {id}")).map(drop)
}

/// Waits until the server whose metrics are on `port` gets queries from a pod and from the host.
pub fn await_node(cluster: &Cluster, port: u16) -> Result<()> {
    let count = || {
        let page = cluster
            .kubectl(&format!("-n e2e exec host -- wget -qO- http://127.0.0.1:{port}/metrics"))?;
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

fn upgrade(cluster: &Cluster, values: &str) -> Result<()> {
    cluster.helm(&format!("upgrade portolan charts/portolan --reuse-values --set {values}"))?;
    if !values.contains("node.enabled=false") {
        await_rollout(cluster, "portolan-node")?;
    }
    cluster.settle("portolan")
}

pub fn await_rollout(cluster: &Cluster, daemon_set: &str) -> Result<()> {
    let words =
        format!("-n kube-system rollout status daemonset/{daemon_set} --timeout {TIMEOUT:?}");
    cluster.kubectl(&words).map(drop)
}
