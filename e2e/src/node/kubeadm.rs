//! CoreDNS, installed from kubeadm's own manifests.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use testbed::process::output;
use testbed::sandbox;

use super::{Cluster, KUBEADM, images};

/// Installs CoreDNS and waits for it to answer. Returns the ConfigMap as kubeadm wrote it, and
/// as it was installed: without `cache { disable }`, which the packaged CoreDNS cannot read.
pub fn install_coredns(cluster: &Cluster) -> Result<(String, String)> {
    let manifests = print_manifests(cluster)?;
    let for_old_coredns = |yaml: &str| -> String {
        yaml.split_inclusive('\n')
            .filter(|line| !line.trim_start().starts_with("disable "))
            .collect()
    };
    // The Corefile forwards to the pod's resolv.conf, which must name no server but the test's.
    let policy = "dnsPolicy: Default";
    ensure!(manifests.contains(policy), "kubeadm's Deployment has changed");
    let own_upstream =
        format!("dnsPolicy: None\n      dnsConfig: {{nameservers: [{}]}}", cluster.upstream);
    let manifests = manifests.replace(policy, &own_upstream);
    // A trial with a copy of the Corefile has the node's resolv.conf, so the Corefile must not name it.
    let manifests = manifests.replace("/etc/resolv.conf", &cluster.upstream);
    cluster.apply(&for_old_coredns(&manifests))?;
    cluster.settle("coredns")?;
    cluster.expect_server("coredns")?;

    let config_map = manifests.split("---\n").find(|document| document.contains("kind: ConfigMap"));
    let config_map = config_map.context("kubeadm printed no ConfigMap")?;
    Ok((config_map.to_owned(), for_old_coredns(config_map)))
}

fn print_manifests(cluster: &Cluster) -> Result<String> {
    // kubeadm gives DNS the tenth address of the Service range.
    let services = Ipv4Addr::from(cluster.dns_address.parse::<Ipv4Addr>()?.to_bits() - 10);
    let (repository, tag) = images::COREDNS.split_once("/coredns:").context("an odd image name")?;
    let config = sandbox::logs()?.join("kubeadm.yaml");
    fs::write(
        &config,
        format!(
            "\
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {{advertiseAddress: 192.0.2.1}}
nodeRegistration: {{criSocket: 'unix:///run/unused.sock'}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking: {{serviceSubnet: {services}/24}}
dns: {{imageRepository: {repository}, imageTag: {tag}}}
"
        ),
    )?;
    let mut kubeadm = cluster.command(KUBEADM);
    output(
        kubeadm
            .args(["init", "phase", "addon", "coredns", "--print-manifest", "--config"])
            .arg(config),
    )
}
