//! The change of image in docs/guide/migrating.md, under lookups that must all succeed.

use anyhow::{Result, ensure};
use testbed::image;

use super::client::{Lookups, Ports};
use super::migration::Migration;
use super::{Cluster, kubeadm, top};
use crate::Tests;

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    let (kubeadms_config, old_config) = kubeadm::install_coredns(&cluster)?;
    let lookups = Lookups::start(&cluster, Ports::Fresh)?;
    let tied = Lookups::start(&cluster, Ports::Same)?;
    let migration = Migration::new(&cluster)?;
    let none_failed = || lookups.ensure_none_failed().and(tied.ensure_none_failed());

    cluster.test(tests, "the guide's commands change the image, and no lookup fails", || {
        migration.follow(&[
            "2. Check your Corefile",
            "3. Run a trial",
            "4. Compare",
            "5. Swap",
            "Change the image",
        ])?;
        migration.ensure_release_gone()?;
        cluster.expect_server("portolan")?;
        none_failed()
    });

    cluster.test(tests, "the guide's commands roll it back, and no lookup fails", || {
        migration.follow(&["Roll the image back"])?;
        cluster.settle("coredns")?;
        cluster.expect_server("coredns")?;
        none_failed()
    });

    // With kubeadm's probe, any rollout may fail a client that reuses its port.
    cluster.test(tests, "only the image changes, and no lookup from a new port fails", || {
        cluster.apply(&old_config)?;
        cluster.kubectl(&format!(
            "-n kube-system set image deployment/coredns coredns={}",
            image::NAME
        ))?;
        cluster.settle("coredns")?;
        cluster.expect_server("portolan")?;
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
    Ok(())
}
