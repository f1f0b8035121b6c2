use crate::{corefile, json, refusal, text};

#[test]
fn one_namespace_as_a_zone_file() {
    let expected = r#"; See also: portolan records in-addr.arpa
        ; See also: portolan records ip6.arpa
        $ORIGIN cluster.local.
        cluster.local. 5 IN SOA ns.dns.cluster.local. hostmaster.cluster.local. 1 7200 1800 86400 5
        cluster.local. 5 IN NS ns.dns.cluster.local.
        ns.dns.cluster.local. 5 IN A 127.0.0.1
        dns-version.cluster.local. 28800 IN TXT "1.1.0"
        myapp.default.svc.cluster.local. 5 IN A 10.96.90.12
        myapp.default.svc.cluster.local. 5 IN SRV 0 100 80 myapp.default.svc.cluster.local.
        10-244-1-23.myapp.default.svc.cluster.local. 5 IN A 10.244.1.23
        10-244-1-23.myapp.default.svc.cluster.local. 5 IN SRV 0 100 8080 10-244-1-23.myapp.default.svc.cluster.local."#;
    let shown = text("records -n default", None);
    assert_eq!(Vec::from_iter(shown.lines()), Vec::from_iter(expected.lines().map(str::trim)));
}

#[test]
fn a_reverse_zone_as_json() {
    let records = json("records in-addr.arpa -n default", None);
    let expected = serde_json::json!({
        "name": "12.90.96.10.in-addr.arpa.",
        "ttl": 5,
        "type": "PTR",
        "data": "myapp.default.svc.cluster.local.",
    });
    assert!(records.as_array().unwrap().contains(&expected), "{records:#}");
    assert!(!records.to_string().contains("logging"));
}

#[test]
fn the_corefile_decides_what_is_served() {
    let directives = "cache 10
        rewrite name grafana.logging.svc.cluster.local loki.logging.svc.cluster.local
        hosts /dev/null {
            192.0.2.1 extra.cluster.local loki-headless.logging.svc.cluster.local outside.example
            fallthrough
        }";
    let shown = text("records", Some(&corefile("ttl 30; namespaces logging", directives)));
    let addresses = |name: &str| {
        let lines = shown.lines().filter_map(|line| line.strip_prefix(name));
        Vec::from_iter(lines.filter(|rest| rest.contains(" IN A ")))
    };
    assert_eq!(addresses("loki.logging.svc.cluster.local. "), ["10 IN A 10.96.56.78"]);
    assert_eq!(addresses("grafana.logging.svc.cluster.local. "), ["10 IN A 10.96.56.78"]);
    assert_eq!(addresses("loki-headless.logging.svc.cluster.local. "), ["10 IN A 192.0.2.1"]);
    assert_eq!(addresses("extra.cluster.local. "), ["10 IN A 192.0.2.1"]);
    assert!(!shown.contains("myapp") && !shown.contains("outside"), "{shown}");
}

#[test]
fn mistakes_in_the_command_are_named() {
    assert!(refusal("records -n absent", None).contains("namespace absent does not exist"));
    assert!(refusal("records logging", None).contains("for a namespace use -n"));
    assert!(refusal("records", Some(". {\n any\n}")).contains("no `kubernetes` directive"));
}

#[test]
fn zonal_names_are_listed_and_explained() {
    let zonal = corefile("zonal", "");
    let run = |command: &str, corefile| {
        text(&format!("{command} --manifests crates/engine/tests/steps/zonal.yaml"), Some(corefile))
    };
    assert!(
        run("records", &zonal)
            .contains("eu-1a.pin._zone.db.apps.svc.cluster.local. 5 IN A 10.244.1.1")
    );
    let plain = corefile("", "");
    for (name, corefile, expected) in [
        ("eu-1a.pin._zone.db", &zonal, "In the topology zone eu-1a"),
        ("eu-1c.pin._zone.db", &zonal, "rack.two.example"),
        ("eu-1c.prefer._zone.db", &zonal, "gives all of its endpoints"),
        ("eu-1a.pin._zone.web", &zonal, "is not headless"),
        ("eu-1a.pin._zone.db", &plain, "Write `zonal`"),
    ] {
        let shown = run(&format!("explain {name}.apps.$S -o json"), corefile);
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn local_and_whoami_are_named_as_sources() {
    for (name, directive) in [("app.localhost", "local"), ("a.test", "whoami")] {
        let shown = text(&format!("explain {name} -o json"), Some(&corefile("", directive)));
        assert!(shown.contains(&format!("`{directive}` answers for {name}")), "{shown}");
    }
}
