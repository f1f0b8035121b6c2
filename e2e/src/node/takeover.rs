//! The gate and the takeover of docs/guide/migrating.md, from a CoreDNS with a stub domain and a rewrite.

use std::fs::{self, File};
use std::process::Output;

use anyhow::{Result, ensure};
use testbed::{sandbox, tools};

use super::Cluster;
use super::client::Lookups;
use super::migration::Migration;
use crate::Tests;

const REWRITE: &str = "rewrite name intranet.example www.outside.example";

/// Starts from a trial that has neither, and ends with CoreDNS at no replicas.
pub fn run(tests: &mut Tests, cluster: &Cluster, lookups: [&Lookups<'_>; 2]) {
    let corporate_names = || {
        cluster.expect(
            "wiki.corp.example A => A 192.0.2.99
             intranet.example A  => A 192.0.2.80",
        )
    };

    cluster.test(
        tests,
        "diff fails a trial that lacks the cluster's rewrite and stub domain",
        || {
            customise_coredns(cluster)?;
            corporate_names()?;
            cluster.helm(&format!(
                "upgrade portolan charts/portolan --reset-values --wait \
             --set autoscaling.enabled=true,upstreams={{{}}}",
                cluster.upstream
            ))?;
            cluster.settle("portolan")?;
            let outcome = diff(cluster)?;
            let shown = String::from_utf8_lossy(&outcome.stdout);
            let names_both =
                shown.contains("intranet.example. A") && shown.contains("corp.example. SOA");
            ensure!(outcome.status.code() == Some(1) && names_both, "{outcome:?}");

            let outcome = cluster.helm(
                "upgrade portolan charts/portolan --reset-then-reuse-values --set takeOver=true",
            );
            ensure!(
                outcome.is_err_and(|error| error.to_string().contains("a takeover would drop"))
            );
            Ok(())
        },
    );

    cluster.test(tests, "it takes over kube-dns with that Corefile, and no lookup fails", || {
        let corefile = cluster.get("kube-system", "configmap/coredns", ".data.Corefile")?;
        let file = sandbox::logs()?.join("Corefile");
        fs::write(&file, corefile)?;
        cluster.helm(&format!(
            "upgrade portolan charts/portolan --reset-values --wait \
             --set autoscaling.enabled=true --set-file corefile={}",
            file.display()
        ))?;
        cluster.settle("portolan")?;
        let outcome = diff(cluster)?;
        ensure!(outcome.status.success(), "{outcome:?}");

        Migration::new(cluster)?.follow(&["5. Swap", "Take over with the chart"])?;
        cluster.expect_server("portolan")?;
        corporate_names()?;
        lookups.into_iter().try_for_each(Lookups::ensure_none_failed)
    });

    cluster.test(tests, "explain finds that Corefile in a pod behind kube-dns", || {
        let shown = cluster
            .kubectl("-n kube-system exec service/kube-dns -- portolan explain intranet.example")?;
        ensure!(shown.contains("turns the name into www.outside.example"), "{shown}");
        Ok(())
    });
}

/// CoreDNS reloads it in place, since a rollout of kubeadm's pods may lose a lookup.
fn customise_coredns(cluster: &Cluster) -> Result<()> {
    let corefile = cluster.get("kube-system", "configmap/coredns", ".data.Corefile")?;
    let corefile = format!(
        "{}\ncorp.example:53 {{\n    forward . {}:5300\n}}\n",
        corefile.replace("loadbalance", &format!("loadbalance\n    {REWRITE}")),
        cluster.upstream
    );
    let patch = sandbox::logs()?.join("coredns.json");
    fs::write(&patch, serde_json::json!({"data": {"Corefile": corefile}}).to_string())?;
    cluster.kubectl(&format!(
        "-n kube-system patch configmap coredns --type merge --patch-file {}",
        patch.display()
    ))?;
    // Touching a pod has the kubelet refresh its volumes now.
    cluster.kubectl("-n kube-system annotate pods -l k8s-app=kube-dns edited=true")?;
    let pods = cluster.get("kube-system", "pods -l k8s-app=kube-dns", ".items[*].status.podIP")?;
    pods.split(' ')
        .try_for_each(|pod| cluster.expect(&format!("@{pod} intranet.example A => A 192.0.2.80")))
}

/// As the manual runs it: in the trial's pod, with CoreDNS's ConfigMap on standard input.
fn diff(cluster: &Cluster) -> Result<Output> {
    let file = sandbox::logs()?.join("coredns.yaml");
    fs::write(&file, cluster.kubectl("-n kube-system get configmap coredns -o yaml")?)?;
    let trial = cluster.cluster_ip("kube-system", "portolan")?;
    let mut kubectl = cluster.command(tools::KUBECTL);
    kubectl.args("-n kube-system exec -i deployment/portolan -- portolan diff".split(' '));
    kubectl.args([&cluster.dns_address, &trial, "-conf", "-"]);
    Ok(kubectl.stdin(File::open(file)?).output()?)
}
