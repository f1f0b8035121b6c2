//! `multicluster`, with the answers of CoreDNS 1.13.1 as the expected values.
//!
//! If the `coredns` on `PATH` has the option, it is asked the same questions.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{endpoint, host, service, slice, unready, with};
use testbed::server::{Launch, Server};
use testbed::{process, tools, wait};

use super::custom::Kind;
use crate::Tests;

const IMPORT: Kind = Kind::new("multicluster.x-k8s.io", "v1alpha1", "ServiceImport");
const COREFILE: &str = ". {
    kubernetes cluster.local clusterset.local in-addr.arpa {
        multicluster clusterset.local
    }
}";

/// The question, the answer, and CoreDNS's if it differs. `@` is `red.svc.clusterset.local`, and an
/// SRV record has only its port and target.
const TABLE: &str = r#"
web.@ A | A 10.42.0.1
web.@ AAAA | AAAA fd00:42::1
web.@ TXT | NODATA
_http._tcp.web.@ SRV | SRV 80 web.@.
_other._tcp.web.@ SRV | NXDOMAIN
web-0.east.web.@ A | A 10.1.0.9
db.@ A | A 10.1.0.1, A 10.2.0.1, A 10.2.0.2
db.@ AAAA | AAAA fd00:1::1
db-0.east.db.@ A | A 10.1.0.1
db-0.east.db.@ AAAA | AAAA fd00:1::1
db-0.west.db.@ A | A 10.2.0.1
db-0.west.db.@ AAAA | NODATA
10-2-0-2.west.db.@ A | A 10.2.0.2
db-1.east.db.@ A | NXDOMAIN
db-0.north.db.@ A | NXDOMAIN
db-0.db.@ A | NXDOMAIN
_sql._tcp.db.@ SRV | SRV 5432 db-0.east.db.@., SRV 5432 db-0.west.db.@., SRV 5432 10-2-0-2.west.db.@.
empty.@ A | NXDOMAIN
local.@ A | NXDOMAIN
@ A | NODATA
db.red.svc.cluster.local A | NXDOMAIN
local.red.svc.cluster.local A | A 10.96.8.8
east.db.@ A | NODATA | NXDOMAIN
dns-version.clusterset.local TXT | TXT "1.0.0" | TXT "1.1.0"
-x 10.42.0.1 | PTR web.@. | NXDOMAIN
-x 10.2.0.1 | PTR db-0.west.db.@. | no reply"#;

pub fn run(tests: &mut Tests, plane: &ControlPlane) {
    tests.test("multicluster answers as the specification says, and follows changes", || {
        fill(plane)?;
        let portolan = Launch::portolan().corefile(COREFILE).in_pod(plane)?.start()?;
        wait::until("the imports", || check(&portolan, 1))?;
        if has_multicluster()? {
            let coredns = Launch::coredns().corefile(COREFILE).in_pod(plane)?.start()?;
            wait::until("CoreDNS's imports", || check(&coredns, 2))?;
            println!("    CoreDNS gave its recorded answers");
        } else {
            println!(
                "    NOT COMPARED: this CoreDNS has no `multicluster`. Put 1.12.2 or later on PATH"
            );
        }
        plane.api.delete(&imported("db-west", "db", "west", &[]))?;
        portolan.eventually("db.red.svc.clusterset.local A", "A 10.1.0.1")?;
        plane.api.delete(&IMPORT.object("red/web", json!({})))?;
        portolan.eventually("web.red.svc.clusterset.local A", "NXDOMAIN").map(drop)
    });
}

/// The option came in 1.12.2.
fn has_multicluster() -> Result<bool> {
    let version = process::output(tools::COREDNS.command().arg("-version"))?;
    let numbers = version.split(['-', '.', '\n']).skip(1).map_while(|part| part.parse().ok());
    Ok(Vec::<u32>::from_iter(numbers) >= vec![1, 12, 2])
}

fn imported(name: &str, import: &str, cluster: &str, endpoints: &[Value]) -> Value {
    let mut slice = slice(&format!("red/{name}"), import, &["sql:5432"], endpoints);
    slice["metadata"]["labels"] = json!({
        "multicluster.kubernetes.io/service-name": import,
        "multicluster.kubernetes.io/source-cluster": cluster,
    });
    slice
}

fn fill(plane: &ControlPlane) -> Result<()> {
    IMPORT.define(plane)?;
    IMPORT.allow(plane)?;
    let import = |key, kind, port, number| {
        let ports = json!([{"name": port, "port": number, "protocol": "TCP"}]);
        IMPORT.object(key, json!({"spec": {"type": kind, "ports": ports}}))
    };
    plane.api.create_all([
        with(
            import("red/web", "ClusterSetIP", "http", 80),
            json!({"spec": {"ips": ["10.42.0.1", "fd00:42::1"]}}),
        ),
        import("red/db", "Headless", "sql", 5432),
        import("red/empty", "Headless", "sql", 5432),
        imported("web-east", "web", "east", &[host("web-0", "10.1.0.9")]),
        imported(
            "db-east",
            "db",
            "east",
            &[host("db-0", "10.1.0.1"), unready(host("db-1", "10.1.0.2"))],
        ),
        imported("db-east-6", "db", "east", &[host("db-0", "fd00:1::1")]),
        imported("db-west", "db", "west", &[host("db-0", "10.2.0.1"), endpoint("10.2.0.2")]),
        service("red/local", &["10.96.8.8"], &["80"]),
    ])
}

/// Takes each answer from this column of the table, or from the last that the row has.
fn check(server: &Server, column: usize) -> Result<()> {
    let table = TABLE.trim().replace('@', "red.svc.clusterset.local");
    for row in table.lines() {
        let cells = Vec::from_iter(row.split(" | "));
        let expected = cells[column.min(cells.len() - 1)];
        if expected == "no reply" {
            ensure!(server.dig(&format!("{} +timeout=1", cells[0])).is_err(), "{row}");
            continue;
        }
        let mut response = server.dig(cells[0])?;
        for record in response.answer.iter_mut().filter(|record| record.rtype == "SRV") {
            record.data = Vec::from_iter(record.data.split(' ').skip(2)).join(" ");
        }
        response.expect(expected).with_context(|| cells[0].to_owned())?;
    }
    Ok(())
}
