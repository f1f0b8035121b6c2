//! Every kind of record, from a real API server to `dig`, and beside CoreDNS.

mod changes;
mod fixture;
mod options;
mod table;
mod wire;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use portolan_wire::Type;
use testbed::cluster::ControlPlane;
use testbed::compare::{Difference, compare};
use testbed::dig;
use testbed::lookups::Client;
use testbed::server::{Launch, Server};
use testbed::tools::{COREDNS, DIG, ETCD, KUBE_APISERVER};

use self::table::Row;
use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new("records", &[ETCD, KUBE_APISERVER, DIG], run);

pub const COMPARISON: Suite =
    Suite::new("coredns", &[ETCD, KUBE_APISERVER, DIG, COREDNS], run_comparison);

const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

fn run(tests: &mut Tests) -> Result<()> {
    let (plane, upstream) = fixture::start()?;
    let server = start(Launch::portolan(), &plane)?;
    for group in table::groups() {
        tests.test(group.title, || {
            let problems: Vec<_> =
                group.rows.iter().filter_map(|row| check(&server, row).err()).collect();
            let problems: Vec<_> = problems.iter().map(|problem| format!("{problem:#}")).collect();
            ensure!(problems.is_empty(), "{}", problems.join("\n"));
            Ok(())
        });
    }
    tests.test("no cluster name goes upstream", || {
        server.expect("missing.shop.svc.cluster.local A", "NXDOMAIN")?;
        server.expect("missing.example A", "NXDOMAIN")?;
        let asked = upstream.asked();
        ensure!(asked.iter().any(|question| question == "missing.example. A"), "{asked:?}");
        ensure!(!asked.iter().any(|question| question.contains("cluster.local")), "{asked:?}");
        Ok(())
    });
    tests.test("a truncated answer is a sample of the whole set", || samples(&server));
    wire::run(tests, &server);
    options::run(tests, &plane, &upstream);
    changes::run(tests, &plane.api, &server);
    Ok(())
}

fn run_comparison(tests: &mut Tests) -> Result<()> {
    let (plane, _upstream) = fixture::start()?;
    let (portolan, coredns) =
        (start(Launch::portolan(), &plane)?, start(Launch::coredns(), &plane)?);
    for group in table::groups() {
        let (mut same, mut differences) = (Vec::new(), Vec::new());
        for Row { question, answer, why_coredns_differs } in group.rows {
            match why_coredns_differs {
                Some(reason) => differences.push(Difference { question, ours: answer, reason }),
                None => same.push(question),
            }
        }
        tests.test(group.title, || compare(portolan.address, coredns.address, &same, &differences));
    }
    Ok(())
}

fn start(launch: Launch, plane: &ControlPlane) -> Result<Server> {
    let server = launch.corefile(fixture::COREFILE).in_pod(plane)?.start()?;
    server.eventually("db-0.db.shop.svc.cluster.local A", "A 10.244.2.1")?;
    server.eventually("10-244-1-5.shop.pod.cluster.local A", "A 10.244.1.5")?;
    Ok(server)
}

/// Each reply has 7 or more of the 200 records, so the chance that one is never seen is below 1e-8.
fn samples(server: &Server) -> Result<()> {
    let (mut client, large) = (Client::udp(server.address)?, "large.shop.svc.cluster.local");
    for (name, qtype) in [(large, Type::A), (large, Type::SRV), ("large.example", Type::A)] {
        let mut seen = BTreeSet::new();
        for _ in 0..700 {
            let answer = client.ask(name, qtype)?;
            ensure!(answer.records().len() < 32, "the answer was not cut");
            seen.extend(answer.records().map(|record| record.data_text()));
        }
        ensure!(seen.len() == fixture::LARGE, "{name} {qtype} gave {} records", seen.len());
    }
    Ok(())
}

/// Asks over both transports and both families.
fn check(server: &Server, row: &Row) -> Result<()> {
    for ip in LOOPBACKS {
        for transport in ["+notcp", "+tcp"] {
            let question = format!("{} {transport}", row.question);
            let reply =
                dig::expect(SocketAddr::new(ip, server.address.port()), &question, row.answer)?;
            if row.question.contains("cluster.local")
                && !reply.summary().contains("CNAME")
                && reply.status != "SERVFAIL"
            {
                check_authority(&reply)
                    .with_context(|| format!("dig {question}\n{}", reply.text))?;
            }
        }
    }
    Ok(())
}

fn check_authority(reply: &dig::Response) -> Result<()> {
    ensure!(reply.has_flag("aa") && reply.has_flag("ra"), "AA and RA must be set");
    if reply.answer.is_empty() {
        let [soa] = &reply.authority[..] else { anyhow::bail!("a denial must have one SOA") };
        ensure!(
            (&*soa.name, &*soa.rtype) == ("cluster.local.", "SOA"),
            "a denial must have the zone's SOA"
        );
        ensure!(soa.ttl == 5 && soa.data.ends_with(" 5"), "the SOA's TTL and minimum must be 5");
    }
    for record in &reply.answer {
        let ttl = if record.name.starts_with("dns-version.") { 28_800 } else { 5 };
        ensure!(record.ttl == ttl, "the TTL must be {ttl}");
    }
    Ok(())
}
