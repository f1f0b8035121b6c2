//! The cluster under test, driven with `kubectl` and `helm` as an operator would.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use testbed::process::output;
use testbed::tools::{self, Tool};
use testbed::{sandbox, wait, workspace};

use super::nodes::{self, Node};
use super::{DEFAULT_DENY, OWN_KUBECONFIG, OWN_LOADER, fixture, images};
use crate::Tests;

/// Starting pods on a busy machine sets this bound.
pub const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub kubeconfig: PathBuf,
    /// The address in the pods' `resolv.conf`.
    pub dns_address: String,
    /// The address of the pod that plays the outside world.
    pub upstream: String,
}

impl Cluster {
    /// A cluster with the test images, a client pod and an upstream, and with no DNS server.
    pub fn prepare() -> Result<Self> {
        let own = env::var_os(OWN_KUBECONFIG).map(std::path::absolute).transpose()?;
        let kubeconfig = match &own {
            Some(kubeconfig) => kubeconfig.clone(),
            None => nodes::folder()?.join("kubeconfig"),
        };
        let mut cluster = Self { kubeconfig, dns_address: String::new(), upstream: String::new() };
        for archive in images::archives() {
            if own.is_some() {
                let script = format!("{} \"$0\"", env::var(OWN_LOADER)?);
                output(Command::new("sh").args(["-c", &script]).arg(archive))?;
            } else {
                Node::all()?.iter().try_for_each(|node| node.import(&archive))?;
            }
        }
        if own.is_some() {
            cluster.clear()?;
        }
        cluster.apply_fixture("base.yaml")?;
        cluster.upstream = cluster.ready_pod("e2e", "upstream")?;
        cluster.ready_pod("e2e", "client")?;
        let resolv_conf = cluster.in_client("cat /etc/resolv.conf")?;
        let nameserver = resolv_conf.lines().find_map(|line| line.strip_prefix("nameserver "));
        cluster.dns_address = nameserver.context("the pod has no nameserver")?.to_owned();
        if env::var_os(DEFAULT_DENY).is_some() {
            cluster.deny_by_default()?;
        }
        Ok(cluster)
    }

    /// Applies the policies, and waits until they keep the client from the API server.
    fn deny_by_default(&self) -> Result<()> {
        let api = self.cluster_ip("default", "kubernetes")?;
        let connect = format!("busybox nc -w 3 {api} 443 -e busybox true && echo open; true");
        let await_path = |what, expected: &str| {
            wait::until(what, || {
                ensure!(self.in_client(&connect)?.trim() == expected, "it is not so yet");
                Ok(())
            })
        };
        await_path("the API server to be in reach", "open")?;
        self.apply_fixture("default-deny.yaml")?;
        await_path("the network plugin to enforce default-deny.yaml", "")
    }

    /// Removes the cluster's own DNS server, and whatever an earlier suite made.
    fn clear(&self) -> Result<()> {
        self.helm("uninstall portolan --ignore-not-found")?;
        let manifest = workspace::root().join("deploy/portolan.yaml");
        output(
            self.command(tools::KUBECTL).args(["delete", "--ignore-not-found", "-f"]).arg(manifest),
        )?;
        for objects in [
            "-n kube-system deployment/coredns configmap/coredns service/kube-dns --cascade=foreground",
            "-n default pod/myapp service/myapp",
            "namespace e2e logging",
        ] {
            self.kubectl(&format!("delete --ignore-not-found {objects}"))?;
        }
        Ok(())
    }

    /// Runs a test, and adds the state of the pods and the servers' logs to its failure.
    pub fn test(&self, tests: &mut Tests, name: &str, body: impl FnOnce() -> Result<()>) {
        tests.test(name, || body().map_err(|error| self.with_state(&error)));
    }

    fn with_state(&self, error: &anyhow::Error) -> anyhow::Error {
        let state = [
            "get pods -A -o wide",
            "get events -A --field-selector type=Warning",
            "-n kube-system logs --prefix --tail 15 -l k8s-app=kube-dns",
        ];
        anyhow!(
            "{error:#}\n{}",
            state.map(|words| self.kubectl(words).unwrap_or_default()).join("\n")
        )
    }

    /// `words` are split at white space.
    pub fn kubectl(&self, words: &str) -> Result<String> {
        output(self.command(tools::KUBECTL).args(words.split_whitespace()))
    }

    /// Runs in `kube-system`, from the top of the checkout. `words` are split at white space.
    pub fn helm(&self, words: &str) -> Result<String> {
        let mut helm = self.command(tools::HELM);
        output(
            helm.current_dir(workspace::root())
                .arg("--namespace=kube-system")
                .args(words.split_whitespace()),
        )
    }

    pub fn command(&self, tool: Tool) -> Command {
        let mut command = tool.command();
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn apply(&self, manifest: &str) -> Result<()> {
        let file = sandbox::logs()?.join(sandbox::unique("manifest.yaml"));
        fs::write(&file, manifest)?;
        output(self.command(tools::KUBECTL).args(["apply", "-f"]).arg(file)).map(drop)
    }

    pub fn apply_fixture(&self, name: &str) -> Result<()> {
        self.apply(&fs::read_to_string(fixture(name))?)
    }

    /// One field of an object, by its JSONPath.
    pub fn get(&self, namespace: &str, object: &str, path: &str) -> Result<String> {
        self.kubectl(&format!("-n {namespace} get {object} -o jsonpath={{{path}}}"))
    }

    pub fn cluster_ip(&self, namespace: &str, service: &str) -> Result<String> {
        self.get(namespace, &format!("service/{service}"), ".spec.clusterIP")
    }

    /// Waits for a pod to exist and be ready, and returns its address.
    pub fn ready_pod(&self, namespace: &str, pod: &str) -> Result<String> {
        for condition in ["create", "condition=Ready"] {
            self.kubectl(&format!(
                "-n {namespace} wait pod/{pod} --for {condition} --timeout {TIMEOUT:?}"
            ))
            .map_err(|error| self.with_state(&error))?;
        }
        self.get(namespace, &format!("pod/{pod}"), ".status.podIP")
    }

    /// Waits until a Deployment in `kube-system` has rolled out, and the old pods have gone.
    pub fn settle(&self, deployment: &str) -> Result<()> {
        self.kubectl(&format!(
            "-n kube-system rollout status deployment/{deployment} --timeout {TIMEOUT:?}"
        ))?;
        wait::within(TIMEOUT, "the old pods to go", || {
            let leaving = self.get(
                "kube-system",
                "pods",
                ".items[?(@.metadata.deletionTimestamp)].metadata.name",
            )?;
            if !leaving.is_empty() {
                self.kubectl(&format!(
                    "-n kube-system wait --for delete pods {leaving} --timeout 20s"
                ))?;
            }
            ensure!(leaving.is_empty(), "{leaving} were still there");
            Ok(())
        })
    }

    /// The values with which the chart makes the DNS Service.
    pub fn own_service_values(&self) -> String {
        let Self { dns_address, upstream, .. } = self;
        format!(
            "takeOver=true,service.name=kube-dns,service.clusterIPs={{{dns_address}}},upstreams={{{upstream}}}"
        )
    }

    /// Installs the chart as the only DNS server of a cluster that has none.
    pub fn install_portolan(&self) -> Result<()> {
        self.helm(&format!(
            "install portolan charts/portolan --set {}",
            self.own_service_values()
        ))?;
        self.settle("portolan").map_err(|error| self.with_state(&error))?;
        self.expect_server("portolan")
    }
}
