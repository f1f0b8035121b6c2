//! The example of docs/reference/records.md, with real controllers and pods behind the records.

use anyhow::{Result, ensure};
use testbed::wait;

use super::Cluster;
use super::cluster::TIMEOUT;
use crate::Tests;

const ZONE: &str = "logging.svc.cluster.local";

pub fn run(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare()?;
    cluster.apply_fixture("walk-through.yaml")?;
    cluster.install_portolan()?;
    let first = cluster.ready_pod("logging", "loki-0")?;

    cluster.test(tests, "each name has its answer", || {
        let pod = cluster.get("logging", "pods -l app=grafana", ".items[0].metadata.name")?;
        let pod_address = cluster.ready_pod("logging", &pod)?;
        let (grafana, loki) =
            (cluster.cluster_ip("logging", "grafana")?, cluster.cluster_ip("logging", "loki")?);
        cluster.expect(&format!(
            "grafana.{ZONE} A                          => A {grafana}
             loki.{ZONE} A                             => A {loki}
             grafana-headless.{ZONE} A                 => A {pod_address}
             loki-headless.{ZONE} A                    => A {first}
             loki-0.loki-headless.{ZONE} A             => A {first}
             {pod}.grafana-headless.{ZONE} A           => NXDOMAIN
             _http-metrics._tcp.loki-headless.{ZONE} A => A {first}"
        ))
    });

    cluster.test(
        tests,
        "myapp.default reaches the NodePort Service from another namespace",
        || {
            cluster.ready_pod("default", "myapp")?;
            let page = wait::within(TIMEOUT, "kube-proxy", || {
                cluster.in_client("timeout 5 wget -qO- http://myapp.default/name")
            })?;
            ensure!(page == "myapp\n", "it said: {page}");
            Ok(())
        },
    );

    cluster.kubectl("-n logging scale statefulset/loki --replicas 2")?;
    let second = cluster.ready_pod("logging", "loki-1")?;
    let with_second = |address: &str| {
        cluster.expect(&format!(
            "loki-headless.{ZONE} A        => A {first}, A {address}
             loki-1.loki-headless.{ZONE} A => A {address}
             -x {address}                  => PTR loki-1.loki-headless.{ZONE}."
        ))
    };
    let without_second = || {
        cluster.expect(&format!(
            "loki-headless.{ZONE} A        => A {first}
             loki-1.loki-headless.{ZONE} A => NXDOMAIN"
        ))
    };
    cluster.test(tests, "scaling up adds a pod's records", || with_second(&second));

    cluster.test(tests, "a failing readiness probe removes them until it passes", || {
        cluster.kubectl("-n logging exec loki-1 -- rm /ready")?;
        without_second()?;
        cluster.kubectl("-n logging exec loki-1 -- touch /ready")?;
        with_second(&second)
    });

    cluster.test(tests, "a deleted pod's name moves to its successor", || {
        cluster.kubectl("-n logging delete pod loki-1")?;
        let successor = cluster.ready_pod("logging", "loki-1")?;
        ensure!(successor != second, "the new pod has the old address, so this shows nothing");
        with_second(&successor)?;
        cluster.expect(&format!("-x {second} => NXDOMAIN"))
    });

    cluster.test(tests, "scaling down removes them", || {
        cluster.kubectl("-n logging scale statefulset/loki --replicas 1")?;
        without_second()
    });
    Ok(())
}
