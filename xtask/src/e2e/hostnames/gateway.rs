//! `k8s_gateway`. Each test has kinds or names of its own.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::custom::Kind;
use crate::cluster::ControlPlane;
use crate::cluster::objects::{namespace, service, with};
use crate::cluster::relay::Relay;
use crate::e2e::{Tests, inspect};
use crate::process::Signal;
use crate::server::{self, Launch, Server};
use crate::upstream::Upstream;
use crate::{http, process, sandbox, wait};

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const INGRESS: Kind = Kind::new("networking.k8s.io", "v1", "Ingress");
const GATEWAY: Kind = Kind::new(GATEWAY_API, "v1", "Gateway");
const HTTP_ROUTE: Kind = Kind::new(GATEWAY_API, "v1", "HTTPRoute");
const GRPC_ROUTE: Kind = Kind::new(GATEWAY_API, "v1", "GRPCRoute");
const TLS_ROUTE: Kind = Kind::new(GATEWAY_API, "v1alpha2", "TLSRoute");
const DNS_ENDPOINT: Kind = Kind::new("externaldns.k8s.io", "v1alpha1", "DNSEndpoint");

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("a definition is installed, changes its version and is removed", || {
        definitions(plane)
    });
    tests.test("a forbidden resource holds back no other name", || forbidden(plane));
    tests.test("Ingresses and Services, alone in a Corefile", || alone(plane));
    tests.test("a route has names while it is accepted, on a node and under isolate", || {
        routes(plane)
    });
    tests.test("a snapshot has the names, and their owners", || snapshot(plane));
    tests.test("no Ingress loses its name in a reload", || reload(plane));
}

fn launch(plane: &ControlPlane, options: &str, directives: &str) -> Result<Launch> {
    let corefile = format!(". {{\nk8s_gateway corp.test {{\n{options}\n}}\n{directives}\n}}");
    Launch::portolan().corefile(&corefile).in_pod(plane)
}

fn balanced(host: Value) -> Value {
    json!({"status": {"loadBalancer": {"ingress": [host]}}})
}

fn ingress(key: &str, host: &str, address: Value) -> Value {
    with(INGRESS.object(key, json!({"spec": {"rules": [{"host": host}]}})), balanced(address))
}

fn logged(server: &Server, text: &str) -> usize {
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

fn route(kind: Kind, name: &str, is_accepted: bool) -> Value {
    let parent = json!({"name": "edge", "namespace": "blue"});
    let condition =
        json!({"type": "Accepted", "status": if is_accepted { "True" } else { "False" }});
    let fields = json!({
        "spec": {"hostnames": [format!("{name}.corp.test")], "parentRefs": [parent]},
        "status": {"parents": [{"parentRef": parent, "conditions": [condition]}]},
    });
    kind.object(&format!("red/{name}"), fields)
}

fn gateway(plane: &ControlPlane, address: &str) -> Result<()> {
    GATEWAY.define(plane)?;
    GATEWAY.allow(plane)?;
    let status = json!({"status": {"addresses": [{"type": "IPAddress", "value": address}]}});
    let object = GATEWAY.object("blue/edge", status.clone());
    plane.api.patch(&object, &status).or_else(|_| plane.api.create(&object)).map(drop)
}

fn forbidden(plane: &ControlPlane) -> Result<()> {
    INGRESS.allow(plane)?;
    GRPC_ROUTE.define(plane)?;
    gateway(plane, "203.0.113.5")?;
    plane.api.create(&route(GRPC_ROUTE, "rpc", true))?;
    plane.api.create_with_status(&ingress(
        "red/open",
        "open.corp.test",
        json!({"ip": "203.0.113.1"}),
    ))?;
    let ready = sandbox::address();
    let directives = format!("kubernetes cluster.local\nready {ready}");
    let server = launch(plane, "resources Ingress GRPCRoute", &directives)?.start()?;
    wait::until("readiness", || http::get(ready, "/ready")?.text())?;
    server.expect("kubernetes.default.svc.cluster.local A", "A 10.96.0.1")?;
    server.eventually("open.corp.test A", "A 203.0.113.1")?;
    let line = server.process.wait_for_log("add this rule")?;
    ensure!(line.contains("is forbidden") && line.contains(r#"["grpcroutes"]"#), "{line}");
    server.eventually("rpc.corp.test A", "NXDOMAIN")?;

    GRPC_ROUTE.allow(plane)?;
    server.eventually("rpc.corp.test A", "A 203.0.113.5")?;
    ensure!(logged(&server, "cannot follow") == 1, "{}", server.process.log());
    Ok(())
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

fn routes(plane: &ControlPlane) -> Result<()> {
    gateway(plane, "203.0.113.5")?;
    for (kind, name) in [(HTTP_ROUTE, "api"), (TLS_ROUTE, "tls")] {
        kind.define(plane)?;
        kind.allow(plane)?;
        plane.api.create(&route(kind, name, name == "tls"))?;
    }
    plane.api.create(&with(
        route(TLS_ROUTE, "hidden", true),
        json!({"metadata": {"namespace": "blue"}}),
    ))?;
    let kubernetes = "kubernetes cluster.local {\nisolate except red\n}";
    let server = launch(plane, "resources HTTPRoute TLSRoute", kubernetes)?
        .arg("--node-name=here")
        .start()?;
    server.eventually("tls.corp.test A", "A 203.0.113.5")?;
    server.eventually("api.corp.test A", "NXDOMAIN")?;
    server.expect("hidden.corp.test A", "NXDOMAIN")?;
    let mut explain = inspect::command("explain api.corp.test -conf");
    explain.arg(server.volume.path("Corefile")).arg("--kubeconfig").arg(plane.kubeconfig());
    let said = process::output(&mut explain)?;
    ensure!(said.contains("Gateway blue/edge has not accepted it"), "{said}");

    let accepted = route(HTTP_ROUTE, "api", true);
    plane.api.patch(&accepted, &accepted)?;
    server.eventually("api.corp.test A", "A 203.0.113.5")?;
    gateway(plane, "203.0.113.6")?;
    server.eventually("api.corp.test A", "A 203.0.113.6").map(drop)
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
    wait::until("a snapshot", || {
        let mut files = fs::read_dir(&state)?.flatten();
        ensure!(files.any(|file| file.path().extension().is_some_and(|end| end == "snapshot")));
        Ok(())
    })?;
    relay.close();
    server.restart()?;
    server.process.wait_for_log("serving the snapshot")?;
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
