//! The chart's `isolate`, as pods of several namespaces meet it from their first lookup on.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::cluster::objects;
use testbed::wait;

use super::cluster::TIMEOUT;
use super::{Cluster, images};
use crate::Tests;

/// Each has a Service `web`, and this value of the label `tenant`.
const NAMESPACES: [(&str, &str); 3] = [("red", "red"), ("red-db", "red"), ("blue", "blue")];

pub fn run(tests: &mut Tests, cluster: &Cluster) {
    cluster.test(tests, "isolation shows each pod its own tenant", || {
        cluster.helm(&format!(
            "install tenants charts/portolan --wait --set replicas=1,lameduckSeconds=0,pods=disabled \
             --set upstreams={{{}}},isolate.enabled=true,isolate.by=tenant",
            cluster.upstream
        ))?;
        make_tenants(cluster)?;
        let outcome = check(cluster, &cluster.cluster_ip("kube-system", "tenants-portolan")?);
        cluster.helm("uninstall tenants")?;
        outcome
    });
}

pub fn make_tenants(cluster: &Cluster) -> Result<()> {
    for (name, tenant) in NAMESPACES {
        let metadata = json!({"name": name, "labels": {"tenant": tenant}});
        cluster.apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).to_string(),
        )?;
        cluster.kubectl(&format!("-n {name} create service clusterip web --tcp 80"))?;
    }
    Ok(())
}

/// Has the tenants' pods ask `server`, which isolates by the label `tenant`.
pub fn check(cluster: &Cluster, server: &str) -> Result<()> {
    let api = cluster.cluster_ip("default", "kubernetes")?;
    cluster.expect(&format!(
        "@{server} kubernetes.default.svc.cluster.local A => A {api}
         @{server} web.red.svc.cluster.local A            => NXDOMAIN"
    ))?;
    let clients = [
        ("red", "app", false, "red red-db"),
        ("blue", "app", false, "blue"),
        ("red", "agent", true, ""),
    ];
    for (namespace, name, on_host, _) in clients {
        // A pod needs its namespace's service account, which a controller makes.
        let pod = pod(namespace, name, on_host, server);
        wait::within(TIMEOUT, "a pod to be admitted", || cluster.apply(&pod))?;
    }
    for (namespace, name, _, own) in clients {
        let expected = format!("{own} default");
        wait::within(TIMEOUT, "a pod's lookups", || {
            let log = cluster.kubectl(&format!("-n {namespace} logs {name}"))?;
            let last = log.lines().last().context("it has not asked yet")?;
            ensure!(last == expected.trim(), "{namespace}/{name} saw:\n{log}");
            Ok(())
        })?;
        // A busy kubelet may report a pod after its wait, but no round may ever show too much.
        let log = cluster.kubectl(&format!("-n {namespace} logs {name}"))?;
        let is_allowed = |seen| expected.split(' ').any(|allowed| allowed == seen);
        ensure!(log.split_whitespace().all(is_allowed), "{namespace}/{name} saw:\n{log}");
        cluster.kubectl(&format!("-n {namespace} delete pod {name} --wait=false"))?;
    }
    post_start(cluster, server)
}

/// The kubelet reports no address for this pod until its hook has resolved the pod's own Service.
fn post_start(cluster: &Cluster, server: &str) -> Result<()> {
    let hook = "sees() { case $(resolve-glibc web.$1.svc.cluster.local. 2>/dev/null) in [0-9]*.*.*.*) ;; *) false;; esac; }; \
        for round in $(seq 240); do sees red && break; sleep 0.5; done; \
        for name in red blue; do sees $name && echo $name; done >/dev/shm/part; mv /dev/shm/part /dev/shm/seen";
    let main = "until cat /dev/shm/seen 2>/dev/null; do sleep 0.2; done; sleep 600";
    let container = json!({
        "name": "hooked",
        "image": images::TOOLS,
        "command": ["sh", "-c", main],
        "lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", hook]}}},
    });
    let pod = serde_json::from_str(&pod("red", "hooked", false, server))?;
    cluster.apply(&objects::with(pod, json!({"spec": {"containers": [container]}})).to_string())?;
    wait::within(TIMEOUT, "a pod whose hook waits for its own Service", || {
        let log = cluster.kubectl("-n red logs hooked")?;
        ensure!(log.trim() == "red", "its hook saw {log:?}");
        Ok(())
    })?;
    cluster.kubectl("-n red delete pod hooked --wait=false").map(drop)
}

/// A pod that prints, for each round, the namespaces whose Service glibc can resolve.
fn pod(namespace: &str, name: &str, on_host: bool, server: &str) -> String {
    let script = "for round in $(seq 600); do seen=; \
        for name in web.red web.red-db web.blue kubernetes.default; do \
        case $(resolve-glibc $name.svc.cluster.local. 2>/dev/null) in [0-9]*.*.*.*) seen=\"$seen ${name#*.}\";; esac; \
        done; echo $seen; sleep 0.5; done";
    let spec = json!({
        "hostNetwork": on_host,
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": [server]},
        "terminationGracePeriodSeconds": 1,
        "containers": [{"name": name, "image": images::TOOLS, "command": ["sh", "-c", script]}],
    });
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()
}
