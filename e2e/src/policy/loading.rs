//! A server that has not loaded its policies must enforce no less than one that has.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::cluster::objects::with;
use testbed::cluster::relay::Relay;
use testbed::cluster::{ControlPlane, DNS_ACCOUNT};
use testbed::upstream::Upstream;
use testbed::{http, sandbox, wait};

use super::{PAY, SHOP, ZONE, ensure_unasked, from, launch, payments, policy, schema};

/// Lets the DNS account list and watch policies.
pub fn permit(plane: &ControlPlane) -> Result<()> {
    let (group, name) = ("rbac.authorization.k8s.io", "clusterdnspolicies");
    let head = |kind| json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name}});
    let rule = json!({"apiGroups": ["portolan.internal"], "resources": [name], "verbs": ["list", "watch"]});
    plane.api.apply(&with(head("ClusterRole"), json!({"rules": [rule]})))?;
    let binding = json!({
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": DNS_ACCOUNT, "namespace": "kube-system"}],
    });
    plane.api.apply(&with(head("ClusterRoleBinding"), binding))?;
    let (account, path) = (plane.dns_api()?, format!("/apis/portolan.internal/v1alpha1/{name}"));
    wait::until("the role", || account.get(&path).map(drop))
}

/// It must run before the definition is installed.
pub fn first(plane: &ControlPlane) -> Result<()> {
    let (upstream, ready) = (Upstream::start(ZONE)?, sandbox::address());
    let early = launch(plane, &upstream, "")?.start()?;
    early.eventually(&from(PAY, "other.example"), "A 192.0.2.2")?;
    early.process.wait_for_log("clusterdnspolicies.portolan.internal")?;

    schema::install(plane)?;
    plane.api.create(&payments())?;
    let upstream = Upstream::start(ZONE)?;
    let refused = launch(plane, &upstream, &format!("ready {ready}"))?.start()?;
    refused.process.wait_for_log("cannot follow clusterdnspolicies")?;
    refused.expect(&from(PAY, "other.example"), "SERVFAIL")?;
    ensure!(http::get(ready, "/ready")?.status == 503, "it is ready without its policies");

    permit(plane)?;
    for server in [&early, &refused] {
        server.eventually(&from(PAY, "other.example"), "NXDOMAIN")?;
    }
    ensure!(http::get(ready, "/ready")?.status == 200);
    ensure_unasked(&upstream, "other")
}

pub fn from_snapshot(plane: &ControlPlane) -> Result<()> {
    let (upstream, state) = (Upstream::start(ZONE)?, sandbox::scratch("state")?);
    let mut all = policy("all", "", json!([{"action": "Deny", "domainNames": ["*.evil.example"]}]));
    all["spec"]["subject"] = json!({"namespaces": {}});
    plane.api.create(&all)?;
    let relay = Relay::start(sandbox::address(), plane.address)?;
    let launch = launch(plane, &upstream, "")?.through(&relay);
    let mut server = launch.arg("--state-dir").arg(&state).start()?;
    wait::until("a snapshot", || {
        let mut files = fs::read_dir(&state)?.flatten().map(|file| file.path());
        ensure!(files.any(|path| path.extension().is_some_and(|it| it == "snapshot")));
        Ok(())
    })?;
    relay.close();
    server.restart()?;
    server.process.wait_for_log("serving the snapshot")?;
    server.expect(&from(PAY, "api.bank.example"), "CNAME edge.cdn.example., A 192.0.2.1")?;
    // An address among the pods' that the snapshot lacks may be a new pod's, in any namespace.
    server.expect(&from("127.28.0.99", "other.example"), "SERVFAIL")?;
    server.expect(&from(PAY, "other.example"), "NXDOMAIN")?;
    server.expect(&from(SHOP, "other.evil.example.own.example"), "NXDOMAIN")?;
    ensure_unasked(&upstream, "other")?;
    for client in [SHOP, "127.0.0.1"] {
        server.expect(&from(client, "other.example"), "A 192.0.2.2")?;
    }
    Ok(())
}
