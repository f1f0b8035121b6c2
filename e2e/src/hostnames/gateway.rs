//! `k8s_gateway`. Each test has kinds or names of its own.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{namespace, service, with};
use testbed::cluster::relay::Relay;
use testbed::process::Signal;
use testbed::server::{self, Launch, Server};
use testbed::upstream::Upstream;
use testbed::{http, sandbox, wait};

use super::custom::Kind;
use crate::Tests;

pub const INGRESS: Kind = Kind::new("networking.k8s.io", "v1", "Ingress");
const DNS_ENDPOINT: Kind = Kind::new("externaldns.k8s.io", "v1alpha1", "DNSEndpoint");

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("a definition is installed, changes its version and is removed", || {
        definitions(plane)
    });
    tests.test("Ingresses and Services, alone in a Corefile", || alone(plane));
    tests.test("the upstream has other types, and a load balancer's own name", || beside(plane));
    tests.test("a snapshot has the names, and their owners", || snapshot(plane));
    tests.test("no Ingress loses its name in a reload", || reload(plane));
}

pub fn launch(plane: &ControlPlane, options: &str, directives: &str) -> Result<Launch> {
    let corefile = format!(". {{\nk8s_gateway corp.test {{\n{options}\n}}\n{directives}\n}}");
    Launch::portolan().corefile(&corefile).in_pod(plane)
}

fn balanced(host: Value) -> Value {
    json!({"status": {"loadBalancer": {"ingress": [host]}}})
}

pub fn ingress(key: &str, host: &str, address: Value) -> Value {
    with(INGRESS.object(key, json!({"spec": {"rules": [{"host": host}]}})), balanced(address))
}

pub fn logged(server: &Server, text: &str) -> usize {
    server.process.log().matches(text).count()
}

fn definitions(plane: &ControlPlane) -> Result<()> {
    DNS_ENDPOINT.allow(plane)?;
    let (ready, metrics) = (sandbox::address(), sandbox::address());
    let directives = format!("kubernetes cluster.local\nready {ready}\nprometheus {metrics}");
    let server = launch(plane, "resources DNSEndpoint", &directives)?.start()?;
    let missing = "no CustomResourceDefinition dnsendpoints.externaldns.k8s.io";
    server.process.wait_for_log(missing)?;
    wait::until("readiness", || http::get(ready, "/ready")?.text())?;
    server.eventually("db.corp.test A", "NXDOMAIN")?;
    let watched =
        |name: &str| server::metric(metrics, "portolan_watch_lists_total", &[name]).is_ok();
    ensure!(watched("dnsendpoints") && !watched("ingresses") && !watched("gateways"));

    let records = |address| {
        let endpoint = json!({"dnsName": "db.corp.test", "recordType": "A", "targets": [address]});
        json!({"spec": {"endpoints": [endpoint]}})
    };
    DNS_ENDPOINT.define(plane)?;
    plane.api.create(&DNS_ENDPOINT.object("red/db", records("192.0.2.1")))?;
    server.eventually("db.corp.test A", "A 192.0.2.1")?;
    ensure!(logged(&server, missing) == 1);

    let next = Kind { version: "v1", ..DNS_ENDPOINT };
    let version = |kind: Kind| kind.definition()["spec"]["versions"][0].clone();
    let retired = with(version(DNS_ENDPOINT), json!({"served": false, "storage": false}));
    plane
        .api
        .patch(&next.definition(), &json!({"spec": {"versions": [retired, version(next)]}}))?;
    let object = next.object("red/db", json!({}));
    wait::until("the new version", || plane.api.patch(&object, &records("192.0.2.2")))?;
    server.eventually("db.corp.test A", "A 192.0.2.2")?;
    server.process.wait_for_log("following dnsendpoints again")?;

    let before = logged(&server, missing);
    plane.api.delete(&next.definition())?;
    server.eventually("db.corp.test A", "NXDOMAIN")?;
    wait::until("the removal to be logged", || {
        ensure!(logged(&server, missing) == before + 1);
        Ok(())
    })?;
    server.expect("kubernetes.default.svc.cluster.local A", "A 10.96.0.1").map(drop)
}

