//! The takeover of the DNS Service's address, with real packets between network namespaces.

mod failures;
mod firewalls;
mod node_cache;
mod stage;

use std::net::{TcpListener, UdpSocket};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::stage::{CENTRAL, HTTP, NODE, SERVICES, Stage};
use super::{Suite, Tests};
use crate::network::nft;
use crate::process::output;
use crate::tools::{self, Tool};
use crate::{dig, http, server, wait};

const ETHTOOL: Tool = Tool::debian("ethtool", "ethtool");

pub const SUITE: Suite = Suite::new(
    "packets",
    &[tools::DIG, tools::NFT, tools::IPTABLES, tools::CONNTRACK, ETHTOOL],
    run,
);

fn run(tests: &mut Tests) -> Result<()> {
    let stage = Stage::new()?;
    tests.test("pods and the host are answered on the node, with no conntrack entry", || {
        let _node = stage.start_node()?;
        wait::until("a round that leaves no entry", || {
            output(tools::CONNTRACK.command().arg("--flush"))?;
            stage.all_get(NODE)?;
            let entries = output(tools::CONNTRACK.command().arg("--dump"))?;
            ensure!(!entries.contains("udp") && !entries.contains("tcp"), "{entries}");
            Ok(())
        })?;
        ensure!(server::metric(HTTP, "portolan_node_serving", &[])? == 1.0);
        let as_central = ["server=\"dns://10.96.0.10:53\""];
        ensure!(server::metric(HTTP, "coredns_dns_requests_total", &as_central)? > 0.0);
        Ok(())
    });

    tests.test(
        "a ruleset that is saved meanwhile loads, and brings back none of our rules",
        || {
            let mut node = stage.start_node()?;
            let saved = nft("list table ip portolan")? + &nft("list table ip6 portolan")?;
            node.process.kill()?;
            nft(&saved)?;
            ensure!(!nft("list tables")?.contains("portolan"));
            Ok(())
        },
    );

    tests.test("a block that forwards to loopback still reaches the server", || {
        let _node = stage.start_node()?;
        dig::eventually(SERVICES[0], "relayed.test", "A 10.96.0.10").map(drop)
    });

    tests.test("checksums are right where no device computes them", || {
        let offload = |link: &str, state: &str| {
            output(ETHTOOL.command().args(["--offload", link, "tx", state, "rx", state])).map(drop)
        };
        let set =
            |state| offload(stage.pod.name, state).and(stage.pod.inside(|| offload("eth0", state)));
        let _node = stage.start_node()?;
        set("off")?;
        stage.eventually(NODE).and(set("on"))
    });

    tests.test("the server sees the pod's address, and gives the Service's as its own", || {
        let node = stage.start_node()?;
        for (service, pod) in SERVICES.into_iter().zip(stage.pod.addresses) {
            let kind = if pod.is_ipv4() { "A" } else { "AAAA" };
            let (question, own) = (format!("ns.dns.cluster.local {kind}"), service.ip());
            stage.pod.inside(|| dig::eventually(service, &question, &format!("{kind} {own}")))?;
            node.process.wait_for_log(&pod.to_string())?;
        }
        Ok(())
    });

    tests.test("it needs none of the node's ports, and opens none to the neighbours", || {
        let ports = [53, 8080, 8181, 9153];
        let _held = ports.map(|port| TcpListener::bind(("::", port)).unwrap());
        let _held = UdpSocket::bind(("::", 53))?;
        let node = stage.start_node()?;
        stage.eventually(NODE)?;
        ensure!(http::get(HTTP, "/health")?.status == 200);

        let line = node.process.wait_for_log(&format!("Listening on {}", stage.pod.gateways[0]))?;
        let listener = line.split(' ').find_map(|word| word.parse().ok()).context("no address")?;
        stage.pod.inside(|| {
            let reached = std::net::TcpStream::connect_timeout(&listener, Duration::from_secs(1));
            ensure!(reached.is_err(), "a pod reached {listener}");
            ensure!(dig::dig((stage.pod.gateways[0], 5353).into(), "other.test").is_err());
            Ok(())
        })?;
        dig::expect(([127, 0, 0, 1], 5353).into(), "other.test", "A 192.0.2.3").map(drop)
    });

    tests.test("a stop leaves nothing on the node", || {
        let before = stage.node_state()?;
        let mut node = stage.start_node()?;
        ensure!(stage.node_state()? != before);
        ensure!(node.process.terminate()?.success());
        ensure!(stage.node_state()? == before, "{}", stage.node_state()?);
        stage.all_get(CENTRAL)
    });

    failures::run(tests, &stage);
    firewalls::run(tests, &stage);
    node_cache::run(tests, &stage);
    Ok(())
}
