//! `dns_policy`: who is denied what, and that no route takes a denied name to an upstream.

mod rig;
mod unknown;

use std::time::Instant;

use portolan_cluster::{Currency, Progress};

use self::rig::{PLAIN, Rig};

const PAY: &str = "10.50.1.2";
const SHOP: &str = "10.50.2.2";
const TRIAL: &str = "10.50.2.3";

#[test]
fn no_route_takes_a_denied_name_upstream() {
    let rig = Rig::new(
        "rewrite name door.bank.test secret.test
         k8s_gateway apps.test {
             resources DNSEndpoint
         }
         template IN A made.test {
             answer \"{{ .Name }} 60 IN CNAME secret.test.\"
             upstream
         }
         dns64
         hosts {
             192.0.2.9 own.hosts.test
             fallthrough
         }",
    );
    rig.expect(
        PAY,
        "secret.test A => NXDOMAIN [denied payments rule 2]
         secret.test AAAA => NXDOMAIN [denied payments rule 2]
         secret.test TXT CH => NXDOMAIN [denied payments rule 2]
         X.Evil.Test ANY => NXDOMAIN [denied everyone rule 1]
         secret.stub.test A => NXDOMAIN [denied payments rule 2]
         door.bank.test A => NXDOMAIN [denied payments rule 2]
         leak.pay.svc.cluster.local A => NXDOMAIN [denied payments rule 2]
         leak.apps.test A => NXDOMAIN [denied payments rule 2]
         made.test A => NOERROR [denied payments rule 2]
         9.2.0.198.in-addr.arpa PTR => NXDOMAIN [denied payments rule 2]
         api.bank.test.node.test A => NXDOMAIN
         api.bank.test.own.test A => NXDOMAIN
         web.pay.svc.cluster.local A => NOERROR
         5.0.96.10.in-addr.arpa PTR => NOERROR
         own.hosts.test A => NOERROR
         bank.pay.svc.cluster.local A => NOERROR",
    );
    rig.expect(
        SHOP,
        "data.evil.test.node.test A => NXDOMAIN [denied everyone rule 1]
         data.evil.test.own.test A => NXDOMAIN [denied everyone rule 1]
         evil.test.stub.test A => NOERROR",
    );
    assert_eq!(rig.asked(), "api.bank.test. evil.test.stub.test.");
}

#[test]
fn a_search_that_falls_through_the_cluster_zone_is_judged_by_its_stem() {
    let corefile = PLAIN.replace("fallthrough in-addr.arpa", "fallthrough").replace("MORE", "");
    let rig = Rig::of(&corefile, Progress::Synced, Currency::Current);
    for domain in ["shop.svc.cluster.local", "svc.cluster.local", "cluster.local"] {
        rig.expect(SHOP, &format!("evil.test.{domain} A => NXDOMAIN [denied everyone rule 1]"));
    }
    assert_eq!(rig.asked(), "");
}

#[test]
fn autopath_finds_allowed_names_and_sends_no_other_candidate() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "search node.test\n").unwrap();
    let rig = Rig::new(&format!(
        "autopath @kubernetes {{\nnode_resolv_conf {}\n}}",
        file.path().display()
    ));
    rig.expect(
        PAY,
        "www.bank.test.pay.svc.cluster.local A => NOERROR
         a.b.secret.test.pay.svc.cluster.local A => NXDOMAIN",
    );
    assert_eq!(rig.asked(), "www.bank.test.");
    // The first search teaches it to look ahead for the second.
    rig.expect(
        SHOP,
        "a.good.test.shop.svc.cluster.local A => NOERROR
         a.evil.test.shop.svc.cluster.local A => NXDOMAIN",
    );
    assert!(!rig.asked().contains("evil"), "{}", rig.asked());
}

