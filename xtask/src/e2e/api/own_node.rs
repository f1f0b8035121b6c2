//! A server that watches one node's pods, beside a central replica with the same Corefile.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Tests;
use super::stage::Pod;
use crate::cluster::ControlPlane;
use crate::cluster::objects::{self, with};
use crate::server::Launch;
use crate::{sandbox, wait};

const RED: &str = "10.244.21.1";
const BLUE: &str = "10.244.21.2";
const ISOLATED: &str = "pods verified\nisolate";

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("on a node: with no --central, all pods are watched", || alone(plane));
    tests.test("on a node: pods' names are as on a central replica", || same_answers(plane));
    tests.test("on a node: only a node may use a namespace's UID", || uid(plane));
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
    for (namespace, here, there) in [("red", RED, "10.244.22.1"), ("blue", BLUE, "10.244.22.2")] {
        plane.api.apply(&objects::namespace(namespace))?;
        put_pod(plane, &format!("{namespace}/near"), "here", &[here])?;
        let ipv6 = format!("fd00::{}", &there[there.len() - 1..]);
        put_pod(plane, &format!("{namespace}/far"), "there", &[there, &ipv6])?;
        sandbox::own_address(here.parse()?)?;
    }
    put_pod(plane, "default/shared", "there", &["10.244.22.3"]).map(drop)
}

fn on_node(launch: Launch, central: &Pod) -> Launch {
    launch.args(["--node-name", "here", "--central", &central.server.address.to_string()])
}

/// A central replica, and a server on the node `here`.
fn pair(plane: &ControlPlane, options: &str) -> Result<(Pod, Pod)> {
    tenants(plane)?;
    let central = Pod::start_with(plane, options, |launch| launch)?;
    central.server.eventually(&question("10-244-22-3.default", "A", RED), "A 10.244.22.3")?;
    let node = Pod::start_with(plane, options, |launch| on_node(launch, &central))?;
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

fn uid(plane: &ControlPlane) -> Result<()> {
    let (central, node) = pair(plane, ISOLATED)?;
    let uid = |name: &str| {
        let namespace = plane.api.get(&format!("/api/v1/namespaces/{name}"))?;
        namespace["metadata"]["uid"].as_str().map(str::to_owned).context("it has no UID")
    };
    let [right, wrong] = [uid("blue")?, uid("red")?].map(|uid| format!("10-244-22-2.{uid}.blue"));
    central.server.expect(&question(&right, "A", "127.0.0.1"), "A 10.244.22.2")?;
    central.server.expect(&question(&wrong, "A", "127.0.0.1"), "NXDOMAIN")?;
    central.server.expect(&question(&right, "A", RED), "NXDOMAIN")?;
    node.server.expect(&question(&right, "A", RED), "NXDOMAIN").map(drop)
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
