//! Questions from inside a pod, through the `resolv.conf` that the kubelet wrote.

use std::cell::Cell;
use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::dig::Response;
use testbed::process::output;
use testbed::{tools, wait};

use super::cluster::TIMEOUT;
use super::nodes::Node;
use super::{Cluster, images};

/// A pod that every suite has. On two nodes, it is on the first.
pub const CLIENT: &str = "e2e/client";

impl Cluster {
    /// Runs a shell script in the pod `e2e/client`.
    pub fn in_client(&self, script: &str) -> Result<String> {
        self.in_pod(CLIENT, script)
    }

    /// `pod` is `NAMESPACE/NAME`.
    pub fn in_pod(&self, pod: &str, script: &str) -> Result<String> {
        let (namespace, name) = pod.split_once('/').context("the pod has no namespace")?;
        let mut kubectl = self.command(tools::KUBECTL);
        output(kubectl.args(["-n", namespace, "exec", name, "--", "sh", "-c", script]))
    }

    /// Starts an idle pod, `NAMESPACE/NAME`, and returns its address.
    pub fn start_client(&self, pod: &str, node: Node) -> Result<String> {
        self.start_pod(pod, node, &["sleep", "inf"], json!({}))
    }

    /// The same for one that runs `command`, with more fields in its `spec`.
    pub fn start_pod(
        &self,
        pod: &str,
        node: Node,
        command: &[&str],
        mut spec: Value,
    ) -> Result<String> {
        let (namespace, name) = pod.split_once('/').context("the pod has no namespace")?;
        spec["nodeName"] = json!(node.name);
        spec["terminationGracePeriodSeconds"] = json!(1);
        spec["containers"] =
            json!([{"name": "client", "image": images::TOOLS, "command": command}]);
        let metadata = json!({"namespace": namespace, "name": name});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        // A pod needs its namespace's service account, which a controller makes.
        wait::until("a pod to be admitted", || self.apply(&pod.to_string()))?;
        self.ready_pod(namespace, name)
    }

    /// Waits until all of `table` holds at once for `e2e/client`.
    pub fn expect(&self, table: &str) -> Result<()> {
        // The limit allows for a ConfigMap's way to a pod, and then the `reload` interval.
        wait::within(Duration::from_secs(180), "the right answers", || self.ask(CLIENT, table))
    }

    /// Has a pod ask each question of `table` once over UDP and once over TCP. Each line is `dig`'s
    /// arguments, `=>`, and what [`Response::expect`] takes.
    pub fn ask(&self, pod: &str, table: &str) -> Result<()> {
        let mut script = String::new();
        let mut expectations = Vec::new();
        for row in table.trim().lines() {
            let (question, expected) = row.split_once("=>").context("a row has no =>")?;
            for transport in ["+notcp", "+tcp"] {
                let dig = format!("dig {transport} {}", question.trim());
                writeln!(script, "{dig} +tries=1; echo =====")?;
                expectations.push((dig, expected));
            }
        }
        let printed = self.in_pod(pod, &script)?;
        let mut replies = printed.split("=====");
        expectations.iter().try_for_each(|(dig, expected)| {
            let reply = Response::parse(replies.next().unwrap_or_default());
            reply.and_then(|reply| reply.expect(expected)).with_context(|| format!("{pod}: {dig}"))
        })
    }

    /// Waits until `portolan` or `coredns` answers the pods, going by a known difference.
    pub fn expect_server(&self, server: &str) -> Result<()> {
        let answer = if server == "portolan" { "NODATA" } else { "NXDOMAIN" };
        self.expect(&format!(
            "dns-version.cluster.local A => {answer}\nwww.outside.example A => A 192.0.2.80"
        ))
    }
}

/// Which source ports [`Lookups`] uses. Conntrack ties a port to one server pod, and kube-proxy
/// undoes that only when the pod is no longer ready. The kernel's random choice would meet such a
/// tie in some runs and not in others.
pub enum Ports {
    /// A new one for each round. kubeadm's pods exit before their probe fails, so they can serve
    /// no other client without loss.
    Fresh,
    /// Always the same, which is the worst case of a busy client.
    Same,
    /// As `Same`, and the resolver neither tries again nor searches on, so each lost query shows.
    SameWithoutRetry,
}

/// A pod that keeps resolving a Service and an outside name with glibc's default settings.
pub struct Lookups<'a> {
    cluster: &'a Cluster,
    pod: &'static str,
    expected: String,
    checked: Cell<usize>,
}

impl<'a> Lookups<'a> {
    pub fn start(cluster: &'a Cluster, ports: Ports) -> Result<Self> {
        let (pod, port) = match ports {
            Ports::Fresh => ("fresh-ports", "$((10000 + round))"),
            Ports::Same => ("same-port", "10000"),
            Ports::SameWithoutRetry => ("no-retry", "10000"),
        };
        let (options, service, outside) = match ports {
            Ports::SameWithoutRetry => ("attempts:1", ".svc.cluster.local.", "."),
            Ports::Fresh | Ports::Same => ("", "", ""),
        };
        let script = format!(
            "export RES_OPTIONS={options}; for round in $(seq 10000); do \
             echo {port} {port} >/proc/sys/net/ipv4/ip_local_port_range; \
             echo $(resolve-glibc kubernetes.default{service}) $(resolve-glibc www.outside.example{outside}); \
             sleep 0.1; done"
        );
        let mut run = cluster.command(tools::KUBECTL);
        run.args(["-n", "e2e", "run", pod, "--restart=Never", "--image", images::TOOLS]);
        run.arg(r#"--overrides={"spec": {"terminationGracePeriodSeconds": 1}}"#);
        output(run.args(["--privileged", "--", "sh", "-c", &script]))?;
        cluster.ready_pod("e2e", pod)?;
        let expected = format!("{} 192.0.2.80", cluster.cluster_ip("default", "kubernetes")?);
        let lookups = Self { cluster, pod, expected, checked: Cell::new(0) };
        lookups.ensure_none_failed()?;
        Ok(lookups)
    }

    /// Checks every round since the last call, and some that start after this one.
    pub fn ensure_none_failed(&self) -> Result<()> {
        self.ensure_at_most_failed(0)
    }

    pub fn ensure_at_most_failed(&self, most: usize) -> Result<()> {
        let log = || self.cluster.kubectl(&format!("-n e2e logs {}", self.pod));
        let so_far = log()?.lines().count();
        let log = wait::within(TIMEOUT, "more lookups", || {
            Some(log()?).filter(|log| log.lines().count() > so_far + 5).context("they have stopped")
        })?;
        let rounds: Vec<_> = log.lines().skip(self.checked.replace(log.lines().count())).collect();
        let failed: Vec<_> = rounds.iter().filter(|round| **round != self.expected).collect();
        ensure!(
            failed.len() <= most,
            "{} of {} rounds failed, the first with: {}",
            failed.len(),
            rounds.len(),
            failed[0]
        );
        Ok(())
    }
}
