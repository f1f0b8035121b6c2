//! `dns_policy` on a real API server. Each pod is a loopback address, which `dig` asks from.

mod loading;
mod observed;
mod schema;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{external_name, namespace, pod, service, with};
use testbed::server::{self, Launch, Server};
use testbed::upstream::Upstream;
use testbed::{sandbox, tools, wait};

use crate::suite::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("policy", &[tools::ETCD, tools::KUBE_APISERVER, tools::KUBECTL, tools::DIG], run);

/// A pod in `pay`, whose namespace has the label `tier=pci`, and one in `shop`.
const PAY: &str = "127.28.0.2";
const SHOP: &str = "127.28.0.3";

const ZONE: &str = "
api.bank.example. 300 IN CNAME edge.cdn.example.
edge.cdn.example. 300 IN A 192.0.2.1
other.example. 300 IN A 192.0.2.2
busy.example. 2 IN A 192.0.2.3
busy.example.own.example. 2 IN A 192.0.2.5
outside.example. 2 IN A 192.0.2.6
kept.example. 2 IN A 192.0.2.4";

/// A policy for the namespaces with this value of the label `tier`.
pub fn policy(name: &str, tier: &str, rules: Value) -> Value {
    json!({
        "apiVersion": "portolan.internal/v1alpha1",
        "kind": "ClusterDNSPolicy",
        "metadata": {"name": name},
        "spec": {"priority": 10, "subject": {"namespaces": {"matchLabels": {"tier": tier}}}, "rules": rules},
    })
}

fn payments() -> Value {
    let allowed = json!({"action": "Allow", "domainNames": ["*.bank.example"]});
    policy("payments", "pci", json!([allowed, {"action": "Deny", "domainNames": ["*"]}]))
}

fn launch(plane: &ControlPlane, upstream: &Upstream, more: &str) -> Result<Launch> {
    let forward = upstream.address;
    let corefile = format!(
        ". {{\nkubernetes cluster.local\ndns_policy\nforward . {forward}\ncache\n{more}\n}}"
    );
    Launch::portolan().corefile(&corefile).in_pod(plane)
}

fn from(client: &str, name: &str) -> String {
    format!("-b {client} {name} A")
}

fn ensure_unasked(upstream: &Upstream, word: &str) -> Result<()> {
    let asked = upstream.asked();
    ensure!(!asked.iter().any(|it| it.contains(word)), "the upstream was asked {asked:?}");
    Ok(())
}

fn run(tests: &mut Tests) -> Result<()> {
    let plane = &ControlPlane::start()?;
    let pci = json!({"metadata": {"labels": {"tier": "pci"}}});
    plane.api.create_all([with(namespace("pay"), pci), namespace("shop")])?;
    plane.api.create_with_status(&pod("pay/app", &[PAY]))?;
    let searches = json!({"spec": {"dnsConfig": {"searches": ["own.example"]}}});
    plane.api.create_with_status(&with(pod("shop/app", &[SHOP]), searches))?;
    plane.api.create(&service("pay/web", &["10.96.28.1"], &["80"]))?;
    plane.api.create(&external_name("pay/leak", "secret.other.example"))?;

    tests
        .test("a definition that comes late, and a role that is missing", || loading::first(plane));
    schema::install(plane)?;
    loading::permit(plane)?;
    if plane.api.patch(&payments(), &json!({})).is_err() {
        plane.api.create(&payments())?;
    }
    tests.test("the schema refuses bad policies", || schema::refusals(plane));
    tests.test("enforce, audit and a changed label, in the log and the metrics", || changes(plane));
    tests.test("the policy that uses writes lets through what the record shows", || {
        observed::run(plane)
    });
    tests.test("a new pod is covered from its first query", || new_pods(plane));
    tests.test("a new rule ends the refreshes of its names", || refreshes(plane));
    tests.test("a snapshot enforces, and cuts no one off", || loading::from_snapshot(plane));
    Ok(())
}

