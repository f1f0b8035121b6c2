//! A cluster with one object for each rule, and the world outside it.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::*;
use testbed::sandbox;
use testbed::upstream::Upstream;

/// The number of endpoints of `large.shop`: too many for 1,232 bytes, but not for 8,192.
pub const LARGE: usize = 200;

const OUTSIDE: &str = r#"
    www.example. 300 IN A 192.0.2.1
    www.example. 300 IN AAAA 2001:db8::1
    www.example. 300 IN TXT "hello"
    api.example. 300 IN A 192.0.2.2
    1.2.0.192.in-addr.arpa. 300 IN PTR www.example.
"#;

/// An address that the sandbox owns, and that is the endpoint of the DNS Service.
const DNS_POD: &str = "10.244.0.53";

pub const COREFILE: &str = ". {
    errors
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods verified
        fallthrough in-addr.arpa ip6.arpa
    }
    forward . /etc/resolv.conf
    loadbalance
}";

pub fn start() -> Result<(ControlPlane, Upstream)> {
    sandbox::own_address(DNS_POD.parse()?)?;
    let plane = ControlPlane::start()?;
    plane.api.create(&namespace("shop"))?;
    plane
        .api
        .create_all([with_cluster_ips(), headless_services(), readiness(), aliases()].concat())?;
    for pod in pods() {
        plane.api.create_with_status(&pod)?;
    }
    let large = (1..=LARGE).map(|n| format!("large.example. 300 IN A 198.51.100.{n}\n"));
    let outside = OUTSIDE.to_owned() + &String::from_iter(large);
    Ok((plane, Upstream::start_at(sandbox::NAMESERVER, &outside)?))
}

fn with_cluster_ips() -> Vec<Value> {
    let of_type = |service, kind| with(service, json!({"spec": {"type": kind}}));
    let web_ports = ["http:80", "quic:443/UDP", "signal:2905/SCTP"];
    let web_pods = [host("web-0", "10.244.1.1"), endpoint("10.244.1.2")];
    vec![
        service("kube-system/kube-dns", &["10.96.0.10"], &["dns:53/UDP"]),
        slice("kube-system/kube-dns", "kube-dns", &["dns:53/UDP"], &[endpoint(DNS_POD)]),
        service("shop/web", &["10.96.1.1", "fd00:10:96::101"], &web_ports),
        slice("shop/web", "web", &["http:8080"], &web_pods),
        service("shop/idle", &["10.96.1.2"], &["8080"]),
        service("shop/six", &["fd00:10:96::106"], &["80"]),
        of_type(service("default/myapp", &["10.96.1.3"], &["80"]), "NodePort"),
        of_type(service("shop/gateway", &["10.96.1.4"], &["80"]), "LoadBalancer"),
        // Shares its pod with the headless `db`, which then has the reverse name to itself.
        service("shop/db-primary", &["10.96.1.5"], &["sql:5432"]),
        slice("shop/db-primary", "db-primary", &["sql:15432"], &[endpoint("10.244.2.1")]),
    ]
}

fn headless_services() -> Vec<Value> {
    let db_pods = [
        host("db-0", "10.244.2.1"),
        host("db-1", "10.244.2.2"),
        endpoint("10.244.2.3"),
        unready(host("db-9", "10.244.2.9")),
    ];
    let large: Vec<_> = (1..=LARGE).map(|n| endpoint(&format!("10.244.100.{n}"))).collect();
    let mut objects = vec![
        headless("shop/db", &["sql:5432"]),
        slice("shop/db-4", "db", &["sql:15432"], &db_pods),
        slice(
            "shop/db-6",
            "db",
            &["sql:15432"],
            &[host("db-0", "fd00:244::1"), endpoint("fd00:244::3")],
        ),
        headless("shop/portless", &[]),
        slice("shop/portless", "portless", &[], &[endpoint("10.244.4.1")]),
        slice("shop/union-more", "union", &["7000"], &["10.244.7.2", "10.244.7.3"].map(endpoint)),
        slice("shop/orphan", "orphan", &["7000"], &[host("orphan-0", "10.244.8.1")]),
    ];
    objects.extend(backed("edge", &[endpoint("fd00:245::")]));
    objects.extend(backed("twins", &[host("twin", "10.244.3.1"), host("twin", "10.244.3.2")]));
    objects.extend(backed("union", &["10.244.7.1", "10.244.7.2"].map(endpoint)));
    objects.extend(backed("members", &[endpoint("10.244.9.1")]));
    objects.extend(backed("peers", &[host("peer-0", "10.244.9.1")]));
    objects.extend(backed("large", &large));
    objects
}

fn readiness() -> Vec<Value> {
    let states = [
        json!({"addresses": ["10.244.5.1"]}),
        with(endpoint("10.244.5.2"), json!({"conditions": {"terminating": true}})),
        with(unready(endpoint("10.244.5.3")), json!({"conditions": {"serving": true}})),
    ];
    let annotations = json!({"service.alpha.kubernetes.io/tolerate-unready-endpoints": "true"});
    let [tolerant, its_slice] = backed("tolerant", &[unready(endpoint("10.244.6.1"))]);
    let tolerant = with(tolerant, json!({"metadata": {"annotations": annotations}}));
    let down = backed("down", &[unready(endpoint("10.244.6.2"))]);
    [[tolerant, its_slice], down, backed("states", &states), backed("empty", &[])].concat()
}

fn aliases() -> Vec<Value> {
    let mut objects = vec![
        external_name("shop/outside", "www.example"),
        external_name("shop/dotted", "www.example."),
        external_name("shop/inside", "web.shop.svc.cluster.local"),
        external_name("shop/chain", "outside.shop.svc.cluster.local"),
        external_name("shop/dangling", "gone.example"),
        external_name("shop/numeric", "192.0.2.7"),
        external_name("shop/cycle", "cycle.shop.svc.cluster.local"),
    ];
    objects.extend(backed("named", &["www.example", "api.example"].map(endpoint)));
    objects
}

fn pods() -> Vec<Value> {
    let in_phase = |pod, phase| with(pod, json!({"status": {"phase": phase}}));
    vec![
        pod("shop/web-0", &["10.244.1.1", "fd00:244::11"]),
        in_phase(pod("shop/starting", &["10.244.1.5"]), "Pending"),
        in_phase(pod("shop/finished", &["10.244.1.6"]), "Succeeded"),
    ]
}

/// A headless Service in `shop`, and its slice.
pub fn backed(name: &str, endpoints: &[Value]) -> [Value; 2] {
    let key = format!("shop/{name}");
    [headless(&key, &["7000"]), slice(&key, name, &["7000"], endpoints)]
}
