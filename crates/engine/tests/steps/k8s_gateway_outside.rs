//! `k8s_gateway` ahead of a directive that has the same zone, and external-dns's annotations.

use crate::k8s_gateway::addresses;
use crate::support::Server;

fn server(options: &str) -> Server {
    let directives = format!(
        "k8s_gateway corp.test {{\nresources Ingress Service DNSEndpoint\n{options}\n}}
        file tests/steps/outside.zone corp.test"
    );
    Server::of_objects("outside.yaml", &directives, |_| {})
}

const NO_RECORDS: &str = "NOERROR aa;; corp.test. 60 IN SOA dns1.kube-system.corp.test. ...";

#[test]
fn types_that_no_object_has_fall_through() {
    let server = server("fallthrough");
    server.expect(&format!(
        "corp.test A => NOERROR aa; corp.test. 60 IN A 203.0.113.1
        corp.test MX => NOERROR aa; corp.test. 300 IN MX 10 shop.corp.test....
        corp.test TXT => NOERROR aa; corp.test. 300 IN TXT \"v=spf1 -all\"...
        corp.test NS => NOERROR aa; corp.test. 300 IN NS ns.corp.test....
        corp.test SOA => NOERROR aa; corp.test. 300 IN SOA ns.corp.test. ...
        _dmarc.wild.corp.test TXT => NOERROR aa; _dmarc.wild.corp.test. 300 IN TXT ...
        wiki.corp.test TXT => NOERROR aa; wiki.corp.test. 60 IN TXT \"inside\"
        wiki.corp.test A => NOERROR aa; wiki.corp.test. 300 IN A 192.0.2.3...
        behind.corp.test MX => NOERROR aa; behind.corp.test. 300 IN MX 40 ...
        alias.corp.test MX => NOERROR aa; alias.corp.test. 60 IN CNAME wiki.corp.test.; wiki.corp.test. 300 IN MX 20 ...
        new.corp.test MX => {NO_RECORDS}
        any.wild.corp.test TXT => {NO_RECORDS}
        absent.corp.test MX => NXDOMAIN ..."
    ));
}

#[test]
fn nothing_that_falls_through_leads_round_an_address() {
    let server = server("fallthrough");
    server.expect(&format!(
        "shop.corp.test AAAA => {NO_RECORDS}
        shop.corp.test HTTPS => {NO_RECORDS}
        _8443._https.shop.corp.test HTTPS => {NO_RECORDS}
        cdn.corp.test CNAME => {NO_RECORDS}
        cdn.corp.test SRV => {NO_RECORDS}
        cdn.corp.test MX => NOERROR; cdn.corp.test. 300 IN MX 20 ns.corp.test."
    ));
    assert!(!server.ask("corp.test MX").contains("192.0.2.2"));
}

#[test]
fn acl_sees_an_alias_that_falls_through_and_is_flattened() {
    let directives = "acl wiki.corp.test {\nblock\n}\nk8s_gateway corp.test {\nfallthrough\n}
        file tests/steps/outside.zone corp.test";
    Server::of_objects("outside.yaml", directives, |_| {}).expect(&format!(
        "cdn.corp.test MX => SERVFAIL ede=15
        cdn.corp.test A => NOERROR aa; cdn.corp.test. 60 IN A 203.0.113.1
        new.corp.test MX => {NO_RECORDS}"
    ));
}

#[test]
fn without_fallthrough_an_object_has_the_whole_name() {
    server("").expect(&format!("corp.test MX => {NO_RECORDS}\nwiki.corp.test A => {NO_RECORDS}"));
}

#[test]
fn a_load_balancer_whose_name_its_own_ingress_has_gets_the_outside_address() {
    for options in ["", "fallthrough"] {
        addresses(
            &server(options),
            "lb => 192.0.2.4
            behind => 192.0.2.4
            router.apps => 192.0.2.5
            any.apps => 192.0.2.5
            east => 192.0.2.6
            west => NOERROR",
        );
    }
}

#[test]
fn external_dns_gives_names_and_targets_under_either_prefix() {
    addresses(
        &server(""),
        "present => 203.0.113.2
        earlier => 203.0.113.2
        nat => 198.51.100.3 198.51.100.4
        aimed => 203.0.113.1",
    );
    addresses(&server("in_cluster"), "aimed => 10.96.0.2\nnat => 10.96.0.3");
}

#[test]
fn a_dns_endpoint_may_have_caa_records() {
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    let reply = server("").ask("shop.corp.test CAA").to_lowercase();
    for data in [&b"\0\x05issueca.test; id=1"[..], b"\x80\x05iodefmailto:a@corp.test"] {
        assert!(reply.contains(&hex(data)), "{reply}");
    }
    server("").expect("bad.corp.test CAA => NXDOMAIN ...");
}

#[test]
fn a_final_dot_makes_a_name_server_a_full_name() {
    server("apex ns1.example.net.\nsecondary Shop.corp.test.").expect(
        "corp.test NS => NOERROR aa; corp.test. 60 IN NS ns1.example.net.; corp.test. 60 IN NS shop.corp.test.;;; shop.corp.test. 60 IN A 203.0.113.1
        corp.test SOA => NOERROR aa; corp.test. 60 IN SOA ns1.example.net. hostmaster.ns1.example.net. ...
        ns1.example.net.corp.test A => NXDOMAIN ...",
    );
    let empty = "k8s_gateway empty.test {\napex ns1.example.net.\n}";
    Server::of_claims(empty, |_| {})
        .expect("empty.test A => NOERROR aa;; empty.test. 60 IN SOA ...");
}
