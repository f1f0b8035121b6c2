//! What `uses --cluster` takes from the API server: pods, references to Services, and tunnels.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{self, with};
use testbed::process::output;
use testbed::{sandbox, tools, wait};

use super::Tests;
use super::fleet::Fleet;

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("uses names an address's pod only if it had started", || addresses(plane));
    tests.test("uses --unused says what refers to each Service", || unused(plane));
    tests.test("uses reads 500 servers, and says which it could not", || many(plane));
}

fn uses(fleet: &Fleet<'_>, words: &str) -> Result<Value> {
    Ok(serde_json::from_str(&output(&mut fleet.command(&format!("uses -o json {words}")))?)?)
}

/// Each row's client and first pod, with its count.
fn rows(report: &Value) -> String {
    let row = |row: &Value| {
        let (client, pod, total) =
            (&row["workload"], &row["pods"][0]["name"], &row["lookups"]["total"]);
        format!("{} {} {pod} {total}", client["kind"], client["name"]).replace('"', "")
    };
    Vec::from_iter(report["uses"].as_array().into_iter().flatten().map(row)).join(", ")
}

/// These servers watch no pods.
fn addresses(plane: &ControlPlane) -> Result<()> {
    let fleet = Fleet::start(plane, "unwatched", "")?;
    plane.api.create(&objects::namespace("named"))?;
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d8f",
        "uid": "1", "controller": true});
    let owned = json!({"labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]});
    for (name, address, extra, asks) in [
        ("named/web-5d8f-a", "10.244.6.1", json!({"metadata": owned}), 4),
        ("default/other", "10.244.6.2", json!({}), 3),
        ("named/later", "10.244.6.3", json!({"status": {"startTime": "2999-01-01T00:00:00Z"}}), 2),
        ("named/agent", "10.244.6.4", json!({"spec": {"hostNetwork": true}}), 1),
    ] {
        sandbox::own_address(address.parse()?)?;
        plane.api.create_with_status(&with(objects::pod(name, &[address]), extra))?;
        (0..asks).try_for_each(|turn| fleet.ask(turn % 2, address, "A"))?;
    }
    let web = "Deployment web web-5d8f-a 4";
    let all =
        format!("{web}, Pod other other 3, Address 10.244.6.3 null 2, Address 10.244.6.4 null 1");
    // The API server's cache, which the command reads, may lag.
    wait::until("the pods to be listed", || {
        let found = rows(&uses(&fleet, "www.example")?);
        ensure!(found == all, "{found}");
        Ok(())
    })?;
    for words in ["-n named", "--workload deploy/web", "10.244.6.1"] {
        let found = rows(&uses(&fleet, words)?);
        ensure!(found == web, "{words}: {found}");
    }

    let selector = json!({"matchLabels": {"app": "web"}});
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": objects::pod("a/b", &[])["spec"]});
    plane.api.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"namespace": "named", "name": "web"},
        "spec": {"selector": selector, "template": template}}))?;
    let policy = output(&mut fleet.command("uses -n named --workload web -o policy"))?;
    ensure!(policy.contains(&format!(r#""podSelector":{selector}"#)), "{policy}");
    Ok(())
}

fn unused(plane: &ControlPlane) -> Result<()> {
    plane.api.create(&objects::namespace("idle"))?;
    let service = |name: &str| objects::service(&format!("idle/{name}"), &[], &["http:80"]);
    let backend = json!({"service": {"name": "front", "port": {"number": 80}}});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": backend});
    let hook = json!({"name": "a.b.example", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "idle", "name": "hook"}}});
    plane.api.create_all(["busy", "front", "hook", "old", "target"].map(service))?;
    plane.api.create_all([
        with(service("open"), json!({"spec": {"type": "NodePort"}})),
        objects::external_name("default/to-idle", "target.idle.svc.cluster.local"),
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
            "metadata": {"namespace": "idle", "name": "site"},
            "spec": {"rules": [{"http": {"paths": [path]}}]}}),
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "guard"},
            "kind": "ValidatingWebhookConfiguration", "webhooks": [hook]}),
    ])?;
    let kubeconfig = plane.kubeconfig();
    let kubernetes =
        format!("kubernetes cluster.local {{\nkubeconfig {}\n}}", kubeconfig.display());
    let fleet = Fleet::start(plane, "idle", &kubernetes)?;
    fleet.replicas[1].eventually("busy.idle.svc.cluster.local TXT", "NODATA")?;
    let unused = &uses(&fleet, "--unused -n idle")?["unused"];
    let row =
        |name, reasons: &[&str]| json!({"namespace": "idle", "name": name, "reasons": reasons});
    let expected = json!([
        row("front", &["backend of Ingress site"]),
        row("hook", &["serves the webhook guard"]),
        row("old", &[]),
        row("open", &["reached from outside, as a NodePort"]),
        row("target", &["target of the ExternalName default/to-idle"]),
    ]);
    ensure!(*unused == expected, "{unused:#}");

    fleet.replicas[1].dig("to-idle.default.svc.cluster.local A")?;
    let through = &uses(&fleet, "service/idle/target")?["uses"];
    ensure!(through[0]["name"] == "to-idle.default.svc.cluster.local", "{through:#}");
    let unused = uses(&fleet, "--unused -n idle")?["unused"].to_string();
    ensure!(unused.contains("old") && !unused.contains("target"), "{unused}");
    Ok(())
}

/// Each of ten servers stands behind fifty pods, and has a hundred pairs.
fn many(plane: &ControlPlane) -> Result<()> {
    let mut fleet = Fleet::start(plane, "many", "")?;
    (2..10).try_for_each(|_| fleet.add_replica())?;
    for replica in &fleet.replicas {
        let mut dig: Command = tools::DIG.command();
        dig.args([format!("@{}", replica.address.ip()), format!("-p{}", replica.address.port())]);
        output(dig.args((0..100).map(|number| format!("host-{number}.example"))))?;
    }
    let pods = Vec::from_iter((11..=500).map(|number| fleet.pod(number, fleet.ports[number % 10])));
    plane.api.create_all(pods.clone())?;
    pods.iter().try_for_each(|pod| plane.api.set_status(pod).map(drop))?;
    let (report, took) = wait::until("all pods to be listed", || {
        let (start, report) = (Instant::now(), uses(&fleet, ".example")?);
        ensure!(report["servers"][499].is_object(), "some are missing");
        Ok((report, start.elapsed()))
    })?;
    println!("    500 servers were read in {took:.1?}");
    let totals =
        report["uses"].as_array().context("no uses")?.iter().map(|row| &row["lookups"]["total"]);
    ensure!(totals.eq(&vec![json!(500); 100]), "{}", rows(&report));
    let others =
        "/api/v1/namespaces/kube-system/pods?gracePeriodSeconds=0&labelSelector=fleet%3Dmany";
    let others = format!("{others}&fieldSelector=metadata.name!%3Dmany-1,metadata.name!%3Dmany-2");
    plane.api.request("DELETE", &others, None)?.text()?;

    fleet.replicas[0].process.kill()?;
    let said = output(&mut fleet.command("uses host-7.example")).err().context("it succeeded")?;
    for part in ["host-7.example", "Incomplete: cannot use kube-system/many-1:"] {
        ensure!(said.to_string().contains(part), "it said {said}");
    }
    Ok(())
}
