//! `autopath @kubernetes` follows each pod's own list, or leaves the search to the pod.

use std::sync::Arc;

use tempfile::NamedTempFile;

use crate::support::{Server, store};

/// Names that end in `.test` exist. Any other outside name is missing, but one that fails.
const WORLD: &str = r#"
    kubernetes cluster.local
    rewrite name suffix .renamed.test. .test.
    template ANY ANY fails.a.b.node.lan {
        rcode SERVFAIL
    }
    template IN AAAA half.a.b.node.lan {
        rcode NXDOMAIN
    }
    template IN A test node.lan own.lan com db {
        match "\.(test|com|db)\.$" "^(wiki|half|both)\..*node\.lan\.$" "^(own|both)\..*own\.lan\.$"
        answer "{{ .Name }} 5 A 192.0.2.1"
        fallthrough
    }
    template IN AAAA test node.lan own.lan com db {
        match "\.(test|com|db)\.$" "^(wiki|both)\..*node\.lan\.$" "^(own|both)\..*own\.lan\.$"
        fallthrough
    }
    template ANY ANY lan b {
        rcode NXDOMAIN
    }"#;

/// Each line is `BASE POD => TARGET`, where `plain` stands for the denial. See `searching.yaml`.
#[track_caller]
fn check(node_domains: Option<&str>, table: &str) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("search {}\n", node_domains.unwrap_or_default())).unwrap();
    let option =
        node_domains.map(|_| format!("{{\nnode_resolv_conf {}\n}}", file.path().display()));
    let corefile =
        format!(". {{\nautopath @kubernetes {}\n{WORLD}\n}}", option.unwrap_or_default());
    let server = Server::over(Arc::new(store("searching.yaml").reader()), &corefile).unwrap();
    for line in table.lines() {
        let [base, pod, "=>", target] = *Vec::from_iter(line.split_whitespace()) else { panic!() };
        let asked = format!("{base}.shop.svc.cluster.local.");
        let reply = server.ask(&format!("{asked} A from 10.244.0.{pod}"));
        let expected = match target {
            "plain" => "NXDOMAIN aa;; cluster.local.".to_owned(),
            _ => format!("; {asked} 5 IN CNAME {target}.;"),
        };
        assert!(reply.contains(&expected), "{line}: {reply}");
    }
}

#[test]
fn the_list_is_the_clusters_the_nodes_and_then_the_pods() {
    check(
        Some("node.lan"),
        "api.data      1 => api.data.svc.cluster.local
         a.b.test      1 => a.b.test
         wiki.a.test   1 => wiki.a.test.node.lan
         own.a.test    1 => own.a.test
         own.a.test    2 => own.a.test.own.lan
         both.a.test   2 => both.a.test.node.lan
         both.a.test   4 => both.a.test.own.lan
         api.data      4 => plain",
    );
}

#[test]
fn the_bare_name_comes_last_only_below_ndots() {
    check(
        Some("node.lan"),
        "a.b.c.d.test    1 => a.b.c.d.test
         a.b.c.d.e.test  1 => plain
         example.com     3 => example.com
         a.b.test        3 => plain
         wiki.a.b        3 => wiki.a.b.node.lan",
    );
}

#[test]
fn a_name_that_may_be_meant_as_it_stands_stays_in_the_cluster() {
    check(
        Some("node.lan"),
        "wiki              1 => plain
         db-0.db           1 => plain
         a.db-0.db         1 => plain
         wiki.later        1 => plain
         db-0.test         1 => plain
         _pg._tcp.test     1 => plain
         pin._zone.test    1 => plain
         a.pin._zone.test  1 => plain",
    );
}

#[test]
fn any_doubt_gives_the_plain_answer() {
    check(
        Some("node.lan"),
        "fails.a.b  1 => plain
         half.a.b   1 => plain
         a.renamed.test 1 => plain
         a.b.test   5 => plain
         a.b.test   6 => plain
         a.b.test   7 => plain
         a.b.test   8 => plain
         a.b.test  99 => plain",
    );
    let unknown_node = "api.data 1 => api.data.svc.cluster.local
        a.b.test   1 => plain
        own.a.test 2 => plain
        a.b.test   4 => a.b.test";
    check(None, unknown_node);
    check(Some("kube-system.svc.cluster.local svc.cluster.local cluster.local"), unknown_node);
    check(Some(&String::from_iter((0..30).map(|n| format!("{n}.lan ")))), "a.b.test 1 => plain");
}
