//! A server that watches one node's pods, beside a central replica with the same Corefile.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{self, with};
use testbed::cluster::relay::Relay;
use testbed::server::Launch;
use testbed::{sandbox, wait};

use super::Tests;
use super::stage::{Pod, Service};

const RED: &str = "10.244.21.1";
const BLUE: &str = "10.244.21.2";
const FAR_RED: &str = "10.244.22.1";
/// The central replica is asked here, so this is the address that it sees a node's server at.
const NODE_SERVER: &str = "10.244.30.1";
const ISOLATED: &str = "pods verified\nisolate";

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("on a node: with no --central, all pods are watched", || alone(plane));
    tests.test("on a node: pods' names are as on a central replica", || same_answers(plane));
    tests.test("on a node: another node's pod gets its own names", || foreign(plane));
    tests.test("on a node: without the API server, the replicas answer", || cut_off(plane));
    tests.test("on a node: with the replicas cut off too, it answers alone", || all_cut(plane));
    tests.test("on a node: until it has loaded, the replicas answer", || loading(plane));
    tests.test("on a node: the central replica is away", || central_away(plane));
    tests.test("on a node: its snapshot is not used centrally", || snapshots(plane));
}

fn put_pod(plane: &ControlPlane, name: &str, node: &str, addresses: &[&str]) -> Result<Value> {
    let pod = with(objects::pod(name, addresses), json!({"spec": {"nodeName": node}}));
    plane.api.apply(&pod)?;
    plane.api.set_status(&pod)
}

/// Each tenant has a pod on the node `here`, and one on the node `there`.
fn tenants(plane: &ControlPlane) -> Result<()> {
    for (namespace, here, there) in [("red", RED, FAR_RED), ("blue", BLUE, "10.244.22.2")] {
        plane.api.apply(&objects::namespace(namespace))?;
        put_pod(plane, &format!("{namespace}/near"), "here", &[here])?;
        let ipv6 = format!("fd00::{}", &there[there.len() - 1..]);
        put_pod(plane, &format!("{namespace}/far"), "there", &[there, &ipv6])?;
        sandbox::own_address(here.parse()?)?;
    }
    sandbox::own_address(FAR_RED.parse()?)?;
    sandbox::own_address(NODE_SERVER.parse()?)?;
    plane.api.apply(&objects::headless("kube-system/nodes", &[]))?;
    let endpoints = [objects::endpoint(NODE_SERVER)];
    plane.api.apply(&objects::slice("kube-system/nodes", "nodes", &[], &endpoints))?;
    put_pod(plane, "default/shared", "there", &["10.244.22.3"]).map(drop)
}

fn on_node(launch: Launch, central: &Pod) -> Launch {
    let central = format!("--central={NODE_SERVER}:{}", central.server.address.port());
    launch.args(["--node-name=here", &central])
}

/// A central replica, and a server on the node `here`.
fn pair(plane: &ControlPlane, options: &str) -> Result<(Pod, Pod)> {
    tenants(plane)?;
    let central = Pod::start_with(plane, options, |it| it.arg("--node-servers=kube-system/nodes"))?;
    if options.contains("pods verified") {
        central.server.eventually(&question("10-244-22-3.default", "A", RED), "A 10.244.22.3")?;
    }
    let node = Pod::start_with(plane, options, |launch| on_node(launch, &central))?;
    node.server.process.wait_for_log("The central replicas accept")?;
    node.wait_for_trouble(None)?;
    Ok((central, node))
}

fn question(name: &str, qtype: &str, from: &str) -> String {
    format!("{name}.pod.cluster.local {qtype} -b {from}")
}

fn alone(plane: &ControlPlane) -> Result<()> {
    tenants(plane)?;
    let alone = Pod::start_with(plane, ISOLATED, |launch| launch.args(["--node-name", "here"]))?;
    alone.server.process.wait_for_log("add --central")?;
    alone.server.expect(&question("10-244-22-1.red", "A", RED), "A 10.244.22.1").map(drop)
}

fn same_answers(plane: &ControlPlane) -> Result<()> {
    for (options, other_tenant) in [(ISOLATED, "NXDOMAIN"), ("pods verified", "A 10.244.22.2")] {
        let (central, node) = pair(plane, options)?;
        for (name, qtype, from, expected) in [
            ("10-244-21-1.red", "A", RED, "A 10.244.21.1"),
            ("10-244-22-1.RED", "A", RED, "A 10.244.22.1"),
            ("10-244-22-1.red", "AAAA", RED, "NODATA"),
            ("fd00--1.red", "AAAA", RED, "AAAA fd00::1"),
            ("fd00--1.red", "A", RED, "NODATA"),
            ("10-244-22-2.red", "A", RED, "NXDOMAIN"),
            ("10-244-22-2.blue", "A", BLUE, "A 10.244.22.2"),
            ("10-244-22-2.blue", "A", RED, other_tenant),
            ("10-244-22-3.default", "A", BLUE, "A 10.244.22.3"),
            ("10-244-22-1.absent", "A", RED, "NXDOMAIN"),
            ("x.red", "A", RED, "NXDOMAIN"),
        ] {
            let question = question(name, qtype, from);
            let [ours, theirs] = [&node, &central].map(|at| at.server.expect(&question, expected));
            let [ours, theirs] = [ours?, theirs?].map(|it| (it.flags, it.answer, it.authority));
            ensure!(ours == theirs, "{question}: {ours:?}, but centrally {theirs:?}");
        }

        let late = question("10-244-22-9.red", "A", RED);
        node.server.expect(&late, "NXDOMAIN")?;
        let pod = put_pod(plane, "red/late", "there", &["10.244.22.9"])?;
        central.server.eventually(&late, "A 10.244.22.9")?;
        node.server.expect(&late, "A 10.244.22.9")?;
        plane.api.set_status(&with(pod, json!({"status": {"phase": "Succeeded"}})))?;
        central.server.eventually(&late, "NXDOMAIN")?;
        node.server.expect(&late, "NXDOMAIN")?;
        plane.api.request("DELETE", "/api/v1/namespaces/red/pods/late", None)?.text()?;
    }
    Ok(())
}

