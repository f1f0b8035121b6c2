//! A ClusterDNSPolicy on real pods: observed, audited and then enforced, on a node and through the relay.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::process::output;
use testbed::{server, wait};

use super::cluster::{Cluster, TIMEOUT};
use super::images;
use super::nodes::{FIRST, SECOND};
use crate::suite::Tests;

const USED: &str = "www.outside.example";
const UNUSED: &str = "other.outside.example";

/// The release has `policy.enabled`. Both pods are on the second node, and `governed` is in `red`.
/// The policy stays in force.
pub fn run(tests: &mut Tests, cluster: &Cluster, governed: &str, free: &str) {
    cluster.test(tests, "what a namespace was seen to use becomes a policy in Audit", || {
        let policy = wait::until("the record to have the name", || {
            ensure!(resolve(cluster, governed, USED)? == "192.0.2.80 192.0.2.80");
            let mut uses = Command::new(server::portolan_binary());
            uses.args("uses -n red -o policy --cluster --kubeconfig".split(' '));
            let policy = output(uses.arg(&cluster.kubeconfig))?;
            ensure!(policy.contains(USED) && !policy.contains(UNUSED), "{policy}");
            Ok(policy)
        })?;
        cluster.apply(&policy)?;
        let server = cluster.node_server(SECOND)?;
        wait::until("the audit", || {
            let found = resolve(cluster, governed, UNUSED)?;
            let audited =
                server.count("portolan_policy_denials_total", r#"effect="would_deny""#)?;
            ensure!(audited > 0.0 || found != "192.0.2.81 192.0.2.81");
            Ok(found)
        })
        .and_then(|found| {
            ensure!(found == "192.0.2.81 192.0.2.81", "Audit gave {found}");
            Ok(())
        })
    });

    cluster.test(
        tests,
        "an enforced policy holds on each server and for no other namespace",
        || {
            let name = cluster.kubectl("get clusterdnspolicies -o name")?;
            cluster.kubectl(&format!(
                r#"patch {name} --type merge -p {{"spec":{{"mode":"Enforce"}}}}"#
            ))?;
            let other = cluster.node_server(FIRST)?;
            let denied_by =
                |server: &str| cluster.ask(governed, &format!("@{server} {UNUSED} A => NXDOMAIN"));
            for replica in cluster.central_replicas()? {
                wait::until("a replica to enforce it", || denied_by(&replica.address))?;
            }
            wait::until("the node to enforce it", || denied_by(&cluster.dns_address))?;
            wait::until("another node to relay", || {
                other.relays("client", || denied_by(&other.address))
            })?;
            ensure_enforced(cluster, governed, free)
        },
    );

    cluster.test(tests, "a policy holds from a new pod's first query, even in a postStart hook", || {
        let lookups = format!("echo $(resolve-glibc {UNUSED}), $(resolve-glibc {USED})");
        let hook = format!("{lookups} >/dev/shm/part; mv /dev/shm/part /dev/shm/seen");
        let plain = json!({"command": ["sh", "-c", format!("{lookups}; sleep 600")]});
        let hooked = json!({
            "command": ["sh", "-c", "until cat /dev/shm/seen 2>/dev/null; do sleep 0.2; done; sleep 600"],
            "lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", hook]}}},
        });
        for (name, mut container) in [("first-query", plain), ("first-hook", hooked)] {
            (container["name"], container["image"]) = (json!(name), json!(images::TOOLS));
            let spec = json!({"nodeName": SECOND.name, "terminationGracePeriodSeconds": 1, "containers": [container]});
            let metadata = json!({"namespace": "red", "name": name});
            cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string())?;
        }
        for name in ["first-query", "first-hook"] {
            let log = wait::within(TIMEOUT, "a new pod's lookups", || {
                let log = cluster.kubectl(&format!("-n red logs {name}"))?;
                ensure!(!log.trim().is_empty());
                Ok(log)
            })?;
            ensure!(log.trim() == "not found, 192.0.2.80", "{name} got {log}");
        }
        cluster.kubectl("-n red delete pod first-query first-hook --wait=false").map(drop)
    });
}

/// Ends the second node's server, and asks at its address before the kubelet has started it again.
pub fn through_standby(cluster: &Cluster, governed: &str, free: &str) -> Result<()> {
    let server = cluster.node_server(SECOND)?;
    let ask = |pod, reply| cluster.ask(pod, &format!("@{} {UNUSED} A => {reply}", server.address));
    // The kubelet waits longer after each end. A wrong answer ends the tries.
    wait::within(TIMEOUT, "the server to stay down for two queries", || {
        let restarts = server.status("restartCount")?;
        server.container()?.kill()?;
        let asked = ask(free, "A 192.0.2.81").and(ask(governed, "NXDOMAIN"));
        let stayed_down =
            server.relayed("loading").is_err() && server.status("restartCount")? == restarts;
        ensure!(asked.is_err() || stayed_down);
        Ok(asked)
    })?
}

/// The free pod asks first, so that each cache on the way has the denied name.
pub fn ensure_enforced(cluster: &Cluster, governed: &str, free: &str) -> Result<()> {
    for (pod, name, expected) in [
        (free, UNUSED, "192.0.2.81 192.0.2.81"),
        (governed, UNUSED, "not found not found"),
        (governed, USED, "192.0.2.80 192.0.2.80"),
    ] {
        let found = resolve(cluster, pod, name)?;
        ensure!(found == expected, "{pod} got {found} for {name}");
    }
    Ok(())
}

/// What glibc and then musl find.
fn resolve(cluster: &Cluster, pod: &str, name: &str) -> Result<String> {
    let script = format!("echo $(resolve-glibc {name}) $(resolve-musl {name})");
    Ok(cluster.in_pod(pod, &script)?.trim().to_owned())
}
