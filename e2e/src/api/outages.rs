//! The API server dies, hangs, forgets or goes back in time.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::cluster::relay::Relay;
use testbed::cluster::{ControlPlane, objects};
use testbed::server::Launch;
use testbed::{process, sandbox, wait};

use super::Tests;
use super::stage::{Pod, Service, timed};

pub fn run(tests: &mut Tests, plane: &mut ControlPlane) {
    tests.test("killed, with changes meanwhile", || killed(plane));
    tests.test("a connection that carries nothing", || silent(plane));
    tests.test("frozen", || {
        let outcome = frozen(plane);
        plane.apiserver.thaw().and(outcome)
    });
    tests.test("the API server's cache is cut off from etcd", || {
        let outcome = without_etcd(plane);
        plane.etcd.thaw().and(outcome)
    });
    tests.test("an expired version", || expired(plane));
    tests.test("etcd restored to an earlier state", || restored(plane));
}

fn killed(plane: &mut ControlPlane) -> Result<()> {
    let (kept, deleted) = (Service::create(plane, "kept")?, Service::create(plane, "deleted")?);
    plane.api.create(&objects::headless("db", &[]))?;
    let slice = |name, address| objects::slice(name, "db", &[], &[objects::endpoint(address)]);
    plane.api.create_all([slice("db-1", "10.244.0.1"), slice("db-2", "10.244.0.2")])?;
    let pod = Pod::start(plane)?;
    pod.gains(&deleted)?;
    pod.server.eventually("db.default.svc.cluster.local A", "A 10.244.0.1, A 10.244.0.2")?;

    plane.apiserver.kill()?;
    pod.relay.close();
    let carries_on = wait::throughout(Duration::from_secs(3), "the answer", || {
        pod.has(&kept).and(pod.ensure_ready())
    });
    plane.restart_apiserver().and(carries_on)?;
    plane.api.delete(&deleted.object)?;
    plane.api.delete(&slice("db-2", "10.244.0.2"))?;
    let added = Service::create(plane, "added")?;
    pod.has(&deleted)?;

    pod.relay.open();
    timed("caught up", || {
        pod.gains(&added)?;
        pod.loses(&deleted)?;
        pod.server.eventually("db.default.svc.cluster.local A", "A 10.244.0.1").map(drop)
    })?;
    pod.has(&kept)?;
    pod.server.process.wait_for_log("following services again")?;
    Ok(())
}

fn silent(plane: &ControlPlane) -> Result<()> {
    let (pod, bystander) = (Pod::start(plane)?, Pod::start(plane)?);
    pod.gains(&Service::create(plane, "before-silence")?)?;
    pod.relay.silence();
    let added = Service::create(plane, "in-silence")?;
    timed("current again", || pod.gains(&added))?;
    ensure!(pod.times_logged("stopped answering") > 0, "it did not say why it reconnected");
    // In all this time the other has made only its first lists and watches, on one connection.
    let requests = "coredns_kubernetes_rest_client_requests_total";
    bystander.wait_for_metric(requests, "", |count| count == 6.0)?;
    ensure!(bystander.relay.connections() == 1, "its watches do not share a connection");
    ensure!(bystander.times_logged("cannot follow") == 0, "a healthy watch was given up");
    Ok(())
}

/// The API server's cache goes on serving lists and watches while etcd does not answer.
fn without_etcd(plane: &ControlPlane) -> Result<()> {
    let kept = Service::create(plane, "cached")?;
    let running = Pod::start(plane)?;
    running.gains(&kept)?;
    let relay = Relay::start(sandbox::address(), plane.address)?;
    relay.close();
    let starting = Pod::launch(plane, relay, "startup_timeout 1s", |launch| launch)?;
    starting.server.process.wait_for_log("cannot follow services")?;

    plane.etcd.freeze()?;
    let frozen = Instant::now();
    starting.relay.open();
    running.relay.close();
    running.relay.open();
    starting.wait_ready()?;
    starting.has(&kept)?;
    // Its watch is open again, and that must not pass for being current.
    running.server.process.wait_for_log("services, and will keep trying: the watch is open")?;
    running.wait_for_age(|age| age > frozen.elapsed().as_secs_f64())?;
    ensure!(running.times_logged("following services again") == 0);

    plane.etcd.thaw()?;
    running.server.process.wait_for_log("following services again")?;
    running.wait_for_age(|age| age + 10.0 < frozen.elapsed().as_secs_f64())?;
    starting.gains(&Service::create(plane, "with-etcd")?)
}

fn frozen(plane: &ControlPlane) -> Result<()> {
    let kept = Service::create(plane, "before-frost")?;
    let pod = Pod::start(plane)?;
    pod.gains(&kept)?;
    plane.apiserver.freeze()?;
    pod.server.process.wait_for_log("cannot follow services")?;
    pod.wait_for_age(|age| age > 15.0)?;
    pod.has(&kept).and(pod.ensure_ready())?;

    plane.apiserver.thaw()?;
    let added = Service::create(plane, "after-frost")?;
    timed("caught up", || pod.gains(&added))?;
    pod.wait_for_age(|age| age < 15.0)
}

/// A restarted API server remembers no changes, and a paused Portolan does not see it restart.
fn expired(plane: &mut ControlPlane) -> Result<()> {
    let deleted = Service::create(plane, "expired")?;
    let pod = Pod::start(plane)?;
    pod.gains(&deleted)?;
    pod.gains(&Service::create(plane, "watched")?)?;
    pod.server.process.freeze()?;
    pod.relay.close();
    plane.api.delete(&deleted.object)?;
    plane.restart_apiserver()?;
    pod.relay.open();
    pod.server.process.thaw()?;
    pod.loses(&deleted)?;
    pod.gains(&Service::create(plane, "after-expiry")?)
}

/// One replica comes back while etcd's revision is below the one that it knows, and another only
/// when new writes have taken the revision past it.
fn restored(plane: &mut ControlPlane) -> Result<()> {
    let revived = Service::create(plane, "revived")?;
    let backup = sandbox::scratch("backup")?.join("etcd");
    let copy = |from, to| process::output(Command::new("cp").arg("-a").arg(from).arg(to));
    plane.etcd.freeze()?;
    let copied = copy(&plane.data_dir, &backup);
    plane.etcd.thaw().and(copied)?;

    let server = Launch::portolan().arg("--kubeconfig").arg(plane.kubeconfig()).start()?;
    plane
        .api
        .create_all((0..100).map(|number| objects::headless(&format!("lost-{number}"), &[])))?;
    plane.api.delete(&revived.object)?;
    let lost = Service::create(plane, "lost")?;
    server.eventually(&lost.question, &lost.answer)?;
    server.expect(&revived.question, "NXDOMAIN")?;
    let late = Pod::start(plane)?;
    late.gains(&lost)?;
    late.server.process.freeze()?;

    plane.apiserver.kill()?;
    plane.etcd.kill()?;
    fs::remove_dir_all(&plane.data_dir)?;
    copy(&backup, &plane.data_dir)?;
    plane.etcd.restart()?;
    plane.restart_apiserver()?;
    timed("caught up", || server.eventually(&lost.question, "NXDOMAIN").map(drop))?;
    server.expect(&revived.question, &revived.answer)?;
    let added = Service::create(plane, "after-restore")?;
    server.eventually(&added.question, &added.answer)?;

    plane.api.create_all((0..200).map(|number| objects::pod(&format!("write-{number}"), &[])))?;
    late.server.process.thaw()?;
    late.loses(&lost).and(late.gains(&revived)).and(late.gains(&added))
}