fn relayed(node: &Pod, reason: &str, holds: impl Fn(f64) -> bool) -> Result<()> {
    node.wait_for_metric("portolan_relayed_queries_total", &format!("reason=\"{reason}\""), holds)
}

fn from(service: &Service, client: &str) -> String {
    format!("{} -b {client}", service.question)
}

fn foreign(plane: &ControlPlane) -> Result<()> {
    tenants(plane)?;
    let [red, blue] = ["red/own", "blue/own"].map(|name| Service::create(plane, name));
    let (red, blue) = (red?, blue?);
    // To the node, which lacks that pod, a trusted address would look like no pod's.
    for options in ["isolate", "isolate {\ntrust 10.244.22.0/24\n}"] {
        let (_central, node) = pair(plane, options)?;
        node.server.expect(&from(&red, RED), &red.answer)?;
        node.server.expect(&from(&blue, RED), "NXDOMAIN")?;
        relayed(&node, "client", |count| count == 0.0)?;
        node.server.expect(&from(&red, FAR_RED), &red.answer)?;
        node.server.expect(&from(&blue, FAR_RED), "NXDOMAIN")?;
        relayed(&node, "client", |count| count == 2.0)?;
    }
    Ok(())
}

fn cut_off(plane: &ControlPlane) -> Result<()> {
    const REUSED: &str = "10.244.21.7";
    tenants(plane)?;
    sandbox::own_address(REUSED.parse()?)?;
    let old = put_pod(plane, "blue/old", "here", &[REUSED])?;
    let blue = Service::create(plane, "blue/secret")?;
    let (central, node) = pair(plane, "isolate")?;
    node.server.expect(&from(&blue, REUSED), &blue.answer)?;

    node.relay.close();
    plane.api.set_status(&with(old, json!({"status": {"phase": "Succeeded"}})))?;
    put_pod(plane, "red/new", "here", &[REUSED])?;
    let red = Service::create(plane, "red/recent")?;
    central.server.eventually(&from(&red, REUSED), &red.answer)?;
    node.server.eventually(&from(&red, REUSED), &red.answer)?;
    node.server.expect(&from(&blue, REUSED), "NXDOMAIN")?;
    relayed(&node, "stale", |count| count > 0.0)?;
    node.wait_for_trouble(Some("so it relays its queries"))?;

    node.relay.open();
    node.wait_for_trouble(None)?;
    drop(central);
    node.server.expect(&from(&red, REUSED), &red.answer).map(drop)
}

fn all_cut(plane: &ControlPlane) -> Result<()> {
    let (central, node) = pair(plane, "")?;
    central.relay.close();
    let newest = Service::create(plane, "default/newest")?;
    node.gains(&newest)?;
    node.relay.close();
    wait::until("the replica to decline", || {
        node.has(&newest)?;
        let said = node.top()?;
        ensure!(said.contains("cut off too"), "it said {said}");
        Ok(())
    })?;
    relayed(&node, "stale", |count| count == 0.0)
}

fn loading(plane: &ControlPlane) -> Result<()> {
    let service = Service::create(plane, "default/early")?;
    let (central, _) = pair(plane, "")?;
    let relay = Relay::start(sandbox::address(), plane.address)?;
    relay.close();
    let node = Pod::launch(plane, relay, "startup_timeout 0s", |it| on_node(it, &central))?;
    node.has(&service)?;
    relayed(&node, "loading", |count| count > 0.0)
}

fn central_away(plane: &ControlPlane) -> Result<()> {
    let (central, node) = pair(plane, ISOLATED)?;
    drop(central);
    node.server.expect(&question("10-244-22-1.red", "A", RED), "SERVFAIL")?;
    node.server.expect(&question("10-244-21-1.red", "A", RED), "A 10.244.21.1")?;
    // An error would tell that the namespace exists.
    node.server.expect(&question("10-244-22-2.blue", "A", RED), "NXDOMAIN").map(drop)
}

fn snapshots(plane: &ControlPlane) -> Result<()> {
    let (central, _) = pair(plane, "pods verified")?;
    let dir = sandbox::scratch("state")?;
    let keeping = |launch: Launch| launch.arg("--state-dir").arg(&dir);
    let node = Pod::start_with(plane, "pods verified", |it| on_node(keeping(it), &central))?;
    wait::until("a snapshot", || {
        let mut files = std::fs::read_dir(&dir)?.flatten().map(|file| file.path());
        files.find(|path| path.extension().is_some_and(|it| it == "snapshot")).context("none")
    })?;
    drop(node.server);
    node.relay.close();
    let restarted = Pod::launch(plane, node.relay, "pods verified", keeping)?;
    restarted.server.process.wait_for_log("written with other settings")?;
    restarted.server.expect(&question("10-244-22-1.red", "A", RED), "SERVFAIL").map(drop)
}
