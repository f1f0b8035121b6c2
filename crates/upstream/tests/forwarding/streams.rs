//! Pooled and pipelined connections.

use std::collections::{HashMap, HashSet};

use crate::*;

fn over_tcp(upstream: &Script) -> Forward {
    Forward { force_tcp: true, expire: NEVER, ..forward(&[upstream]) }
}

fn connections(upstream: &Script) -> usize {
    upstream.asked(Type::A).iter().map(|asked| asked.from).collect::<HashSet<_>>().len()
}

fn echo_number(asked: &Asked) -> Vec<u8> {
    let name = asked.query().question.name.to_string();
    asked.address(name.trim_end_matches('.').parse().unwrap_or(0), 300)
}

async fn expect_own_answers(fetches: Vec<Fetch>) {
    for (n, fetch) in fetches.into_iter().enumerate() {
        assert_eq!(summary(&finish(fetch).await), format!("192.0.2.{n}"));
    }
}

#[tokio::test]
async fn one_connection_serves_queries_in_a_row() {
    let upstream = Script::answering(1).await;
    let resolver = resolver(&[over_tcp(&upstream)]);
    for n in 0..5 {
        assert_eq!(lookup(&resolver, &n.to_string()).await, "192.0.2.1");
    }
    // A health check on a stalled machine can take a second one.
    assert!(connections(&upstream) <= 2);
}

#[tokio::test]
async fn a_burst_is_pipelined_on_a_few_connections() {
    for (max_idle_conns, expected) in [(None, 4), (Some(1), 1)] {
        let upstream = Script::new(|asked| vec![echo_number(asked)]).await;
        upstream.hold(true);
        let resolver = resolver(&[Forward { max_idle_conns, ..over_tcp(&upstream) }]);
        let fetches = (0..250).map(|n| start(&resolver, &n.to_string())).collect();
        eventually("all are sent before any reply", async || upstream.lookups() == 250).await;
        upstream.hold(false);
        expect_own_answers(fetches).await;
        assert_eq!(connections(&upstream), expected);
    }
}

#[tokio::test]
async fn replies_may_come_in_any_order() {
    let mut owed = Vec::new();
    let upstream = Script::new(move |asked| {
        owed.insert(0, echo_number(asked));
        if owed.len() == 3 { std::mem::take(&mut owed) } else { Vec::new() }
    })
    .await;
    let resolver =
        resolver(&[Forward { max_idle_conns: Some(1), max_fails: 0, ..over_tcp(&upstream) }]);
    expect_own_answers((0..3).map(|n| start(&resolver, &n.to_string())).collect()).await;
}

#[tokio::test]
async fn a_server_that_closes_after_a_few_queries_loses_none() {
    let mut served = HashMap::new();
    let upstream = Script::new(move |asked| {
        let count = served.entry(asked.from).and_modify(|count| *count += 1).or_insert(1);
        vec![if *count <= 5 { echo_number(asked) } else { Vec::new() }]
    })
    .await;
    let resolver = resolver(&[over_tcp(&upstream)]);
    expect_own_answers((0..60).map(|n| start(&resolver, &n.to_string())).collect()).await;
}

#[tokio::test]
async fn a_server_that_closes_at_once_is_a_failure() {
    let upstream = Script::new(|_| vec![Vec::new()]).await;
    let fetched = finish(start(&resolver(&[over_tcp(&upstream)]), "web")).await;
    assert!(matches!(fetched.failure(), Some(Failure::Upstream { fault: Fault::Closed, .. })));
    assert_eq!(upstream.lookups(), 1);
}

#[tokio::test]
async fn an_idle_connection_expires() {
    let upstream = Script::answering(1).await;
    let expire = Duration::from_millis(20);
    let resolver = resolver(&[Forward { expire, ..over_tcp(&upstream) }]);
    for _ in 0..2 {
        assert_eq!(lookup(&resolver, "web").await, "192.0.2.1");
        eventually("it is closed", async || upstream.open_connections() == 0).await;
    }
}

#[tokio::test]
async fn a_connection_that_has_gone_silent_is_replaced() {
    let mut first = None;
    let upstream = Script::new(move |asked| {
        let dead = *first.get_or_insert(asked.from) == asked.from;
        Vec::from_iter((!dead).then(|| asked.address(1, 300)))
    })
    .await;
    let read_timeout = Duration::from_millis(500);
    let resolver =
        resolver(&[Forward { read_timeout, max_idle_conns: Some(1), ..over_tcp(&upstream) }]);
    eventually("a new one answers", async || lookup(&resolver, "web").await == "192.0.2.1").await;
}

#[tokio::test]
async fn an_old_connection_finishes_its_queries_and_takes_no_more() {
    let upstream = Script::new(|asked| vec![echo_number(asked)]).await;
    upstream.hold(true);
    let (max_age, max_idle_conns) = (Some(Duration::from_nanos(1)), Some(1));
    let resolver = resolver(&[Forward { max_age, max_idle_conns, ..over_tcp(&upstream) }]);
    let fetches = (0..3).map(|n| start(&resolver, &n.to_string())).collect();
    eventually("all are sent before any reply", async || upstream.lookups() == 3).await;
    upstream.hold(false);
    expect_own_answers(fetches).await;
    assert_eq!(connections(&upstream), 3);
    eventually("the old ones are closed", async || upstream.open_connections() <= 1).await;
}
