//! The chart's DaemonSet of docs/guide/node.md on two nodes, while it comes, goes and fails.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use testbed::process::Signal;

use super::nodes::{Container, SECOND};
use super::servers::{FAR_CLIENT, ServerPod};
use super::steady::{self, Steady};
use super::uses::Shop;
use super::{Cluster, policies};
use crate::Tests;

/// How long a frozen server may go on getting queries.
const LONGEST_FREEZE: Duration = Duration::from_secs(5);

/// Behind a DNS Service that is not the chart's.
pub fn with_kubeadm_service(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare_two_nodes(true)?;
    cluster
        .helm(&format!("install portolan charts/portolan --set {}", cluster.takeover_values()))?;
    cluster.settle("portolan")?;
    cluster.expect_server("portolan")?;
    run(tests, &cluster, Some(Shop::start(&cluster)?))
}

pub fn with_own_service(tests: &mut Tests) -> Result<()> {
    let cluster = Cluster::prepare_two_nodes(false)?;
    cluster.install_portolan()?;
    run(tests, &cluster, None)
}

fn run<'a>(tests: &mut Tests, cluster: &'a Cluster, mut shop: Option<Shop<'a>>) -> Result<()> {
    cluster.await_answers_by(FAR_CLIENT, &cluster.central_replicas()?)?;
    let clients = &Steady::on_both_nodes(cluster)?;

    let mut uses = |tests: &mut Tests, name, step: fn(&mut Shop<'a>) -> Result<()>| {
        shop.iter_mut().for_each(|shop| cluster.test(tests, name, || step(shop)));
    };
    uses(tests, "uses answers each question from the central replicas", Shop::look_up);
    uses(tests, "ui shows those uses", Shop::browse);

    let turned_on = cluster.upgrade("node.enabled=true");
    cluster.test(
        tests,
        "turning it on loses no lookup, and queries then stay on their node",
        || {
            turned_on?;
            cluster.await_local_answers()?;
            steady::ensure_none_lost(clients)
        },
    );

    policies::run(tests, cluster);

    cluster.test(tests, "kill -9 loses only the lookups in flight", || {
        end_server(&cluster.node_server(SECOND)?, clients, Container::kill)?;
        cluster.await_local_answers()
    });

    cluster.test(tests, "SIGSTOP of a node's server loses 5 s at most", || {
        freeze(&cluster.node_server(SECOND)?, clients)?;
        cluster.await_local_answers().and(steady::ensure_none_lost(clients))
    });

    cluster.test(tests, "SIGSTOP of a central replica loses 5 s at most", || {
        let replicas = cluster.central_replicas()?;
        // The node's server relays to one of them, so each takes its turn.
        replicas.iter().try_for_each(|replica| freeze(replica, clients))?;
        cluster.await_local_answers().and(steady::ensure_none_lost(clients))
    });

    uses(tests, "uses adds what a node's server has answered", Shop::look_up);
    uses(tests, "ui shows the uses of nodes too", Shop::browse);

    cluster.test(tests, "a rollout of the DaemonSet and the Deployment loses no lookup", || {
        cluster.kubectl(
            "-n kube-system rollout restart daemonset/portolan-node deployment/portolan",
        )?;
        cluster.settle_release()?;
        cluster.await_local_answers().and(steady::ensure_none_lost(clients))
    });

    uses(tests, "uses has lost nothing in the rollout", |shop| shop.check());

    cluster.test(tests, "an OOM kill loses only the lookups in flight", || {
        let server = cluster.node_server(SECOND)?;
        end_server(&server, clients, Container::run_out_of_memory)?;
        let reason = server.status("lastState.terminated.reason")?;
        ensure!(reason == "OOMKilled", "it ended with {reason}");
        cluster.await_local_answers()
    });

    cluster.test(tests, "turning it off loses no lookup, and gives the Service back", || {
        cluster.upgrade("node.enabled=false")?;
        cluster.await_answers_by(FAR_CLIENT, &cluster.central_replicas()?)?;
        steady::ensure_none_lost(clients)?;
        let field = cluster.get("kube-system", "service/kube-dns", ".spec.trafficDistribution")?;
        ensure!(field.is_empty(), "the Service still has {field}");
        Ok(())
    });
    Ok(())
}

/// Ends a node's server. Only a lookup that began while it lived may fail.
pub fn end_server(
    server: &ServerPod<'_>,
    clients: &[Steady<'_>],
    how: fn(&Container) -> Result<SystemTime>,
) -> Result<()> {
    let (from, until) = server.restart(|container| Ok((just_now(), how(container)?)))?;
    server.await_ready()?;
    steady::ensure_lost_only(clients, from, until)
}

/// Stops a server for a while. Only the lookups of the first 5 s may fail.
fn freeze(server: &ServerPod<'_>, clients: &[Steady<'_>]) -> Result<()> {
    let container = server.container()?;
    let (from, stopped) = (just_now(), SystemTime::now());
    container.signal(Signal::STOP)?;
    // A lookup that is sent to it late must have time to fail, in glibc's 5 s.
    std::thread::sleep(LONGEST_FREEZE + Duration::from_secs(6));
    container.signal(Signal::CONT)?;
    server.await_ready()?;
    steady::ensure_lost_only(clients, from, stopped + LONGEST_FREEZE)
        .with_context(|| format!("{} was stopped at {stopped:?}", server.name))
}

/// The earliest start of a lookup that may still be in flight, on a busy machine.
fn just_now() -> SystemTime {
    SystemTime::now() - Duration::from_millis(200)
}
