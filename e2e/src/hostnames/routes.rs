//! `k8s_gateway` with the Gateway API. Each test has kinds or names of its own.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{namespace, with};
use testbed::cluster::relay::Relay;
use testbed::{http, process, sandbox, wait};

use super::custom::Kind;
use super::gateway::{INGRESS, ingress, launch, logged, restart_from_snapshot};
use crate::{Tests, inspect};

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const GATEWAY: Kind = Kind::new(GATEWAY_API, "v1", "Gateway");
const LISTENER_SET: Kind = Kind::new(GATEWAY_API, "v1", "ListenerSet");
const HTTP_ROUTE: Kind = Kind::new(GATEWAY_API, "v1", "HTTPRoute");
const GRPC_ROUTE: Kind = Kind::new(GATEWAY_API, "v1", "GRPCRoute");
const TLS_ROUTE: Kind = Kind::new(GATEWAY_API, "v1alpha2", "TLSRoute");

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("a forbidden resource holds back no other name", || forbidden(plane));
    tests.test("a route has names while it is accepted, on a node and under isolate", || {
        routes(plane)
    });
    tests.test(
        "a route on a ListenerSet follows its namespace's labels, and is in the snapshot",
        || listener_set(plane),
    );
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

fn listener_set(plane: &ControlPlane) -> Result<()> {
    gateway(plane, "203.0.113.5")?;
    for kind in [LISTENER_SET, HTTP_ROUTE] {
        kind.define(plane)?;
        kind.allow(plane)?;
    }
    let team = |name: &str| json!({"metadata": {"labels": {"team": name}}});
    let own = plane.api.create(&with(namespace("teal"), team("teal")))?;
    let teal =
        json!({"namespaces": {"from": "Selector", "selector": {"matchLabels": {"team": "teal"}}}});
    let conditions = json!([{"type": "Accepted", "status": "True"}]);
    let (shared, set) = (
        json!({"name": "shared", "namespace": "blue"}),
        json!({"kind": "ListenerSet", "name": "own"}),
    );
    let listener =
        json!({"name": "web", "port": 80, "protocol": "HTTP", "hostname": "set.corp.test"});
    plane.api.create_all([
        GATEWAY.object(
            "blue/shared",
            json!({
                "spec": {"allowedListeners": teal},
                "status": {"addresses": [{"value": "203.0.113.9"}]},
            }),
        ),
        LISTENER_SET.object(
            "teal/own",
            json!({
                "spec": {"parentRef": shared, "listeners": [listener]},
                "status": {"conditions": conditions},
            }),
        ),
        HTTP_ROUTE.object(
            "teal/own",
            json!({
                "spec": {"parentRefs": [set]},
                "status": {"parents": [{"parentRef": set, "conditions": conditions}]},
            }),
        ),
    ])?;
    let (relay, state) =
        (Relay::start(sandbox::address(), plane.address)?, sandbox::scratch("listeners")?);
    let launch = launch(plane, "resources HTTPRoute", "")?;
    let mut server = launch.through(&relay).arg("--state-dir").arg(&state).start()?;
    restart_from_snapshot(&mut server, &relay, &state)?;
    server.eventually("set.corp.test A", "A 203.0.113.9")?;

    relay.open();
    for (label, expected) in [("other", "NXDOMAIN"), ("teal", "A 203.0.113.9")] {
        plane.api.patch(&own, &team(label))?;
        server.eventually("set.corp.test A", expected)?;
    }
    Ok(())
}
