//! Who is asking, as one address passes from pod to pod.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{self, with};
use testbed::sandbox;

use super::Tests;
use super::stage::Pod;

const ADDRESS: &str = "10.244.31.7";

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("identity: an address passes from pod to pod", || handover(plane));
}

fn handover(plane: &ControlPlane) -> Result<()> {
    let api = &plane.api;
    for namespace in ["teal", "plum"] {
        api.apply(&objects::namespace(namespace))?;
    }
    let pod = |name, addresses: &[&str], extra| {
        with(with(objects::pod(name, addresses), json!({"spec": {"nodeName": "shared"}})), extra)
    };
    api.create_with_status(&pod("default/resident", &["10.244.31.2"], json!({})))?;
    sandbox::own_address(ADDRESS.parse()?)?;
    let server = Pod::start_with(plane, "pods insecure\nisolate", |launch| launch)?.server;
    let question = |namespace| format!("10-0-0-1.{namespace}.pod.cluster.local A -b {ADDRESS}");
    let becomes = |own, other| -> Result<()> {
        server.eventually(&question(own), "A 10.0.0.1")?;
        server.expect(&question(other), "NXDOMAIN").map(drop)
    };

    let old = pod("teal/old", &[ADDRESS], containers(json!({"running": {}})));
    api.create_with_status(&old)?;
    api.request("DELETE", "/api/v1/namespaces/teal/pods/old?gracePeriodSeconds=3600", None)?
        .text()?;
    becomes("teal", "plum")?;
    let new = pod("plum/new", &[ADDRESS], json!({}));
    api.create_with_status(&new)?;
    becomes("plum", "teal")?;
    api.delete(&new)?;
    becomes("teal", "plum")?;

    // The old pod's object stays, and the next pod's status has no address while its hook runs.
    let hook = json!({"postStart": {"exec": {"command": ["wait"]}}});
    let spec = json!({"containers": [{"name": "main", "image": "none", "lifecycle": hook}]});
    let hooked = pod("plum/hooked", &[], json!({"spec": spec, "status": {"phase": "Pending"}}));
    api.create(&hooked)?;
    api.set_status(&with(
        old,
        containers(json!({"running": null, "terminated": {"exitCode": 0}})),
    ))?;
    becomes("plum", "teal")?;

    // After a reboot, the kubelet leaves an address in the status of a pod that has no sandbox.
    let lost = json!([{"type": "PodReadyToStartContainers", "status": "False"}]);
    let stale = json!({"spec": {"nodeName": "other"}, "status": {"conditions": lost}});
    api.create_with_status(&pod("teal/stale", &[ADDRESS], stale))?;
    api.delete(&hooked)?;
    server.eventually(&question("plum"), "NXDOMAIN")?;
    server.expect(&question("teal"), "NXDOMAIN").map(drop)
}

fn containers(state: Value) -> Value {
    let status = json!({"name": "main", "image": "none", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    json!({"status": {"containerStatuses": [status]}})
}
