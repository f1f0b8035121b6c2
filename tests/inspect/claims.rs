//! The names of `k8s_gateway` and `multicluster`.

use crate::{check, text};

const CLAIMS: &str = "--manifests crates/engine/tests/steps/claims.yaml";
const COREFILE: &str = ". {
    kubernetes cluster.local clusterset.local in-addr.arpa {
        multicluster clusterset.local
        isolate
    }
    k8s_gateway corp.test {
        resources HTTPRoute Ingress Service DNSEndpoint
        owner green.corp.test namespace_labels team=green
    }
}";

fn explain(table: &str) {
    let rows = table.lines().map(|row| row.trim().replacen(" |", &format!(" {CLAIMS} |"), 1));
    check(Some(COREFILE), &Vec::from_iter(rows).join("\n"));
}

#[test]
fn explain_names_the_object_or_says_why_it_gave_nothing() {
    explain(
        "api.corp.test | NOERROR | found name-lost | comes from HTTPRoute red/api, through Gateway infra/edge
        x.apps.corp.test | NOERROR | found | *.apps.corp.test comes from Ingress red/shop
        edge.corp.test MX | NODATA | found wrong-type | comes from Service infra/envoy
        new.corp.test | NXDOMAIN | name-lost no-address | lost the name to Ingress red/new
        refused.corp.test | NXDOMAIN | not-accepted | has not accepted it (NotAllowedByListeners)
        orphan.corp.test | NXDOMAIN | not-accepted | there is no Gateway blue/gone
        shop.elsewhere.test | OUTSIDE | outside-zones outside | Ingress red/shop
        x.green.corp.test | NXDOMAIN | not-owner | no `owner` of green.corp.test
        bad.corp.test | NXDOMAIN | object-invalid | is no A target
        quiet.corp.test | NXDOMAIN | object-filtered | k8s-gateway.dns/ignore
        absent.corp.test | NXDOMAIN | no-such-name | no object has that name
        mail.corp.test. -n blue | NXDOMAIN | hidden | List red after `isolate except`",
    );
}

#[test]
fn explain_says_what_keeps_a_route_from_a_listener() {
    let corefile = Some("corp.test {\nk8s_gateway {\nresources HTTPRoute\n}\n}");
    for (name, reason) in [
        ("x.inner", "of Gateway infra/edge gets the name first"),
        ("same", "it is attached to no listener of Gateway infra/side that takes the name"),
        ("pending", "the Gateway has not accepted ListenerSet red/pending"),
    ] {
        let objects = "--manifests crates/engine/tests/steps/listeners.yaml";
        check(
            corefile,
            &format!("{name}.corp.test {objects} | NXDOMAIN | not-accepted | {reason}"),
        );
    }
}

#[test]
fn explain_knows_imports() {
    explain(
        "db.red.svc.clusterset.local | NOERROR | found | ServiceImport red/db. It has ready endpoints in east
        10.42.0.1 | NOERROR | found | ServiceImport red/web
        db-0.db.red.svc.clusterset.local | NXDOMAIN | no-such-host | db-0.east
        empty.red.svc.clusterset.local | NXDOMAIN | no-ready-endpoints | ServiceImport red/empty
        early.red.svc.clusterset.local | NXDOMAIN | no-address | spec.ips
        nginx.infra.svc.clusterset.local | NXDOMAIN | no-such-service | ServiceExport",
    );
}

#[test]
fn records_lists_them() {
    for (arguments, present, absent) in [
        ("cluster.local", "; See also: portolan records corp.test", "10.42.0.1"),
        ("corp.test", "*.apps.corp.test. 60 IN A 203.0.113.1", "refused"),
        ("corp.test", "; corp.test. has the addresses of lb.cloud.test.", "; cloud.corp.test"),
        ("corp.test -n green", "db.green.corp.test. 60 IN A 192.0.2.7", "shop"),
        ("corp.test --seen-from red", "corp.test. 60 IN MX 10 mail.corp.test.", "green"),
        ("clusterset.local", "db-0.east.db.red.svc.clusterset.local. 5 IN A 10.1.0.1", "10.96.0.7"),
        ("in-addr.arpa", "PTR web.red.svc.clusterset.local.", "db-1.east"),
    ] {
        let zone = text(&format!("records {arguments} {CLAIMS}"), Some(COREFILE));
        assert!(zone.contains(present) && !zone.contains(absent), "{arguments}:\n{zone}");
    }
}

#[test]
fn both_commands_work_with_no_kubernetes_directive() {
    let alone = Some("corp.test {\nk8s_gateway\n}");
    assert!(
        text(&format!("records {CLAIMS}"), alone).contains("edge.corp.test. 60 IN A 203.0.113.5")
    );
    check(alone, &format!("edge.corp.test {CLAIMS} | NOERROR | found | Service infra/envoy"));
}

#[test]
fn the_example_answers_as_the_manual_says() {
    let example = "-conf examples/ingress/Corefile --manifests examples/ingress";
    let zone = text(&format!("records corp.example {example}"), None);
    assert!(zone.contains("shop.corp.example. 60 IN A 203.0.113.10"), "{zone}");
    let manual = include_str!("../../docs/reference/hostnames.md");
    let said = text(&format!("explain login.corp.example {example}"), None);
    assert!(said.contains("DNSEndpoint team-a/records"), "{said}");
    assert!(said.lines().all(|line| manual.contains(line)), "{said}");
}
