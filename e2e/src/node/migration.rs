//! Runs the commands of docs/guide/migrating.md, as the page has them.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use testbed::process::output;
use testbed::{sandbox, server, tools, wait, workspace};

use super::Cluster;
use super::cluster::TIMEOUT;

const PAGE: &str = "docs/guide/migrating.md";

/// A reader's shell, in a folder that has the charts and with `portolan` on its path.
pub struct Migration<'a> {
    cluster: &'a Cluster,
    folder: PathBuf,
}

impl<'a> Migration<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self> {
        let folder = sandbox::logs()?.join(sandbox::unique("migration"));
        fs::create_dir(&folder)?;
        symlink(workspace::root().join("charts"), folder.join("charts"))?;
        symlink(server::portolan_binary(), folder.join("portolan"))?;
        Ok(Self { cluster, folder })
    }

    /// Runs the shell block under each heading in turn, with no pause between them.
    pub fn follow(&self, headings: &[&str]) -> Result<()> {
        let page = fs::read_to_string(workspace::root().join(PAGE))?;
        let search_path = tools::search_path();
        let path = [self.folder.clone()].into_iter().chain(env::split_paths(&search_path));
        let path = env::join_paths(path)?;
        for heading in headings {
            let mut shell = Command::new("bash");
            shell.args(["-euo", "pipefail", "-c", commands(&page, heading)?]);
            shell.env("PATH", &path).env("KUBECONFIG", &self.cluster.kubeconfig);
            output(shell.env("REGISTRY", "localhost").current_dir(&self.folder))?;
        }
        Ok(())
    }

    /// Waits for the pods that an uninstalled release leaves, and checks that nothing else stays.
    pub fn ensure_release_gone(&self) -> Result<()> {
        self.cluster.settle("coredns")?;
        let kinds = "pods,configmaps,replicasets,deployments,services,clusterroles";
        let ours = format!("get -A {kinds} -l app.kubernetes.io/name=portolan -o name");
        wait::within(TIMEOUT, "the release to go", || {
            let left = self.cluster.kubectl(&ours)?;
            ensure!(left.is_empty(), "it left {left}");
            Ok(())
        })?;
        let selector = self.cluster.get("kube-system", "service/kube-dns", ".spec.selector")?;
        ensure!(selector == r#"{"k8s-app":"kube-dns"}"#, "kube-dns selects {selector}");
        Ok(())
    }
}

fn commands<'a>(page: &'a str, heading: &str) -> Result<&'a str> {
    let (_, rest) = (page.split_once(&format!("# {heading}\n")))
        .with_context(|| format!("{PAGE} has no heading `{heading}`"))?;
    let section = rest.split("\n#").next().unwrap_or(rest);
    let blocks = Vec::from_iter(section.split("```sh\n").skip(1));
    ensure!(blocks.len() == 1, "`{heading}` must have one block of commands");
    blocks[0].split("```").next().context("the block has no end")
}
