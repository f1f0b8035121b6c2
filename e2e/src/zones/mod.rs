//! Zone files beside CoreDNS, and transfers to and from real Knot and NSD.

mod answers;
mod fairness;
mod primary;
mod reloading;
mod secondary;
mod signed;
mod tsig;

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use testbed::authority::{self, KNOT, NSD, Zone};
use testbed::server::{Launch, Server};
use testbed::tools;

use super::{Suite, Tests};

pub const SUITE: Suite = Suite::new(
    "zones",
    &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG, tools::COREDNS, KNOT, NSD],
    run,
);

const EXAMPLE: &str = include_str!("../../../crates/engine/tests/steps/example.zone");

#[derive(Clone, Copy, Debug)]
enum Peer {
    Knot,
    Nsd,
}

impl Peer {
    fn start(self, address: SocketAddr, dir: &Path, zones: &[Zone<'_>]) -> Result<Server> {
        let launch = |name, tool: tools::Tool| Launch::binary(name, tool.program).at(address);
        match self {
            Self::Knot => authority::knot(launch("knot", KNOT), address, dir, zones).start(),
            Self::Nsd => authority::nsd(launch("nsd", NSD), address, dir, zones).start(),
        }
    }
}

fn run(tests: &mut Tests) -> Result<()> {
    tests.test("answers are those of CoreDNS", answers::beside_coredns);
    tests.test("a changed file is loaded, and a bad one is not", reloading::file);
    tests.test("auto follows its folder", reloading::folder);
    for peer in [Peer::Knot, Peer::Nsd] {
        tests.test(&format!("{peer:?} copies a file"), || primary::file(peer));
        tests.test(&format!("{peer:?} copies the cluster"), || primary::cluster(peer));
        tests.test(&format!("{peer:?} copies over IPv6, and is notified from `source`"), || {
            primary::from_a_source_over_ipv6(peer)
        });
        tests.test(&format!("secondary follows {peer:?}"), || secondary::follows(peer));
    }
    tests.test("the cluster's serial keeps to the clock", primary::serial_keeps_to_the_clock);
    tests.test("transfers go only to those listed", primary::only_to_those_listed);
    tests.test("a secondary zone expires, and comes back", secondary::expires);
    tests.test("a new replica is ready once it has its zones", secondary::is_awaited_by_ready);
    tests.test("a silent primary delays no other", fairness::a_silent_primary);
    tests.test("a primary gives its serial only over UDP", || fairness::one_transport(false));
    tests.test("a primary gives its serial only over TCP", || fairness::one_transport(true));
    tests.test("a greedy client locks no one out", fairness::a_greedy_client);
    tests.test("TSIG on queries", tsig::queries);
    tests.test("TSIG opens an isolated cluster's zone", primary::the_cluster_to_a_key);
    tests.test("TSIG to Knot", tsig::to_knot);
    tests.test("TSIG from Knot", tsig::from_knot);
    tests.test("a signed zone is served as Knot serves it", signed::as_knot_serves_it);
    Ok(())
}

/// A zone in which `www` has this address. Its timers are so long that only a NOTIFY spreads a change.
fn zone(serial: u32, address: &str) -> String {
    format!(
        "$TTL 60\n@ SOA ns admin {serial} 1d 1d 1w 60\n@ NS ns\nns A 192.0.2.53\nwww A {address}\n"
    )
}

fn serial(server: &Server, zone: &str) -> Result<u32> {
    let reply = server.dig(&format!("{zone} SOA"))?;
    let soa = reply.answer.first().context("it has no SOA record")?;
    Ok(soa.data.split(' ').nth(2).context("the SOA record has no serial")?.parse()?)
}

/// The records of a transfer, as `dig` prints them. `question` is its arguments.
fn transferred(server: &Server, question: &str) -> Result<Vec<String>> {
    let reply = server.dig(&format!("{question} +comments"))?;
    Ok(reply.answer.iter().map(ToString::to_string).collect())
}