fn changes(plane: &ControlPlane) -> Result<()> {
    let (upstream, metrics) = (Upstream::start(ZONE)?, sandbox::address());
    let server = launch(plane, &upstream, &format!("log\nprometheus {metrics}"))?.start()?;
    server.eventually(&from(PAY, "web.pay.svc.cluster.local"), "A 10.96.28.1")?;
    server.expect(&from(PAY, "api.bank.example"), "CNAME edge.cdn.example., A 192.0.2.1")?;
    server.expect(&from(PAY, "other.example"), "NXDOMAIN")?;
    server.expect(
        &from(PAY, "leak.pay.svc.cluster.local"),
        "NXDOMAIN, CNAME secret.other.example.",
    )?;
    ensure_unasked(&upstream, "other")?;
    server.expect(&from(SHOP, "other.example"), "A 192.0.2.2")?;
    server.expect(&format!("+tcp {}", from(PAY, "other.example")), "NXDOMAIN")?;
    server.process.wait_for_log("denied by payments rule 2")?;
    let count = |effect: &str| {
        let labels = [r#"policy="payments""#, r#"rule="2""#, &format!("effect={effect:?}")];
        server::metric(metrics, "portolan_policy_denials_total", &labels)
    };
    wait::until("the count", || {
        ensure!(count("denied")? == 3.0);
        Ok(())
    })?;

    plane.api.patch(&payments(), &json!({"spec": {"mode": "Audit"}}))?;
    let changed = Instant::now();
    server.eventually(&from(PAY, "other.example"), "A 192.0.2.2")?;
    println!("    the change was in force within {:.0?}", changed.elapsed());
    server.process.wait_for_log("would be denied by payments rule 2")?;
    wait::until("the count", || {
        ensure!(count("would_deny")? == 1.0);
        Ok(())
    })?;
    ensure!(server::metric(metrics, "portolan_policy_objects", &[r#"mode="audit""#])? == 1.0);

    plane.api.patch(&payments(), &json!({"spec": {"mode": "Enforce"}}))?;
    let tier = |value| json!({"metadata": {"labels": {"tier": value}}});
    plane.api.patch(&namespace("shop"), &tier(json!("pci")))?;
    let relabelled = server.eventually(&from(SHOP, "other.example"), "NXDOMAIN");
    plane.api.patch(&namespace("shop"), &tier(Value::Null))?;
    relabelled?;

    let typo = policy("typo", "none", json!([{"action": "Deny", "lists": ["malwar"]}]));
    plane.api.create(&typo)?;
    server.process.wait_for_log(r#""typo" names the list "malwar""#)?;
    plane.api.delete(&typo).map(drop)
}

fn new_pods(plane: &ControlPlane) -> Result<()> {
    let upstream = Upstream::start(ZONE)?;
    let server = launch(plane, &upstream, "")?.start()?;
    let starting = |name, address| {
        let pod = with(pod(name, &[address]), json!({"spec": {"nodeName": "a"}}));
        plane.api.create(&pod).map(|_| pod)
    };
    let (in_pay, in_shop) = ("127.28.0.4", "127.28.0.5");
    let late = starting("pay/late", in_pay)?;
    // A Service that came later shows that the server has heard of the pod.
    plane.api.create(&service("pay/later", &["10.96.28.2"], &["80"]))?;
    server.eventually(&from(PAY, "later.pay.svc.cluster.local"), "A 10.96.28.2")?;
    server.expect(&format!("+time=5 {}", from(in_pay, "other.example")), "NXDOMAIN")?;
    server.expect(&from(in_pay, "api.bank.example"), "CNAME edge.cdn.example., A 192.0.2.1")?;
    ensure_unasked(&upstream, "other")?;
    plane.api.set_status(&late)?;

    let prompt = starting("shop/prompt", in_shop)?;
    thread::scope(|scope| {
        let question = format!("+time=5 {}", from(in_shop, "other.example"));
        let asking = scope.spawn(move || server.expect(&question, "A 192.0.2.2").map(drop));
        plane.api.set_status(&prompt)?;
        asking.join().expect("it does not panic")
    })
}

fn refreshes(plane: &ControlPlane) -> Result<()> {
    // Its `Deny "*"` would end the refreshes for any unknown pod.
    plane.api.delete(&payments())?;
    let upstream = Upstream::start(ZONE)?;
    let server = launch(plane, &upstream, "")?.start()?;
    let asked = |name: &str| upstream.asked().iter().filter(|it| it.starts_with(name)).count();
    let use_all = |server: &Server| {
        server.expect(&from(SHOP, "busy.example"), "A 192.0.2.3")?;
        // An unknown client may be a pod that has gone, with any search domain.
        server.expect(&from("127.28.0.98", "busy.example.own.example"), "A 192.0.2.5")?;
        server.expect(&from("127.0.0.1", "outside.example"), "A 192.0.2.6")?;
        server.expect(&from(SHOP, "kept.example"), "A 192.0.2.4").map(drop)
    };
    server.eventually(&from(SHOP, "web.pay.svc.cluster.local"), "A 10.96.28.1")?;
    wait::throughout(Duration::from_secs(5), "the names to resolve", || use_all(&server))?;
    let await_refreshes = |name, count| {
        let before = asked(name);
        wait::until("refreshes", || {
            ensure!(asked(name) >= before + count);
            Ok(())
        })
    };
    await_refreshes("busy.example.own", 1)?;
    await_refreshes("busy", 2)?;

    let rules = json!([{"action": "Deny", "domainNames": ["busy.example", "other.example", "outside.example"]}]);
    let mut late = policy("late", "", rules);
    late["spec"]["subject"] = json!({"namespaces": {}});
    plane.api.create(&late)?;
    server.eventually(&from(SHOP, "other.example"), "NXDOMAIN")?;
    await_refreshes("kept", 1)?;
    let before = asked("busy");
    await_refreshes("kept", 3)?;
    // No policy governs a client outside the pods' networks.
    await_refreshes("outside", 1)?;
    plane.api.delete(&late)?;
    plane.api.create(&payments())?;
    ensure!(asked("busy") == before, "the denied name was refreshed");
    Ok(())
}
