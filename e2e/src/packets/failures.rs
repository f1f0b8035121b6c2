//! Whatever befalls the node's cache, queries go on to the central replica.

use std::thread::sleep;
use std::time::Duration;

use anyhow::ensure;
use testbed::lookups::Client;
use testbed::network::nft;
use testbed::process::Signal;
use testbed::{http, wait};

use super::stage::{CENTRAL, NODE, READY, SERVICES, Stage, who};
use crate::Tests;

pub fn run(tests: &mut Tests, stage: &Stage) {
    tests.test("starts and stops lose no query", || {
        stage.without_loss(|| {
            for _ in 0..2 {
                let mut node = stage.start_node()?;
                stage.eventually(NODE)?;
                ensure!(node.process.terminate()?.success());
            }
            Ok(())
        })
    });

    tests.test("a connection stays with the server that it was opened with", || {
        let mut earlier = stage.pod.inside(|| Client::tcp(SERVICES[0]))?;
        let node = stage.node().spawn()?;
        // Each round keeps the connections from their idle timeout.
        let mut later = wait::until("the takeover", || {
            let mut later = stage.pod.inside(|| Client::tcp(SERVICES[0]))?;
            ensure!(who(&mut earlier)? == CENTRAL && who(&mut later)? == NODE);
            Ok(later)
        })?;
        ensure!(who(&mut earlier)? == CENTRAL);
        node.process.freeze()?;
        sleep(Duration::from_secs(3));
        stage.all_get(CENTRAL)?;
        node.process.thaw()?;
        ensure!(who(&mut later)? == NODE);
        Ok(())
    });

    tests.test("after kill -9 the next query is answered, from the same port too", || {
        let mut node = stage.start_node()?;
        let mut client = stage.pod.inside(|| Client::udp(SERVICES[0]))?;
        let mut gets = |expected: &str| {
            ensure!(who(&mut client)? == expected);
            Ok(())
        };
        wait::until("the takeover", || gets(NODE))?;
        node.process.kill()?;
        gets(CENTRAL).and(stage.all_get(CENTRAL))?;
        ensure!(!nft("list tables")?.contains("portolan"));
        node.process.restart()?;
        wait::until("the takeover", || gets(NODE))
    });

    tests.test("a stopped process gets no query after 3 s, and has them back when it runs", || {
        let node = stage.start_node()?;
        node.process.freeze()?;
        // The kernel ends the lease, however busy the machine is.
        sleep(Duration::from_secs(3));
        stage.all_get(CENTRAL)?;
        node.process.thaw()?;
        stage.eventually(NODE)
    });

    tests.test("without NET_ADMIN it names the cure, and is not ready", || {
        // It cannot make the link, so it uses the one that a killed cache has left.
        drop(stage.start_node()?);
        let launch = stage.node().under(&["setpriv", "--bounding-set=-net_admin"]);
        let node = launch.arg("-setupinterface=false").spawn()?;
        node.process.wait_for_log("NET_ADMIN capability")?;
        ensure!(http::get(READY, "/ready")?.status == 503);
        stage.all_get(CENTRAL)
    });

    tests.test("the rules outlast a flush and a reload", || {
        let node = stage.start_node()?;
        nft("flush ruleset")?;
        stage.proxy()?;
        ensure!(nft("delete table ip portolan").is_err(), "only their owner may remove them");
        stage.without_loss(|| {
            node.process.signal(Signal::USR1)?;
            node.process.wait_for_log("Reloading complete")?;
            stage.eventually(NODE)
        })
    });
}
