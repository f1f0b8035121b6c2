//! Upgrades of the chart that fail, and the rollback from them.
//!
//! Each revision has a TTL of its own, which shows whose Corefile a pod has.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use testbed::{sandbox, wait};

use super::Cluster;
use super::cluster::TIMEOUT;
use crate::Tests;

const UPGRADE: &str = "upgrade portolan charts/portolan --wait";
const PODS: &str = "pods -l app.kubernetes.io/name=portolan";

/// Starts from revision 1 with two replicas and the default TTL, and ends with the same values.
pub fn run(tests: &mut Tests, cluster: &Cluster) {
    cluster.test(tests, "after failed upgrades, new pods have the last good Corefile", || {
        cluster.helm(&format!("{UPGRADE} --reset-then-reuse-values --set ttl=7"))?;
        await_replicas(cluster, 7)?;

        let typo = sandbox::logs()?.join("typo.Corefile");
        fs::write(&typo, ".:53 {\n    kubernets cluster.local\n}\n")?;
        for values in [
            format!("--reset-then-reuse-values --set-file corefile={}", typo.display()),
            // This one would also take away the right to list pods, which the old ones need.
            "--reset-then-reuse-values --set ttl=9,pods=disabled,extraArgs={--no-such-flag}"
                .to_owned(),
        ] {
            let before =
                cluster.get("kube-system", "deployment/portolan", ".metadata.generation")?;
            let outcome = cluster.helm(&format!("{UPGRADE} --no-hooks --timeout 3s {values}"));
            let after =
                cluster.get("kube-system", "deployment/portolan", ".metadata.generation")?;
            ensure!(
                outcome.is_err() && before != after,
                "it must fail in its rollout: {outcome:?}"
            );
        }
        // Until the second rollout has begun, it would take unready pods from the good ReplicaSet.
        wait::within(TIMEOUT, "a pod of the last upgrade", || {
            let arguments =
                cluster.get("kube-system", PODS, ".items[*].spec.containers[0].args")?;
            ensure!(arguments.contains("--no-such-flag"));
            Ok(())
        })?;

        cluster.kubectl(&format!("-n kube-system delete {PODS} --wait=false"))?;
        await_replicas(cluster, 7)
    });

    cluster.test(tests, "a rollback brings back that revision's Corefile", || {
        cluster.helm("rollback portolan 1 --wait")?;
        await_replicas(cluster, 5)
    });
}

/// Waits until two pods are ready and not stopping, and both answer with this TTL.
fn await_replicas(cluster: &Cluster, ttl: u32) -> Result<()> {
    wait::within(TIMEOUT, "two ready replicas", || {
        let slices = "endpointslices -l kubernetes.io/service-name=portolan";
        let ready = ".items[*].endpoints[?(@.conditions.ready==true)].targetRef.name";
        let pods = cluster.get("kube-system", slices, ready)?;
        let pods: BTreeSet<_> = pods.split_whitespace().collect();
        ensure!(pods.len() == 2, "these are ready: {pods:?}");
        for pod in pods {
            let pod = format!("pod/{pod}");
            ensure!(cluster.get("kube-system", &pod, ".metadata.deletionTimestamp")?.is_empty());
            let address = cluster.get("kube-system", &pod, ".status.podIP")?;
            let answer = cluster.in_client(&format!(
                "dig @{address} kubernetes.default.svc.cluster.local +noall +answer"
            ))?;
            ensure!(answer.split_whitespace().nth(1) == Some(&ttl.to_string()), "{pod}: {answer}");
        }
        Ok(())
    })
}
