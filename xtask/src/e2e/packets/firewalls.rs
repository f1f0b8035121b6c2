//! The takeover beside other rules on the node.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::stage::{CENTRAL, NODE, SERVICES, Stage};
use crate::e2e::Tests;
use crate::network::{ip, nft};
use crate::server::Launch;
use crate::{dig, wait};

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

    tests.test("it lets go of a node whose address another cache holds too", || {
        ip("address add 10.96.0.10 dev lo")?;
        let untrack = "type filter hook prerouting priority -300; ip daddr 10.96.0.10 notrack";
        let outcome = with_table(&format!("chain raw {{ {untrack}; }}"), || {
            let corefile = ".:53 {\n bind 10.96.0.10\n hosts {\n 192.0.2.5 who.test\n }\n}";
            let other = Launch::portolan().corefile(corefile).at(SERVICES[0]).spawn()?;
            other.process.wait_for_log("Listening on")?;
            let node = stage.start_node()?;
            let gets =
                |answer| stage.pod.inside(|| dig::eventually(SERVICES[0], "who.test", answer));
            gets("A 192.0.2.2")?;
            node.process.freeze()?;
            sleep(Duration::from_secs(3));
            gets("A 192.0.2.5").map(drop)
        });
        ip("address delete 10.96.0.10/32 dev lo").and(outcome)
    });
}

fn with_table(chains: &str, body: impl FnOnce() -> Result<()>) -> Result<()> {
    nft(&format!("table ip other {{ {chains}; }}"))?;
    let outcome = body();
    nft("delete table ip other").and(outcome)
}