fn alone(plane: &ControlPlane) -> Result<()> {
    INGRESS.allow(plane)?;
    let upstream =
        Upstream::start("lb.cloud.test. 60 IN A 198.51.100.1\nwiki.corp.test. 60 IN A 192.0.2.9")?;
    let (host, metrics) = (json!({"hostname": "lb.cloud.test"}), sandbox::address());
    let first =
        plane.api.create_with_status(&ingress("red/shop", "shop.corp.test", host.clone()))?;
    let directives = format!("forward . {}\nprometheus {metrics}", upstream.address);
    let server = launch(plane, "in_cluster\nfallthrough", &directives)?.start()?;
    server.eventually("shop.corp.test A", "CNAME lb.cloud.test., A 198.51.100.1")?;
    server.expect("wiki.corp.test A", "A 192.0.2.9")?;

    let annotations = json!({"coredns.io/hostname": "front.corp.test"});
    let extra = json!({"metadata": {"annotations": annotations}, "spec": {"type": "LoadBalancer"}});
    let controller = with(service("blue/front", &["10.96.7.7"], &["443"]), extra);
    plane.api.create_with_status(&with(controller, balanced(host)))?;
    server.eventually("shop.corp.test A", "A 10.96.7.7")?;
    server.expect("front.corp.test A", "A 10.96.7.7")?;

    // Its namespace sorts first, so only its age can make it lose. Ages are in whole seconds.
    let rival = ingress("blue/shop", "shop.corp.test", json!({"ip": "203.0.113.66"}));
    wait::until("a later second", || {
        let trial =
            INGRESS.object("blue/clock", json!({"spec": {"rules": [{"host": "clock.test"}]}}));
        let created = plane.api.create(&trial)?;
        plane.api.delete(&trial)?;
        ensure!(created["metadata"]["creationTimestamp"] != first["metadata"]["creationTimestamp"]);
        Ok(())
    })?;
    plane.api.create_with_status(&rival)?;
    server.process.wait_for_log("Ingress blue/shop gives shop.corp.test no record: it lost")?;
    server.expect("shop.corp.test A", "A 10.96.7.7")?;
    ensure!(server::metric(metrics, "portolan_gateway_conflicts", &[])? == 1.0);
    plane.api.delete(&first)?;
    server.eventually("shop.corp.test A", "A 203.0.113.66").map(drop)
}

fn beside(plane: &ControlPlane) -> Result<()> {
    INGRESS.allow(plane)?;
    let upstream = Upstream::start(
        "corp.test. 60 IN TXT outside
        corp.test. 60 IN AAAA 2001:db8::1
        lb.apps.corp.test. 60 IN A 198.51.100.2",
    )?;
    for (key, host, address) in [
        ("red/apex", "corp.test", json!({"ip": "203.0.113.3"})),
        ("red/inside", "inside.corp.test", json!({"ip": "203.0.113.3"})),
        ("red/apps", "*.apps.corp.test", json!({"hostname": "lb.apps.corp.test"})),
    ] {
        plane.api.create_with_status(&ingress(key, host, address))?;
    }
    let directives = format!("cache\nforward . {}", upstream.address);
    let server = launch(plane, "resources Ingress\nfallthrough", &directives)?.start()?;
    server.eventually("corp.test A", "A 203.0.113.3")?;
    server.expect("corp.test TXT", "TXT \"outside\"")?;
    server.expect("corp.test AAAA", "NODATA")?;
    server.expect("inside.corp.test TXT", "NODATA")?;
    server.expect("any.apps.corp.test A", "CNAME lb.apps.corp.test., A 198.51.100.2").map(drop)
}

/// Waits for a snapshot, and then restarts the server with its API server cut off.
pub fn restart_from_snapshot(server: &mut Server, relay: &Relay, state: &Path) -> Result<()> {
    wait::until("a snapshot", || {
        let mut files = fs::read_dir(state)?.flatten();
        ensure!(files.any(|file| file.path().extension().is_some_and(|end| end == "snapshot")));
        Ok(())
    })?;
    relay.close();
    server.restart()?;
    server.process.wait_for_log("serving the snapshot").map(drop)
}

fn snapshot(plane: &ControlPlane) -> Result<()> {
    INGRESS.allow(plane)?;
    plane
        .api
        .create(&with(namespace("green"), json!({"metadata": {"labels": {"team": "green"}}})))?;
    for (key, host) in
        [("green/kept", "kept.green.corp.test"), ("red/stray", "stray.green.corp.test")]
    {
        plane.api.create_with_status(&ingress(key, host, json!({"ip": "203.0.113.7"})))?;
    }
    let (relay, state) =
        (Relay::start(sandbox::address(), plane.address)?, sandbox::scratch("state")?);
    let launch = launch(
        plane,
        "owner green.corp.test namespace_labels team=green",
        "kubernetes cluster.local",
    )?;
    let mut server = launch.through(&relay).arg("--state-dir").arg(&state).start()?;
    restart_from_snapshot(&mut server, &relay, &state)?;
    server.eventually("kept.green.corp.test A", "A 203.0.113.7")?;
    server.expect("stray.green.corp.test A", "NXDOMAIN")?;

    plane.api.delete(&INGRESS.object("green/kept", json!({})))?;
    relay.open();
    server.eventually("kept.green.corp.test A", "NXDOMAIN").map(drop)
}

fn reload(plane: &ControlPlane) -> Result<()> {
    INGRESS.allow(plane)?;
    let address = json!({"ip": "203.0.113.8"});
    plane.api.create_with_status(&ingress("red/steady", "steady.corp.test", address))?;
    let server = launch(plane, "", "kubernetes cluster.local")?.start()?;
    server.eventually("steady.corp.test A", "A 203.0.113.8")?;

    // These settings start a new cluster, which lists its Ingresses well after its Services.
    let slow = "kubernetes cluster.local {\napiserver_qps 2\napiserver_burst 1\n}";
    server.volume.publish(&[("Corefile", &format!(". {{\nk8s_gateway corp.test\n{slow}\n}}"))])?;
    server.process.signal(Signal::USR1)?;
    server.process.wait_for_log("Reloading complete")?;
    server.expect("steady.corp.test A", "A 203.0.113.8").map(drop)
}
