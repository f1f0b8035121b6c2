//! The takeover beside other rules on the node.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::network::nft;
use testbed::{dig, wait};

use super::stage::{CENTRAL, NODE, SERVICES, Stage};
use crate::Tests;

pub fn run(tests: &mut Tests, stage: &Stage) {
    let [pod, _] = stage.pod.addresses;
    for (what, hook, rules, by_udp, by_tcp) in [
        (
            "allows the Service's address",
            "input",
            format!("ip daddr 10.96.0.10 th dport 53 accept; ip saddr {pod} drop"),
            NODE,
            NODE,
        ),
        ("drops queries", "input", format!("ip saddr {pod} drop"), CENTRAL, CENTRAL),
        ("drops TCP", "input", format!("ip saddr {pod} tcp dport 53 drop"), NODE, CENTRAL),
        (
            "drops untracked replies",
            "output",
            format!("ct state established accept; ip daddr {pod} drop"),
            CENTRAL,
            CENTRAL,
        ),
    ] {
        tests.test(&format!("a pod is answered behind a firewall that {what}"), || {
            let _node = stage.start_node()?;
            stage.eventually(NODE)?;
            let chain = format!("type filter hook {hook} priority 0; {rules}");
            with_table(&format!("chain filter {{ {chain}; }}"), || {
                let ask = |flags: &str, expected: &str| {
                    let question = format!("who.test +timeout=2 {flags}");
                    stage
                        .pod
                        .inside(|| dig::expect(SERVICES[0], &question, &format!("A {expected}")))
                };
                let round = || ask("", by_udp).and(ask("+tcp", by_tcp)).map(drop);
                wait::until("the way round", round)?;
                // A pause must not make the rules forget.
                sleep(Duration::from_secs(3));
                wait::until("the same again", round)?;
                let is_bypassed = nft("list set ip portolan bypassed")?.contains(&pod.to_string());
                ensure!(is_bypassed == (by_tcp == CENTRAL));
                wait::until("other clients to stay", || stage.all_get_at(&SERVICES[1..], NODE))
            })
        });
    }
}

fn with_table(chains: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
    nft(&format!("table ip other {{ {chains}; }}"))?;
    let outcome = body();
    nft("delete table ip other").and(outcome)
}
