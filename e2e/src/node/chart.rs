//! The chart's trial, takeover and rollback of docs/guide/migrating.md, and the plain manifest.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::process::{Process, output};
use testbed::{server, tools, workspace};

use super::client::{Lookups, Ports};
use super::cluster::TIMEOUT;
use super::migration::Migration;
use super::{Cluster, isolation, kubeadm, takeover, top, upgrades};
use crate::Tests;

const COREFILE: &str = "/etc/coredns/Corefile";

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    kubeadm::install_coredns(&cluster)?;
    let lookups = Lookups::start(&cluster, Ports::Fresh)?;
    let (upstream, api) = (&cluster.upstream, cluster.cluster_ip("default", "kubernetes")?);

    cluster.helm(&format!(
        "install portolan charts/portolan --wait --set autoscaling.enabled=true,dashboard.enabled=true \
         --set upstreams={{{upstream}}},stubDomains.corp\\.example={{{upstream}:5300}}"
    ))?;
    // The Deployment starts with one replica, and the autoscaler adds the second on its next round.
    cluster.kubectl(&format!(
        "-n kube-system wait --for jsonpath={{.status.readyReplicas}}=2 deployment/portolan --timeout {TIMEOUT:?}"
    ))?;
    let trial = cluster.cluster_ip("kube-system", "portolan")?;

    cluster.test(
        tests,
        "a trial answers on its own address, and leaves kube-dns to CoreDNS",
        || {
            let client = cluster.ready_pod("e2e", "client")?;
            let dashed = client.replace('.', "-");
            cluster.expect(&format!(
                "@{trial} kubernetes.default.svc.cluster.local A => A {api}
             @{trial} www.outside.example A                  => A 192.0.2.80
             @{trial} wiki.corp.example A                    => A 192.0.2.99
             @{trial} {dashed}.e2e.pod.cluster.local A       => A {client}
             @{trial} 192-0-2-1.e2e.pod.cluster.local A      => NXDOMAIN"
            ))?;
            let selected = cluster.get(
                "kube-system",
                "pods -l k8s-app=kube-dns",
                ".items[*].metadata.name",
            )?;
            ensure!(
                selected.split(' ').all(|pod| pod.starts_with("coredns-")),
                "kube-dns selects {selected}"
            );
            Ok(())
        },
    );

    cluster.test(tests, "verify passes on both servers", || {
        for server in [&trial, &cluster.dns_address] {
            cluster.kubectl(&format!(
                "-n kube-system exec deployment/portolan -- portolan verify {server} -conf {COREFILE}"
            ))?;
        }
        Ok(())
    });

    cluster.test(tests, "verify passes through kubectl port-forward", || {
        let mut kubectl = cluster.command(tools::KUBECTL);
        kubectl.args(["-n", "kube-system", "port-forward", "deployment/coredns", ":53"]);
        let tunnel = Process::spawn("port-forward", kubectl)?;
        tunnel.wait_for_log("Forwarding from ")?;
        let log = tunnel.log();
        let address = log.split(' ').nth(2).context("kubectl names no address")?;
        let mut verify = Command::new(server::portolan_binary());
        output(verify.args(["verify", address, "--tcp", "--kubeconfig"]).arg(&cluster.kubeconfig))
            .map(drop)
    });

    cluster.test(tests, "top merges the trial's replicas, and passes over CoreDNS's", || {
        top::check(&cluster, "portolan", "app.kubernetes.io/name=portolan")
    });

    cluster.test(tests, "every metric that the alerts and the dashboard read is served", || {
        // Some series begin with a replica's first forwarded query, so both go to the same one.
        let pods = "pods -l app.kubernetes.io/name=portolan";
        let pod = cluster.get("kube-system", pods, ".items[0].status.podIP")?;
        cluster.expect(&format!("@{pod} www.outside.example A => A 192.0.2.80"))?;
        let served = cluster.in_client(&format!("wget -qO- http://{pod}:9153/metrics"))?;
        ensure_metrics_served(&served, false)
    });

    upgrades::run(tests, &cluster);

    let tied = Lookups::start(&cluster, Ports::Same)?;
    takeover::run(tests, &cluster, [&lookups, &tied]);

    cluster.test(tests, "a rollout fails no lookup, even from a port that is reused", || {
        cluster.expect_server("portolan")?;
        cluster.kubectl("-n kube-system rollout restart deployment/portolan")?;
        cluster.settle("portolan")?;
        lookups.ensure_none_failed().and(tied.ensure_none_failed())
    });

    cluster.test(tests, "it hands kube-dns back, and no lookup fails", || {
        let migration = Migration::new(&cluster)?;
        migration.follow(&["Roll the takeover back"])?;
        migration.ensure_release_gone()?;
        cluster.expect_server("coredns")?;
        lookups.ensure_none_failed().and(tied.ensure_none_failed())
    });

    isolation::run(tests, &cluster);

    cluster.test(tests, "the plain manifest serves", || {
        let manifest = fs::read_to_string(workspace::root().join("deploy/portolan.yaml"))?;
        let forward = "forward . /etc/resolv.conf";
        ensure!(manifest.contains(forward), "its upstream must be replaced with the test's");
        cluster.apply(&manifest.replace(forward, &format!("forward . {upstream}")))?;
        cluster.settle("portolan")?;
        let address = cluster.cluster_ip("kube-system", "portolan")?;
        cluster.expect(&format!("@{address} kubernetes.default.svc.cluster.local A => A {api}"))
    });
    Ok(())
}

/// Checks that the page `served` has the metrics that the alerts and the dashboard read: either
/// those that only a node's server has, or the rest.
pub fn ensure_metrics_served(served: &str, of_nodes: bool) -> Result<()> {
    for file in ["alerts.yaml", "dashboard.json"] {
        let text = fs::read_to_string(workspace::root().join("charts/portolan/files").join(file))?;
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        // Only some servers have these. The suites `packets` and `lists` read them there.
        let optional = ["portolan_node_serving", "portolan_list_failing"];
        for metric in words.filter(|word| !optional.contains(word)).filter(|word| {
            let is_of_nodes =
                word.starts_with("portolan_node") || word.starts_with("portolan_relay");
            is_of_nodes == of_nodes
                && matches!(word.split_once('_'), Some(("coredns" | "portolan" | "process", _)))
        }) {
            let family = metric.trim_end_matches("_bucket").trim_end_matches("_total");
            ensure!(served.contains(&format!("# TYPE {family}")), "{file} reads {metric}");
        }
    }
    Ok(())
}
