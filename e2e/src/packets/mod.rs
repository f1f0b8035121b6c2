//! The node-cache image's packet rules, with real packets between network namespaces.

mod failures;
mod firewalls;
mod iptables;
mod node_cache;
mod stage;

use std::net::IpAddr;

use anyhow::{Result, ensure};
use testbed::network::nft;
use testbed::process::output;
use testbed::{server, tools, wait};

use self::stage::{CENTRAL, METRICS, NODE, Stage};
use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("packets", &[tools::DIG, tools::NFT, tools::IPTABLES, tools::CONNTRACK], run);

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
        ensure!(server::metric(METRICS, "portolan_node_serving", &[])? == 1.0);
        let as_central = ["server=\"dns://10.96.0.10:53\""];
        ensure!(server::metric(METRICS, "coredns_dns_requests_total", &as_central)? > 0.0);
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

    tests.test("the server sees the pod's address", || {
        let node = stage.start_node()?;
        stage.eventually(NODE)?;
        let is_logged = |pod: &IpAddr| node.process.wait_for_log(&pod.to_string()).map(drop);
        stage.pod.addresses.iter().try_for_each(is_logged)
    });

    tests.test("a stop leaves nothing on the node", || {
        stage.remove_link()?;
        let before = stage.node_state()?;
        let mut node = stage.start_node()?;
        ensure!(stage.node_state()? != before);
        ensure!(node.process.terminate()?.success());
        ensure!(stage.node_state()? == before, "{}", stage.node_state()?);
        stage.all_get(CENTRAL)
    });

    failures::run(tests, &stage);
    firewalls::run(tests, &stage);
    stage.remove_link()?;
    node_cache::run(tests, &stage);
    Ok(())
}
