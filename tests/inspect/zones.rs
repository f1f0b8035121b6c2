//! `explain` and `records` for the zones of `file`, `auto` and `secondary`.

use crate::{check, corefile, json, refusal, text};

const FILE: &str = "file crates/engine/tests/steps/example.zone z.test";

#[test]
fn explain_names_the_zone_and_what_in_it_decides() {
    check(
        Some(&corefile("", &format!("{FILE};file /no/such/zone lost.test"))),
        "mail.z.test | NOERROR | found | is in the zone z.test in crates/engine/tests/steps/example.zone
        a.wild.z.test | NOERROR | found | through *.wild.z.test
        none.z.test | NXDOMAIN | not-in-zone | none.z.test is not in the zone z.test
        mail.z.test TXT | NODATA | wrong-type | has A and AAAA in the zone
        _tcp.z.test | NODATA | only-names-below | only names below it
        a.child.z.test | NODATA | delegated | child.z.test is delegated to ns.child.z.test
        dangling.z.test | NXDOMAIN | dangling-alias not-in-zone | is an alias for none.z.test
        a.old.z.test | NOERROR | alias found | through old.z.test
        ping.z.test | SERVFAIL | alias-cycle | form a cycle
        a.lost.test | SERVFAIL | zone-not-loaded | did not load",
    );
}

#[test]
fn records_prints_a_zone_that_reads_back_the_same() {
    let printed = text("records z.test", Some(&corefile("", FILE)));
    assert!(printed.contains("host-2.z.test. 300 IN A 192.0.2.102\n"), "{printed}");
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&copy, &printed).unwrap();
    let only_zone = format!("z.test {{\nfile {}\n}}", copy.path().display());
    assert_eq!(text("records", Some(&only_zone)), printed);
    assert_eq!(json("records", Some(&only_zone))[0]["type"], "SOA");
    assert!(refusal("records y.test", Some(&only_zone)).contains("(z.test.)"));
}

#[test]
fn records_adds_what_the_cluster_falls_through_to() {
    let file = "file crates/engine/tests/steps/example.zone cluster.local";
    let has_mail = |options| {
        text("records", Some(&corefile(options, file))).contains("mail.cluster.local. 30 IN A")
    };
    assert!(has_mail("fallthrough") && !has_mail(""));
}

#[test]
fn a_zone_file_from_a_config_map_has_the_path_that_its_pod_knows() {
    let config_map = r#"kind: ConfigMap
data: {Corefile: "z.test {\n file /etc/coredns/db\n}", db: "@ SOA ns admin 1 2 3 4 5\nns A 192.0.2.1"}"#;
    check(Some(config_map), "ns.z.test | NOERROR | found | z.test in /etc/coredns/db");
}

#[test]
fn explain_names_the_alias_that_acl_turns_away() {
    let with = |rule| corefile("", &format!("{FILE};acl mail.z.test {{;{rule};}}"));
    check(Some(&with("block")), "www.z.test | REFUSED | found blocked | It leads to mail.z.test");
    check(
        Some(&with("filter type AAAA")),
        "www.z.test AAAA | NOERROR | found blocked | every client's AAAA query for mail.z.test",
    );
    check(
        Some(&with("block net 10.0.0.0/8")),
        "www.z.test | NOERROR | found depends-on-client | clients in 10.0.0.0/8",
    );
    let apart =
        format!("www.z.test {{\n{FILE}\n}}\nz.test {{\nacl {{\nblock net 10.0.0.0/8\n}}\n}}\n");
    check(
        Some(&(apart + &corefile("", ""))),
        "www.z.test | NOERROR | found depends-on-client | clients in 10.0.0.0/8",
    );
}
