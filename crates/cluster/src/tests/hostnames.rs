//! The kinds of `k8s_gateway`, beside those that the sync waits for.

use futures_util::FutureExt;
use portolan_records::{GatewayRules, Kind};

use super::script::{Request, Script};
use super::{PATIENCE, Running, block_on, timing, until};
use crate::timing::Timing;
use crate::{ClusterSettings, Progress};

fn start(optional_wait: std::time::Duration) -> (Script, Running) {
    let script = Script::start_for("ingresses", Vec::new());
    let (zones, kinds) = (vec!["test".into()], vec![Kind::Ingress]);
    let gateways = vec![GatewayRules { zones, kinds, ..GatewayRules::default() }];
    let settings = ClusterSettings { gateways, ..script.settings() };
    let running = Running::start(settings, Timing { optional_wait, ..timing() });
    until(|| running.cluster.progress() == Progress::Synced);
    (script, running)
}

fn ingress(namespace: &str, version: u8) -> String {
    format!(
        r#"{{"metadata": {{"name": "a", "namespace": "{namespace}", "resourceVersion": "{version}"}},
        "spec": {{"rules": [{{"host": "a.test"}}]}}}}"#
    )
}

fn reply(request: Request, text: &str) -> Request {
    request.begin(200, "content-type: application/json\r\n").send(text.as_bytes())
}

fn list(request: Request, items: &str) {
    reply(request, &format!(r#"{{"metadata": {{"resourceVersion": "5"}}, "items": [{items}]}}"#))
        .end();
}

#[test]
fn a_reload_waits_for_the_first_list_and_its_names() {
    let (script, running) = start(10 * PATIENCE);
    let awaits = || running.cluster.reader().load().awaits(&[Kind::Ingress]);
    let held = script.next();
    assert!(running.cluster.settled().now_or_never().is_none() && awaits());
    list(held, &[ingress("blue", 1), ingress("red", 2)].join(","));
    block_on(running.cluster.settled());
    assert!(!awaits());
    assert_eq!(running.log.count("Ingress red/a gives a.test no record"), 1);

    let added = format!(r#"{{"type": "ADDED", "object": {}}}"#, ingress("teal", 6));
    let _watch = reply(script.watch("5"), &(added.replace('\n', "") + "\n"));
    running.log.wait_for("Ingress teal/a gives a.test no record");
}

#[test]
fn a_list_that_comes_after_the_wait_still_counts() {
    let (script, running) = start(std::time::Duration::ZERO);
    let held = script.next();
    block_on(running.cluster.settled());
    assert!(!running.cluster.reader().load().awaits(&[Kind::Ingress]));
    list(held, &[ingress("blue", 1), ingress("red", 2)].join(","));
    running.log.wait_for("Ingress red/a gives a.test no record");
}
