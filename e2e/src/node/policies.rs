//! NetworkPolicies and host firewalls, beside a node's server.
//!
//! No policy agent runs here. These are the rules that one writes: on the node's forward path, after
//! the Service's address is translated, with replies let through by conntrack.

use anyhow::{Result, ensure};

use super::Cluster;
use super::nodes::SECOND;
use crate::Tests;

const REPLIES: &str = "ct state established,related accept";

pub fn run(tests: &mut Tests, cluster: &Cluster) {
    cluster.test(tests, "a pod with a deny-all egress policy has no DNS", || {
        let pod = "e2e/denied";
        let address = cluster.start_client(pod, SECOND)?;
        let policy = SECOND.filter("forward", &format!("{REPLIES}; ip saddr {address} drop"))?;
        for transport in ["+notcp", "+tcp"] {
            let dig = format!("dig {transport} +tries=1 +time=1 www.outside.example; true");
            let printed = cluster.in_pod(pod, &dig)?;
            ensure!(printed.contains("no servers could be reached"), "{printed}");
        }
        drop(policy);
        cluster.ask(pod, "www.outside.example A => A 192.0.2.80")
    });

    cluster.test(tests, "a policy that allows only the kube-dns pods costs no lookup", || {
        let pods =
            cluster.get("kube-system", "pods -l k8s-app=kube-dns", ".items[*].status.podIP")?;
        let to_dns = format!("ip daddr {{ {} }} th dport 53", pods.replace(' ', ", "));
        first_lookups(cluster, "e2e/allowed", "forward", |address| {
            format!("{REPLIES}; {to_dns} accept; ip saddr {address} drop")
        })
    });

    cluster.test(tests, "a host firewall that drops what comes in costs no lookup", || {
        first_lookups(cluster, "e2e/behind-firewall", "input", |address| {
            format!("{REPLIES}; ip saddr {address} drop")
        })
    });
}

/// A new pod's first lookups, with no retry, must be answered, and by its own node's server.
fn first_lookups(
    cluster: &Cluster,
    pod: &str,
    hook: &str,
    rules: impl FnOnce(&str) -> String,
) -> Result<()> {
    let _filter = SECOND.filter(hook, &rules(&cluster.start_client(pod, SECOND)?))?;
    let found = cluster.in_pod(pod, "RES_OPTIONS=attempts:1 resolve-glibc www.outside.example.")?;
    ensure!(found.trim() == "192.0.2.80", "{found}");
    cluster.await_answers_by(pod, &[cluster.node_server(SECOND)?])
}
