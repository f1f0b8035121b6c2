//! Suites that run the image in real pods: on `test-cluster`, or on a contributor's throwaway cluster.

mod chart;
mod client;
mod cluster;
mod conformance;
mod contexts;
mod cut_off;
mod daemon;
mod dns_policy;
mod images;
mod isolation;
mod kubeadm;
mod migration;
mod node_cache;
mod nodes;
mod policies;
mod relay;
mod released;
mod resolvers;
mod servers;
mod steady;
mod swap;
mod takeover;
mod top;
mod upgrades;
mod uses;
mod values;
mod walk_through;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::tools::{self, Tool};
use testbed::workspace;

use self::cluster::Cluster;
use super::{Suite, Tests};

pub const WALK_THROUGH: Suite = suite("node-walk-through", walk_through::run);
pub const CONFORMANCE: Suite = suite("node-conformance", conformance::run);
pub const RESOLVERS: Suite = suite("node-resolvers", resolvers::run);
pub const CONTEXTS: Suite = suite("node-contexts", contexts::run);
pub const SWAP: Suite = suite("node-swap", swap::run);
pub const CHART: Suite = suite("node-chart", chart::run);
pub const VALUES: Suite = suite("node-values", values::run);
pub const CACHE: Suite = suite("node-cache", node_cache::run);
pub const DAEMON: Suite = suite("node-daemon", daemon::with_kubeadm_service).launched_by(two_nodes);
pub const NFTABLES: Suite = suite("node-nftables", daemon::with_own_service).launched_by(|| {
    let mut launcher = two_nodes()?;
    launcher.env("TEST_CLUSTER_PROXY_MODE", "nftables");
    Ok(launcher)
});
pub const RELAY: Suite = suite("node-relay", relay::run).launched_by(two_nodes);
pub const UPGRADE: Suite = suite("node-upgrade", released::run).launched_by(|| {
    let launcher = two_nodes()?;
    released::build()?;
    Ok(launcher)
});

/// Names the kubeconfig of a cluster whose DNS these suites may replace.
const OWN_KUBECONFIG: &str = "E2E_THROWAWAY_KUBECONFIG";
/// The shell command that loads an image archive, added as its last word, into that cluster.
const OWN_LOADER: &str = "E2E_LOAD_IMAGE";
/// Set if that cluster enforces NetworkPolicies. The suites then run under `default-deny.yaml`.
const DEFAULT_DENY: &str = "E2E_DEFAULT_DENY";

const KUBEADM: Tool = Tool::kubernetes("kubeadm");

const TEST_CLUSTER_NEEDS: &[Tool] = &[
    tools::ETCD,
    tools::IP,
    tools::KUBE_APISERVER,
    Tool::kubernetes("kube-controller-manager"),
    Tool::kubernetes("kube-scheduler"),
    Tool::kubernetes("kube-proxy"),
    Tool::kubernetes("kubelet"),
    Tool::system("containerd", "containerd"),
    Tool::system("runc", "runc"),
    Tool::system("/usr/lib/cni/bridge", "containernetworking-plugins"),
    tools::IPTABLES,
    tools::NFT,
    tools::CONNTRACK,
    Tool::system("sysctl", "procps"),
    Tool::system("jq", "jq"),
    Tool::system("openssl", "openssl"),
];

const fn suite(name: &'static str, run: fn(&mut Tests) -> Result<()>) -> Suite {
    Suite::new(name, &[tools::KUBECTL, tools::HELM, KUBEADM, top::SCRIPT], run)
        .launched_by(launcher)
}

fn launcher() -> Result<Command> {
    let launcher = if env::var_os(OWN_KUBECONFIG).is_some() {
        ensure!(env::var_os(OWN_LOADER).is_some(), "{OWN_KUBECONFIG} needs {OWN_LOADER} too");
        Command::new("env")
    } else {
        ensure!(
            rustix::process::geteuid().is_root() && Path::new("/sys/fs/cgroup/memory").is_dir(),
            "it needs a Kubernetes node, and making one here takes root and cgroup v1. Or name a \
             throwaway cluster, whose DNS it will replace: {OWN_KUBECONFIG}=kind.kubeconfig \
             {OWN_LOADER}='kind load image-archive'"
        );
        tools::require(TEST_CLUSTER_NEEDS)?;
        Command::new(fixture("test-cluster"))
    };
    images::build()?;
    Ok(launcher)
}

/// These suites change the nodes' firewalls, so they run on no cluster but their own.
fn two_nodes() -> Result<Command> {
    ensure!(
        env::var_os(OWN_KUBECONFIG).is_none(),
        "it makes its own nodes: unset {OWN_KUBECONFIG}"
    );
    let mut launcher = launcher()?;
    launcher.env("TEST_CLUSTER_NODES", "2");
    Ok(launcher)
}

fn fixture(name: &str) -> PathBuf {
    workspace::root().join("testbed/node").join(name)
}
