//! Upgrades from earlier releases, whose charts and source come from git's history.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::process::output;
use testbed::workspace;

use super::nodes::{FIRST, Node, SECOND};
use super::steady::{self, Steady};
use super::{Cluster, images};
use crate::Tests;

/// Its servers on the nodes take the DNS Service's address with nftables rules.
const COMMIT: &str = "6fefa8d97476dbabb93a955263eef55954f8c0f2";

/// Its chart wrote the values into the Corefile. It runs here with this checkout's image.
const LATER_CHART: &str = "85379ba36164d4be3b5c89ec227e317ff42e68f5";

fn checkout() -> PathBuf {
    workspace::target().join("released").join(COMMIT)
}

/// Unpacks `path` as it was at `commit`, and returns the top of that tree.
fn unpack(commit: &str, path: &str) -> Result<PathBuf> {
    let top = workspace::target().join("released").join(commit);
    let source = top.join("source.tar");
    fs::create_dir_all(&top)?;
    let mut git = Command::new("git");
    output(git.current_dir(workspace::root()).args(["archive", commit, path, "-o"]).arg(&source))
        .context("an earlier release is not in this clone: run `git fetch --unshallow`")?;
    tar::Archive::new(fs::File::open(source)?).unpack(&top)?;
    Ok(top)
}

fn archive() -> PathBuf {
    checkout().join("image.tar")
}

/// Builds the release's image, unless an earlier run has.
pub fn build() -> Result<()> {
    if archive().exists() {
        return Ok(());
    }
    let checkout = unpack(COMMIT, ".")?;
    let binary = workspace::build_portolan_with("dev", |cargo| {
        cargo.arg("--manifest-path").arg(checkout.join("Cargo.toml"));
        // It shares the dependencies that are built already. With other settings than theirs, its
        // own crates get other file names than this checkout's, and Cargo cannot confuse the two.
        cargo.env("CARGO_BUILD_BUILD_DIR", workspace::target());
        cargo.env("CARGO_TARGET_DIR", checkout.join("target"));
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    })?;
    images::write_unreleasable(testbed::image::Kind::Server, &binary, "released", &archive())
}

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = &Cluster::prepare_two_nodes(true)?;
    Node::all()?.iter().try_for_each(|node| node.import(&archive()))?;

    cluster.test(
        tests,
        "from the last release, behind kubeadm's Service, no lookup is lost",
        || upgrade(cluster, &cluster.takeover_values()),
    );

    cluster.test(
        tests,
        "from the last release, as a cache with its own Service, none is lost",
        || {
            cluster.helm("uninstall portolan --ignore-not-found")?;
            cluster.kubectl("-n kube-system delete service kube-dns")?;
            cluster.kubectl("-n kube-system delete pods -l k8s-app=kube-dns --now")?;
            upgrade(cluster, &format!("{},node.mode=cache", cluster.own_service_values()))
        },
    );

    cluster.test(tests, "from the chart that wrote values into the Corefile, none is lost", || {
        let chart = unpack(LATER_CHART, "charts")?.join("charts/portolan");
        cluster.helm(&format!(
            "upgrade portolan {} --reset-values --set {},node.enabled=true,autopath=true \
             --set stubDomains.corp\\.example={{{}:5300}}",
            chart.display(),
            cluster.own_service_values(),
            cluster.upstream,
        ))?;
        cluster.settle_release()?;
        let clients = Steady::on_both_nodes(cluster)?;
        cluster.upgrade("image.tag=dev")?;
        cluster.await_local_answers()?;
        cluster.expect("wiki.corp.example A => A 192.0.2.99")?;
        steady::ensure_none_lost(&clients)
    });
    Ok(())
}

/// Installs the release with `values` and servers on the nodes, and upgrades it under lookups.
fn upgrade(cluster: &Cluster, values: &str) -> Result<()> {
    cluster.helm(&format!(
        "install portolan {} --set {values},node.enabled=true,image.tag=released",
        checkout().join("charts/portolan").display(),
    ))?;
    cluster.settle_release()?;
    cluster.expect_server("portolan")?;
    let has_rules = |node: Node| -> Result<bool> {
        Ok(output(node.command("nft")?.args(["list", "tables"]))?.contains("portolan"))
    };
    ensure!(has_rules(FIRST)? && has_rules(SECOND)?, "the release has not taken the address");

    let clients = Steady::on_both_nodes(cluster)?;
    cluster.upgrade("image.tag=dev")?;
    cluster.await_local_answers()?;
    ensure!(!has_rules(FIRST)? && !has_rules(SECOND)?, "the release's rules are still there");
    steady::ensure_none_lost(&clients)
}
