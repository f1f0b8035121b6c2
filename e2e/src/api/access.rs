//! Credentials and permissions that change under a running server.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::relay::Relay;
use testbed::cluster::{Api, Certificates, ControlPlane, DNS_ACCOUNT, SERVICE_ACCOUNT_DIR};
use testbed::{sandbox, wait};

use super::Tests;
use super::stage::{Pod, Service, timed};

pub fn run(tests: &mut Tests, plane: &mut ControlPlane) {
    tests.test("a denial is logged once, with the rule that cures it", || denied(plane));
    tests.test("a rotated token", || rotated_token(plane));
    tests.test("a rotated CA", || rotated_authority(plane));
}

fn denied(plane: &ControlPlane) -> Result<()> {
    let service = Service::create(plane, "denied")?;
    let role = plane.dns_role()?;
    let core = &role["rules"][0];
    plane.api.patch(&role, &json!({"rules": [core]}))?;
    let account = plane.dns_api()?;
    wait::until("the role to change", || {
        ensure!(
            account.request("GET", "/apis/discovery.k8s.io/v1/endpointslices", None)?.status == 403
        );
        Ok(())
    })?;

    let relay = Relay::start(sandbox::address(), plane.address)?;
    let pod = Pod::launch(plane, relay, "startup_timeout 1s", |launch| launch)?;
    let line = pod.server.process.wait_for_log("add this rule")?;
    wait::throughout(Duration::from_secs(4), "the wait", || {
        ensure!(!pod.is_ready()?, "it is ready without EndpointSlices");
        pod.server.expect("absent.default.svc.cluster.local A", "SERVFAIL").map(drop)
    })?;
    ensure!(pod.times_logged("forbidden") == 1, "the denial was not logged exactly once");
    pod.wait_for_trouble(Some("denies the watch of endpointslices"))?;

    // The rule is YAML with bare keys, and the API here takes JSON.
    let rule = line[line.rfind('{').context("no rule")?..].to_owned();
    let quoted = ["apiGroups", "resources", "verbs"]
        .iter()
        .fold(rule, |rule, key| rule.replace(key, &format!("{key:?}")));
    plane.api.patch(&role, &json!({"rules": [core, serde_json::from_str::<Value>(&quoted)?]}))?;
    pod.wait_ready()?;
    pod.wait_for_trouble(None)?;
    pod.has(&service)
}

fn rotated_token(plane: &ControlPlane) -> Result<()> {
    let pod = Pod::start(plane)?;
    let token = fs::read_to_string(Path::new(SERVICE_ACCOUNT_DIR).join("token"))?;
    let old = Api::new(plane.address, &fs::read_to_string(plane.file("ca.crt"))?, &token)?;
    let metadata = json!({"name": DNS_ACCOUNT, "namespace": "kube-system"});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
    // A token dies with the account that it was issued for.
    plane.api.delete(&account)?;
    plane.api.create(&account)?;
    // The API server remembers a good token for a while, and an open watch outlives its token.
    wait::until("the old token to be refused", || {
        ensure!(old.request("GET", "/api/v1/namespaces", None)?.status == 401);
        Ok(())
    })?;
    pod.relay.close();
    pod.relay.open();
    pod.server.process.wait_for_log("status 401")?;
    let added = Service::create(plane, "new-token")?;
    plane.mount_service_account()?;
    timed("caught up", || pod.gains(&added))
}

fn rotated_authority(plane: &mut ControlPlane) -> Result<()> {
    let pod = Pod::start(plane)?;
    let new = Certificates::generate()?;
    for (name, text) in
        [("ca.crt", &new.authority), ("tls.crt", &new.server), ("tls.key", &new.server_key)]
    {
        sandbox::write(plane.file(name), text)?;
    }
    let admin: Value = serde_json::from_slice(&fs::read(plane.admin_kubeconfig())?)?;
    let token = admin["users"][0]["user"]["token"].as_str().context("no token")?;
    plane.api = Api::new(plane.address, &new.authority, token)?;
    // Stopped, it does not grow its pauses while the API server starts.
    pod.server.process.freeze()?;
    plane.restart_apiserver()?;
    pod.server.process.thaw()?;

    let added = Service::create(plane, "new-authority")?;
    pod.server.process.wait_for_log("invalid peer certificate")?;
    pod.server.expect(&added.question, "NXDOMAIN")?;
    plane.mount_service_account()?;
    timed("caught up", || pod.gains(&added))
}
