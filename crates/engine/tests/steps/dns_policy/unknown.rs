//! Clients whose address no one pod is known to have.

use std::time::Instant;

use portolan_cluster::{Currency, Progress};
use portolan_records::{Change, Key, Kind};

use super::rig::{PLAIN, Rig};
use super::{PAY, SHOP};

/// In the ranges of the nodes where a pod of `pay`, and one of `shop`, is starting.
const NEW_PAY: &str = "10.50.1.77";
const NEW_SHOP: &str = "10.50.2.77";
/// Two pods claim it.
const CONTESTED: &str = "10.50.2.9";
const IN_NO_RANGE: &str = "10.50.9.9";
const GATEWAY: &str = "10.50.1.1";
const OUTSIDER: &str = "203.0.113.1";

fn starting(metadata: &str, spec: &str) -> String {
    format!("{{kind: Pod, metadata: {{name: new, {metadata}}}, spec: {{{spec}}}}}")
}

fn delete(rig: &mut Rig, namespace: &str, name: &str) {
    let key = Key { namespace: namespace.into(), name: name.into() };
    rig.store.apply(Change::Delete(Kind::Pod, key));
    rig.store.publish();
}

#[test]
fn a_client_is_denied_what_all_the_pods_that_it_could_be_are() {
    let table = [
        (NEW_PAY, "NXDOMAIN [denied payments rule 2]"),
        (CONTESTED, "SERVFAIL"),
        (IN_NO_RANGE, "SERVFAIL"),
        (NEW_SHOP, "NOERROR"),
        (GATEWAY, "NOERROR"),
        (OUTSIDER, "NOERROR"),
    ];
    let rig = Rig::new("").after_waits(&table.map(|row| row.0));
    table.iter().for_each(|(from, reply)| rig.expect(from, &format!("secret.test A => {reply}")));
    rig.expect(CONTESTED, "evil.test A => NXDOMAIN [denied everyone rule 1]");
    assert!(rig.reply("secret.test A", NEW_PAY, rig.start, false).unwrap().contains(" 0 IN SOA"));
}

#[test]
fn a_query_waits_only_if_its_pod_may_be_denied() {
    let mut rig = Rig::new("");
    for (question, from, waits) in [
        ("secret.test A", NEW_PAY, true),
        ("secret.test A", CONTESTED, true),
        ("secret.test A", IN_NO_RANGE, true),
        ("api.bank.test A", NEW_PAY, false),
        ("secret.test A", NEW_SHOP, false),
        ("evil.test A", GATEWAY, false),
        ("evil.test A", OUTSIDER, false),
    ] {
        assert_eq!(rig.waits(question, from), waits, "{question} from {from}");
    }
    // The watch may be about to deliver a pod.
    delete(&mut rig, "shop", "starting");
    assert!(rig.waits("secret.test A", NEW_SHOP));
    assert!(!rig.waits("api.bank.test A", NEW_SHOP));

    // A node's first pod may be the first in its network.
    let rig = Rig::with_objects("", &starting("namespace: pay", "nodeName: c"));
    assert!(rig.waits("secret.test A", "10.51.0.2"));
}

#[test]
fn audit_makes_no_query_wait() {
    let pod = starting("namespace: shop, labels: {audit: 'yes'}", "nodeName: b");
    let rig = Rig::with_objects("", &pod);
    assert!(!rig.waits("secret.test A", NEW_SHOP));
    rig.expect(NEW_SHOP, "secret.test A => NOERROR [would_deny trial rule 2]");
}

#[test]
fn an_annotation_puts_no_other_client_under_a_tenants_policy() {
    for (victim, node, waits) in
        [("10.50.2.1", "a", false), ("10.50.2.1", "b", false), (NEW_SHOP, "a", true)]
    {
        let metadata = format!(
            "namespace: pay, annotations: {{cni.projectcalico.org/podIP: {victim}/32, cni.projectcalico.org/podIPs: {victim}/32}}"
        );
        let rig = Rig::with_objects("", &starting(&metadata, &format!("nodeName: {node}")));
        assert_eq!(rig.waits("secret.test A", victim), waits, "{victim}");
        rig.after_waits(&[]).expect(victim, "secret.test A => NOERROR");
    }
}

#[test]
fn a_pods_own_search_domain_carries_no_denied_name_before_it_is_reported() {
    let pod = starting("namespace: shop", "nodeName: b, dnsConfig: {searches: [own.test]}");
    let mut rig = Rig::with_objects("", &pod);
    delete(&mut rig, "shop", "starting");
    // With `Deny "*"` gone, only the stem is denied to anyone.
    for name in ["payments", "trial"] {
        rig.store
            .apply(Change::Delete(Kind::Policy, Key { namespace: "".into(), name: name.into() }));
    }
    rig.store.publish();
    let rig = rig.after_waits(&[NEW_SHOP]);
    rig.expect(NEW_SHOP, "s.evil.test.own.test A => NXDOMAIN [denied everyone rule 1]");
    assert_eq!(rig.asked(), "");
}

#[test]
fn a_pod_that_outlives_its_object_keeps_its_policies() {
    let mut rig = Rig::new("");
    delete(&mut rig, "pay", "cards");
    delete(&mut rig, "pay", "starting");
    let mut rig = rig.after_waits(&[PAY]);
    // No pod shows whose range this is any more, so the starting one of `shop` may have the address.
    rig.expect(PAY, "secret.test A => SERVFAIL");
    delete(&mut rig, "shop", "starting");
    rig.expect(PAY, "secret.test A => NXDOMAIN [denied payments rule 2]");
}

#[test]
fn a_server_that_lags_enforces_no_less_and_denies_only_what_is_certain() {
    let corefile = PLAIN.replace("MORE", "");
    let loading = Rig::of(&corefile, Progress::Waiting, Currency::Loading);
    loading.expect(SHOP, "secret.test A => SERVFAIL");
    assert_eq!(loading.asked(), "");
    for (progress, currency) in [
        (Progress::Restored, Currency::Loading),
        (Progress::Synced, Currency::CutOff(Instant::now())),
    ] {
        let rig = Rig::of(&corefile, progress, currency).after_waits(&[NEW_SHOP]);
        rig.expect(PAY, "secret.test A => NXDOMAIN [denied payments rule 2]");
        rig.expect(
            NEW_SHOP,
            "www.bank.test A => NOERROR
             s.evil.test.bank.test A => SERVFAIL",
        );
        for (question, begins, has) in [
            ("secret.test A", "SERVFAIL", "ede=14"),
            ("secret.test.node.test A", "NXDOMAIN", " 0 IN SOA"),
            ("evil.test A", "NXDOMAIN", "ede=15"),
        ] {
            let reply = rig.reply(question, NEW_SHOP, rig.start, false).unwrap();
            assert!(reply.starts_with(begins) && reply.contains(has), "{question}: {reply}");
        }
        assert_eq!(rig.asked(), "www.bank.test.");
        for from in [SHOP, "192.168.0.1", GATEWAY, OUTSIDER] {
            rig.expect(from, "secret.test A => NOERROR");
        }
        assert!(!rig.pipeline.treats_clients_alike());
    }
}
