//! Under an allow list, each library must still find every allowed name, and no other.

use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::cluster::objects::{external_name, pod, service};
use testbed::sandbox;
use testbed::server::Launch;
use testbed::upstream::Upstream;

use super::clients::Clients;
use super::names::LIBRARIES;
use crate::policy::policy;
use crate::suite::Tests;

const ZONE: &str = "
api.bank.example. 300 IN CNAME edge.cdn.example.
edge.cdn.example. 300 IN A 192.0.2.1
db.node.example. 300 IN A 192.0.2.2
cloak.bank.example. 300 IN CNAME tracker.example.
tracker.example. 300 IN A 192.0.2.3
secret.example. 300 IN A 192.0.2.4";

/// Each name, and its address if it may have one.
const LOOKUPS: [(&str, Option<&str>); 8] = [
    ("api.bank.example", Some("192.0.2.1")),
    ("db", Some("192.0.2.2")),
    ("web", Some("10.96.28.1")),
    ("bank", Some("192.0.2.1")),
    ("cloak.bank.example", None),
    ("secret.example", None),
    ("a.b.c.d.e.secret.example", None),
    ("leak", None),
];

pub fn run(tests: &mut Tests, clients: &Clients) {
    for (title, directive) in [
        ("a policy's allow list", ""),
        (
            "a policy's allow list with autopath",
            "autopath @kubernetes {\nnode_resolv_conf node.conf\n}",
        ),
    ] {
        tests.test(title, || check(clients, directive));
    }
}

fn check(clients: &Clients, directive: &str) -> Result<()> {
    let rules = json!([
        {"action": "Deny", "domainNames": ["tracker.example"]},
        {"action": "Allow", "domainNames": ["*.bank.example", "db.node.example"]},
        {"action": "Deny", "domainNames": ["*"]},
    ]);
    let mut policy = policy("payments", "", rules);
    policy["spec"]["subject"] = json!({"namespaces": {}});
    let items = [
        policy,
        pod("pay/app", &["127.0.0.1"]),
        service("pay/web", &["10.96.28.1"], &["80"]),
        external_name("pay/bank", "api.bank.example"),
        external_name("pay/leak", "data.secret.example"),
    ];
    let (upstream, [high, low]) = (Upstream::start(ZONE)?, sandbox::port().to_be_bytes());
    let (ip, forward) = (Ipv4Addr::new(127, 53, high, low), upstream.address);
    let corefile = format!(
        ".:53 {{\nbind {ip}\nkubernetes cluster.local\n{directive}\n\
         dns_policy {{\nsearch node.example\n}}\nforward . {forward}\ncache\n}}"
    );
    let _server = (Launch::portolan().corefile(&corefile).args(["--manifests", "cluster.json"]))
        .file("cluster.json", &json!({"kind": "List", "items": items}).to_string())
        .file("node.conf", "search node.example\n")
        .at((ip, 53).into())
        .start()?;
    let resolv_conf = format!(
        "nameserver {ip}\noptions ndots:5\n\
         search pay.svc.cluster.local svc.cluster.local cluster.local node.example\n"
    );
    let cells = Vec::from_iter(LIBRARIES.iter().flat_map(|&by| LOOKUPS.map(|one| (by, one))));
    let lookups = Vec::from_iter(cells.iter().map(|&(library, (name, _))| (library, name.into())));
    for ((printed, _), (library, (name, address))) in
        clients.run(&resolv_conf, &lookups)?.iter().zip(cells)
    {
        let is_missing = printed.contains("not found") || printed.contains("no such host");
        let is_right = address.map_or(is_missing, |address| printed.trim() == address);
        ensure!(is_right, "{library} got {printed:?} for {name}, not {address:?}");
    }
    let asked = upstream.asked();
    let is_allowed =
        |it: &String| it.contains(".bank.example. ") || it.starts_with("db.node.example. ");
    ensure!(asked.iter().all(is_allowed), "the upstream was asked {asked:?}");
    Ok(())
}
