//! The image swap of docs/guide/migrating.md, under lookups that must all succeed.

use anyhow::{Result, ensure};
use testbed::image;

use super::client::{Lookups, Ports};
use super::{Cluster, kubeadm, top};
use crate::Tests;

/// The patch of docs/guide/operating.md.
const QUICKER_PROBE: &str = r#"{"spec":{"template":{"spec":{"containers":[{"name":"coredns","readinessProbe":{"periodSeconds":1,"timeoutSeconds":4}}]}}}}"#;

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    let (kubeadms_config, old_config) = kubeadm::install_coredns(&cluster)?;
    let lookups = Lookups::start(&cluster, Ports::Fresh)?;

    let swap_image = || {
        cluster.kubectl(&format!(
            "-n kube-system set image deployment/coredns coredns={}",
            image::NAME
        ))?;
        cluster.settle("coredns")?;
        cluster.expect_server("portolan")
    };

    cluster.test(tests, "only the image changes, and no lookup fails", || {
        swap_image()?;
        lookups.ensure_none_failed()
    });

    cluster.test(tests, "top finds the swapped pods, and runs inside them", || {
        top::check(&cluster, "coredns", "k8s-app=kube-dns")
    });

    cluster.test(tests, "an edited ConfigMap is reloaded in place, and no lookup fails", || {
        let containers = || cluster.get("kube-system", "pods -l k8s-app=kube-dns", "..containerID");
        let before = containers()?;
        let hosts =
            "hosts {\n           192.0.2.7 edited.example\n           fallthrough\n        }";
        cluster.apply(
            &kubeadms_config.replace("loadbalance", &format!("loadbalance\n        {hosts}")),
        )?;
        // Touching a pod has the kubelet refresh its volumes now, not within the next minute or two.
        cluster.kubectl("-n kube-system annotate pods -l k8s-app=kube-dns edited=true")?;
        for pod in cluster
            .get("kube-system", "pods -l k8s-app=kube-dns", ".items[*].status.podIP")?
            .split(' ')
        {
            cluster.expect(&format!("@{pod} edited.example A => A 192.0.2.7"))?;
        }
        ensure!(containers()? == before, "a container was restarted");
        lookups.ensure_none_failed()
    });

    cluster.test(tests, "it rolls back, and no lookup fails", || {
        cluster.apply(&old_config)?;
        cluster.kubectl("-n kube-system rollout undo deployment/coredns")?;
        cluster.settle("coredns")?;
        cluster.expect_server("coredns")?;
        lookups.ensure_none_failed()
    });

    cluster.test(tests, "with a quicker probe, no lookup from a reused port fails", || {
        let lameduck = "lameduck 5s";
        ensure!(old_config.contains(lameduck), "kubeadm's Corefile has changed");
        cluster.apply(&old_config.replace(lameduck, "lameduck 10s"))?;
        cluster.kubectl(&format!("-n kube-system patch deployment coredns -p {QUICKER_PROBE}"))?;
        cluster.settle("coredns")?;
        let tied = Lookups::start(&cluster, Ports::Same)?;
        swap_image()?;
        tied.ensure_none_failed()
    });
    Ok(())
}
