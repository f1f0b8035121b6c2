//! The options of the `kubernetes` directive that decide what is watched, and how.

use std::net::{Ipv6Addr, SocketAddr};

use anyhow::Result;
use serde_json::json;
use testbed::cluster::objects::{self, with};
use testbed::cluster::relay::Relay;
use testbed::cluster::{Certificates, ControlPlane};
use testbed::sandbox;

use super::Tests;
use super::stage::{Pod, Service, allow_client_certificates};

pub fn run(tests: &mut Tests, plane: &ControlPlane, client: &Certificates) {
    tests.test("the service host may be a name or IPv6", || service_hosts(plane));
    tests.test("endpoint, tls and kubeconfig", || other_connections(plane, client));
    tests.test("labels", || labels(plane));
    tests.test("namespace_labels", || namespace_labels(plane));
    tests.test("pods verified", || verified_pods(plane));
    tests.test("zonal", || zonal(plane));
    tests.test("noendpoints, endpoint_pod_names and the programming time", || endpoints(plane));
}

fn service_hosts(plane: &ControlPlane) -> Result<()> {
    let service = Service::create(plane, "hosts")?;
    Pod::start_with(plane, "", |launch| launch.env("KUBERNETES_SERVICE_HOST", "localhost"))?
        .gains(&service)?;
    let relay =
        Relay::start(SocketAddr::from((Ipv6Addr::LOCALHOST, sandbox::port())), plane.address)?;
    Pod::launch(plane, relay, "", |launch| launch)?.gains(&service)
}

fn other_connections(plane: &ControlPlane, client: &Certificates) -> Result<()> {
    allow_client_certificates(plane)?;
    let service = Service::create(plane, "connections")?;
    let by_certificate = format!(
        "endpoint https://{}\n tls client.crt client.key {}",
        plane.address,
        plane.file("ca.crt").display()
    );
    for options in [by_certificate, format!("kubeconfig {} test", plane.kubeconfig().display())] {
        let pod = Pod::start_with(plane, &options, |launch| {
            launch
                .file("client.crt", &client.server)
                .file("client.key", &client.server_key)
                .env("KUBERNETES_SERVICE_HOST", "")
        })?;
        pod.gains(&service)?;
    }
    Ok(())
}

fn labels(plane: &ControlPlane) -> Result<()> {
    let (chosen, other) = (Service::create(plane, "chosen")?, Service::create(plane, "other")?);
    let label = |service: &Service, tier| {
        plane.api.patch(&service.object, &json!({"metadata": {"labels": {"tier": tier}}}))
    };
    label(&chosen, "front")?;
    let pod = Pod::start_with(plane, "labels tier in (front, edge), !canary", |launch| launch)?;
    pod.gains(&chosen)?;
    pod.server.expect(&other.question, "NXDOMAIN")?;
    label(&other, "edge")?;
    label(&chosen, "back")?;
    pod.gains(&other).and(pod.loses(&chosen))
}

fn namespace_labels(plane: &ControlPlane) -> Result<()> {
    let namespace = plane.api.create(&objects::namespace("team"))?;
    let service = Service::create(plane, "team/web")?;
    let pod = Pod::start_with(plane, "namespace_labels dns=on", |launch| launch)?;
    pod.server.expect(&service.question, "NXDOMAIN")?;
    plane.api.patch(&namespace, &json!({"metadata": {"labels": {"dns": "on"}}}))?;
    pod.gains(&service)?;
    pod.server.expect("kubernetes.default.svc.cluster.local A", "NXDOMAIN")?;
    plane.api.patch(&namespace, &json!({"metadata": {"labels": {"dns": null}}}))?;
    pod.loses(&service)
}

fn verified_pods(plane: &ControlPlane) -> Result<()> {
    let listed = objects::pod("listed", &["10.244.7.1", "fd00:10:244::71"]);
    let starting =
        with(objects::pod("starting", &["10.244.7.2"]), json!({"status": {"phase": "Pending"}}));
    plane.api.create_with_status(&listed)?;
    let server = Pod::start_with(plane, "pods verified", |launch| launch)?.server;
    server.eventually("10-244-7-1.default.pod.cluster.local A", "A 10.244.7.1")?;
    server.expect("fd00-10-244--71.default.pod.cluster.local AAAA", "AAAA fd00:10:244::71")?;
    server.expect("10-244-7-1.kube-system.pod.cluster.local A", "NXDOMAIN")?;
    server.expect("10-244-7-2.default.pod.cluster.local A", "NXDOMAIN")?;

    plane.api.create_with_status(&starting)?;
    server.eventually("10-244-7-2.default.pod.cluster.local A", "A 10.244.7.2")?;
    plane.api.set_status(&with(listed, json!({"status": {"phase": "Succeeded"}})))?;
    server.eventually("10-244-7-1.default.pod.cluster.local A", "NXDOMAIN")?;
    plane.api.delete(&starting)?;
    server.eventually("10-244-7-2.default.pod.cluster.local A", "NXDOMAIN").map(drop)
}

fn zonal(plane: &ControlPlane) -> Result<()> {
    let pod = Pod::start_with(plane, "zonal", |launch| launch)?;
    let server = &pod.server;
    let in_zone = |address, zone| with(objects::endpoint(address), json!({"zone": zone}));
    let endpoints = [in_zone("10.244.9.1", "eu-1a"), in_zone("10.244.9.2", "eu-1b")];
    let first = objects::slice("spread-1", "spread", &[], &endpoints[..1]);
    plane.api.create(&objects::headless("spread", &[]))?;
    plane.api.create(&first)?;
    plane.api.create(&objects::slice("spread-2", "spread", &[], &endpoints[1..]))?;
    let question = |start| format!("{start}._zone.spread.default.svc.cluster.local A");
    server.eventually(&question("eu-1b.pin"), "A 10.244.9.2")?;
    server.expect(&question("eu-1a.prefer"), "A 10.244.9.1")?;
    plane.api.delete(&first)?;
    server.eventually(&question("eu-1a.pin"), "NODATA")?;
    server.expect(&question("eu-1a.prefer"), "A 10.244.9.2").map(drop)
}

fn endpoints(plane: &ControlPlane) -> Result<()> {
    let named = Pod::start_with(plane, "endpoint_pod_names", |launch| launch)?;
    plane.api.create(&objects::headless("queue", &[]))?;
    let later = Service::create(plane, "after-queue")?;
    named.gains(&later)?;
    let endpoint = with(
        objects::endpoint("10.244.8.1"),
        json!({"targetRef": {"kind": "Pod", "name": "worker-x7k2p"}}),
    );
    let annotations = json!({"endpoints.kubernetes.io/last-change-trigger-time": "2020-01-01T00:00:00.123456789Z"});
    let slice = objects::slice("queue-1", "queue", &[], &[endpoint]);
    plane.api.create(&with(slice, json!({"metadata": {"annotations": annotations}})))?;
    named.server.eventually("worker-x7k2p.queue.default.svc.cluster.local A", "A 10.244.8.1")?;
    let count = "coredns_kubernetes_dns_programming_duration_seconds_count";
    named
        .wait_for_metric(count, r#"service_kind="headless_with_selector""#, |count| count == 1.0)?;

    let without = Pod::start_with(plane, "noendpoints", |launch| launch)?;
    without.has(&later)?;
    without.server.expect("queue.default.svc.cluster.local A", "NXDOMAIN").map(drop)
}
