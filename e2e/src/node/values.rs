//! A release that has taken over with kubeadm's Corefile: values beside it, and broken upgrades.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::process::output;
use testbed::{sandbox, server, wait};

use super::Cluster;
use super::client::{Lookups, Ports};
use super::cluster::TIMEOUT;
use crate::Tests;
use crate::recipes::KUBEADM;

const UPGRADE: &str = "upgrade portolan charts/portolan --reset-then-reuse-values";
const PODS: &str = "pods -l app.kubernetes.io/name=portolan";
const HOSTS: &str = "    hosts {\n       192.0.2.7 nas.example\n       fallthrough\n    }\n";

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = &Cluster::prepare()?;
    cluster.create_dns_service()?;
    let upstream = &cluster.upstream;
    let corefile = (KUBEADM.replace("10.0.0.53", &format!("{upstream}:5300")))
        .replace("    loop\n", &format!("{HOSTS}    loop\n"));
    let (good, broken) = (sandbox::logs()?.join("good"), sandbox::logs()?.join("broken"));
    fs::write(&good, &corefile)?;
    fs::write(&broken, corefile.replace("       fallthrough\n", ""))?;
    cluster.helm(&format!(
        "install portolan charts/portolan --wait --set-file corefile={} \
         --set takeOver=true,upstreams={{{upstream}}}",
        good.display()
    ))?;
    cluster.expect_server("portolan")?;
    let lookups = Lookups::start(cluster, Ports::Same)?;

    cluster.test(tests, "values add to the Corefile, while a node is not ready", || {
        let taints = json!([{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]);
        let metadata = json!({"name": "lost", "labels": {"kubernetes.io/os": "linux"}});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}});
        cluster.apply(&node.to_string())?;
        let outcome = cluster
            .helm(&format!("{UPGRADE} --set node.enabled=true,autopath=true"))
            .and_then(|_| cluster.await_rollout("deployment/portolan"))
            .and_then(|()| await_all_but_one(cluster));
        cluster.kubectl("delete node lost")?;
        outcome?;
        cluster.expect(
            "wiki.corp.example A => A 192.0.2.99
             nas.example A       => A 192.0.2.7",
        )?;
        let api = "kubernetes.default.svc.cluster.local.";
        wait::within(TIMEOUT, "autopath's alias", || {
            let found = cluster.in_client("dig +short kubernetes.default.e2e.svc.cluster.local")?;
            ensure!(found.starts_with(api), "{found}");
            Ok(())
        })?;
        lookups.ensure_none_failed()
    });

    cluster.test(
        tests,
        "the commands see the merged Corefile, outside the pods and in them",
        || {
            let portolan = |words: &str| {
                let mut command = Command::new(server::portolan_binary());
                output(command.args(words.split(' ')).arg("--kubeconfig").arg(&cluster.kubeconfig))
            };
            let printed = portolan("check --cluster --strict --print")?;
            for line in ["autopath @kubernetes  # autopath", "lameduck 10s", "corp.example:53 {"] {
                ensure!(printed.contains(line), "{printed}");
            }
            let in_pod =
                "-n kube-system exec deployment/portolan -- portolan check --cluster --print";
            ensure!(cluster.kubectl(in_pod)?.trim() == printed.trim());
            let shown = portolan("explain www.outside.example")?;
            ensure!(shown.contains(upstream), "{shown}");
            Ok(())
        },
    );

    let to_broken = format!("{UPGRADE} --set-file corefile={}", broken.display());
    cluster.test(
        tests,
        "Helm refuses a broken Corefile or a conflict, and changes nothing",
        || {
            let generations = || {
                cluster.get(
                    "kube-system",
                    "deployments,daemonsets",
                    ".items[*].metadata.generation",
                )
            };
            let before = generations()?;
            // The API server refuses a pod that lacks the container which this annotation names.
            let conflict = format!(
                "{UPGRADE} --set stubDomains.corp\\.example={{{upstream}}},podLabels.team=dns,\
                 podAnnotations.container\\.apparmor\\.security\\.beta\\.kubernetes\\.io/portolan=unconfined"
            );
            for (words, reason, place) in [
                (&to_broken, "can never answer", "/etc/coredns/Corefile:20"),
                (&conflict, "conflicts with the value `stubDomains`", "/etc/coredns/Corefile:31"),
            ] {
                let error = cluster.helm(words).err().context("it was accepted")?.to_string();
                ensure!(error.contains(reason) && error.contains(place), "{error}");
            }
            ensure!(generations()? == before);
            let labelled = cluster.kubectl("-n kube-system get pods -l team=dns -o name")?;
            ensure!(labelled.starts_with("pod/portolan-check-"), "the Job lacks podLabels");
            Ok(())
        },
    );

    cluster.test(tests, "with no hook, no new pod is ready, and the old ones serve on", || {
        cluster.helm(&format!("{to_broken} --no-hooks"))?;
        wait::within(TIMEOUT, "a replica and a node's server to refuse it", || {
            let path = ".items[*].status.containerStatuses[0].lastState.terminated.message";
            let messages = cluster.get("kube-system", PODS, path)?;
            ensure!(messages.matches("can never answer").count() == 2, "{messages}");
            Ok(())
        })?;
        ensure!(cluster.get("kube-system", "deployment/portolan", ".status.readyReplicas")? == "2");
        lookups.ensure_none_failed()
    });
    Ok(())
}

/// Waits until the DaemonSet is as `helm --wait` would never accept it: with one pod short.
fn await_all_but_one(cluster: &Cluster) -> Result<()> {
    wait::within(TIMEOUT, "the server on each node that is ready", || {
        let count = |field: &str| -> Result<u32> {
            Ok(cluster.get("kube-system", "daemonset/portolan-node", field)?.parse()?)
        };
        let ready = count(".status.numberReady")?;
        ensure!(ready > 0 && count(".status.desiredNumberScheduled")? == ready + 1);
        Ok(())
    })
}
