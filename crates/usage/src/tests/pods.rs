//! Which pod sent a query, when its address has no owner yet or changes hands.

use portolan_records::{Change, Kind, Lifecycle, NodeId, ReportDelay, Stage};

use super::*;

fn staged(name: &str, stage: Stage, since: u32) -> Change {
    let mut pod = pod(name, WEB);
    pod.lifecycle = Lifecycle { node: Some(NodeId::of("a")), since, stage };
    pod.addresses.retain(|_| !matches!(stage, Stage::Starting(_)));
    Change::Put(Object::Pod(pod))
}

fn starting(name: &str) -> Change {
    staged(name, Stage::Starting(ReportDelay::Brief), T0)
}

fn deleted(name: &str) -> Change {
    Change::Delete(Kind::Pod, key(name))
}

/// Makes each round of changes, a second apart, and then asks a name that tells the round.
fn run(rounds: Vec<Vec<Change>>, collects_each_round: bool) -> Vec<String> {
    let (mut store, mut server) = (store(Vec::new()), Server::new(1 << 20));
    let last = rounds.len() - 1;
    for (round, changes) in rounds.into_iter().enumerate() {
        changes.into_iter().for_each(|change| store.apply(change));
        store.publish();
        server.state = store.reader().load();
        if round < last {
            server.ask(WEB, "always.test", Conclusion::Found);
        }
        if collects_each_round {
            server.collect();
        }
        server.now += 1;
    }
    server.now += 30;
    let uses = server.uses();
    let mut found = Vec::from_iter(
        uses.iter().map(|it| format!("{} {}", it.workload.name, it.lookups().total)),
    );
    found.sort();
    found
}

#[test]
fn a_query_goes_to_the_pod_that_had_the_address_then() {
    let running = |name, since| staged(name, Stage::Running, since);
    let terminating = || staged("shop/old-1", Stage::Terminating(T0 + 30), T0 - 900);
    for (rounds, expected) in [
        (vec![vec![starting("shop/new-1")], vec![running("shop/new-1", T0)]], &["new 1"][..]),
        (
            vec![
                vec![starting("shop/job-1")],
                vec![running("shop/job-1", T0), deleted("shop/job-1")],
            ],
            &["job 1"],
        ),
        (vec![vec![starting("shop/stuck-1")], vec![]], &["10.1.0.1 1"]),
        (
            vec![vec![running("shop/old-1", T0 - 900), deleted("shop/old-1")], vec![]],
            &["10.1.0.1 1"],
        ),
        (
            vec![
                vec![running("shop/old-1", T0 - 900)],
                vec![deleted("shop/old-1"), running("data/new-1", T0 + 1)],
                vec![deleted("data/new-1")],
            ],
            &["new 1", "old 1"],
        ),
        (
            vec![vec![terminating(), starting("data/new-1")], vec![running("data/new-1", T0)]],
            &["new 1"],
        ),
        (
            vec![vec![terminating(), starting("data/new-1")], vec![running("data/new-1", T0 + 9)]],
            &["old 1"],
        ),
    ] {
        for collects_each_round in [false, true] {
            assert_eq!(run(rounds.clone(), collects_each_round), expected, "{rounds:?}");
        }
    }
}