#[test]
fn an_alias_to_a_denied_name_is_denied_from_the_cache_too() {
    let rig = Rig::new("");
    rig.expect("192.168.0.1", "cloak.bank.test A => NOERROR\nsecret.test A => NOERROR");
    rig.expect(
        PAY,
        "api.bank.test A => NOERROR
         secret.test A => NXDOMAIN [denied payments rule 2]
         dname.old.bank.test A => NXDOMAIN [denied everyone rule 1]",
    );
    assert_eq!(
        rig.reply("cloak.bank.test A", PAY, Instant::now(), false).unwrap(),
        "NXDOMAIN ede=15; cloak.bank.test. 5 IN CNAME edge.cdn.test.; edge.cdn.test. 5 IN CNAME t.evil.test.\
         ;; evil.test. 5 IN SOA policy.portolan.internal. policy.portolan.internal. 1 7200 1800 86400 5"
    );
    let mail = rig.reply("mail.bank.test MX", PAY, Instant::now(), true).unwrap();
    assert_eq!(mail, "NOERROR; mail.bank.test. 60 IN MX 1 mx.evil.test.");
}

#[test]
fn audit_reports_and_changes_no_answer() {
    Rig::new("").expect(
        TRIAL,
        "secret.test A => NOERROR [would_deny trial rule 2]
         secret.test A => NOERROR [would_deny trial rule 2]
         secret.test.node.test A => NXDOMAIN [would_deny trial rule 2]
         leak.pay.svc.cluster.local A => NOERROR [would_deny trial rule 2]
         www.bank.test.node.test A => NXDOMAIN
         api.bank.test A => NOERROR
         evil.test A => NXDOMAIN [denied everyone rule 1]",
    );
}

#[test]
fn a_pod_with_an_odd_dns_config_carries_no_denied_name_in_its_own_domain() {
    for spec in [
        "dnsConfig: {searches: [., own.test]}",
        "dnsConfig: {searches: [own.test], options: [{name: 'ndots:2'}]}",
        "dnsConfig: {searches: [own.test], options: [{name: ndots, value: x}]}",
        "dnsConfig: {searches: [own.test]}, dnsPolicy: Default",
    ] {
        let pod = "kind: Pod, metadata: {namespace: shop, name: odd}, status: {podIP: 10.50.2.4}";
        let rig = Rig::with_objects("", &format!("{{{pod}, spec: {{nodeName: b, {spec}}}}}"));
        rig.expect("10.50.2.4", "s.evil.test.own.test A => NXDOMAIN [denied everyone rule 1]");
        assert_eq!(rig.asked(), "", "{spec}");
    }
}

/// Some controllers copy the host name from an annotation, so a tenant could put data in it.
#[test]
fn a_load_balancers_host_name_needs_a_rule() {
    let service = |name, host| {
        format!(
            "{{kind: Service, metadata: {{namespace: pay, name: {name}}}, \
             spec: {{type: LoadBalancer, clusterIP: 10.96.0.{}}}, \
             status: {{loadBalancer: {{ingress: [{{hostname: {host}}}]}}}}}}\n",
            str::len(host)
        )
    };
    let services = service("good", "lb.bank.test") + &service("bad", "secret.test");
    let rig = Rig::with_objects("k8s_gateway apps.test {\nresources Service\n}", &services);
    rig.expect(
        PAY,
        "good.pay.apps.test A => NOERROR
         bad.pay.apps.test A => NXDOMAIN [denied payments rule 2]",
    );
    assert_eq!(rig.asked(), "lb.bank.test.");
}

#[test]
fn the_directive_is_refused_where_pods_could_escape_it() {
    let domains = String::from_iter((0..65).map(|number| format!(" d{number}")));
    let many = format!(". {{\nkubernetes\ndns_policy {{\nsearch{domains}\n}}\n}}");
    for (corefile, expected) in [
        (&*many, "at most 64"),
        (". {\ndns_policy\n}", "must know every pod"),
        (". {\ndns_policy\nkubernetes {\nlabels a=b\n}\n}", "must know every pod"),
        (". {\nkubernetes\ndns_policy {\nlist a http://a.test/a\n}\n}", "https://"),
        (". {\nkubernetes\ndns_policy {\nlist a a\nlist a b\n}\n}", "already a list"),
        (
            ". {\nkubernetes\ndns_policy {\nlist a a\n}\n}\nb {\ndns_policy {\nlist a b\n}\n}",
            "rename it",
        ),
    ] {
        let problems = portolan_corefile::parse(corefile, 53).unwrap_err().to_string();
        assert!(problems.contains(expected), "{problems}");
    }
}
