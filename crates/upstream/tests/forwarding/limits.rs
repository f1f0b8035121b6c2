//! Work in flight: shared, bounded, and finished.

use crate::*;

fn refused(fetch: Fetch) -> String {
    let Fetch::Ready(fetched) = fetch else { panic!("it was taken on") };
    assert_eq!(written(&fetched).rcode, Rcode::REFUSED);
    fetched.failure().unwrap().to_string()
}

#[tokio::test]
async fn identical_questions_share_one_query_up_to_a_limit() {
    let upstream = Script::answering(1).await;
    let resolver = resolver(&[forward(&[&upstream])]);
    let spellings = ["web.example", "WEB.example"].into_iter().cycle();
    let mut fetches: Vec<_> = spellings.take(1024).map(|name| start(&resolver, name)).collect();
    assert!(refused(start(&resolver, "web.example")).contains("this question"));
    // The client that began the lookup leaves.
    fetches.swap_remove(0);
    for fetch in fetches {
        assert_eq!(summary(&finish(fetch).await), "192.0.2.1");
    }
    assert_eq!((upstream.lookups(), resolver.stats().in_flight), (1, 0));
}

#[tokio::test]
async fn max_concurrent_refuses_at_once_and_then_recovers() {
    let upstream = Script::answering(1).await;
    let resolver = resolver(&[Forward { max_concurrent: Some(2), ..forward(&[&upstream]) }]);
    let taken = [start(&resolver, "a"), start(&resolver, "b")];
    assert!(refused(start(&resolver, "c")).contains("max_concurrent"));
    assert_eq!((resolver.stats().max_concurrent_rejects, resolver.stats().in_flight), (1, 2));
    for fetch in taken {
        finish(fetch).await;
    }
    assert_eq!(lookup(&resolver, "c").await, "192.0.2.1");
}

#[tokio::test]
async fn a_flood_on_a_dead_stub_domain_is_bounded_and_spares_other_names() {
    let (silent, good) = (Script::silent().await, Script::answering(2).await);
    let stub = Forward { from: name("dead"), ..forward(&[&silent]) };
    let resolver = resolver(&[stub, forward(&[&good])]);
    for n in 0..3000 {
        start(&resolver, &format!("n{n}.dead"));
    }
    assert_eq!((resolver.stats().in_flight, resolver.stats().max_concurrent_rejects), (2048, 952));
    assert_eq!(lookup(&resolver, "web.example").await, "192.0.2.2");
}

#[tokio::test]
async fn a_thread_with_no_runtime_can_start_a_lookup() {
    let upstream = Script::answering(1).await;
    let resolver = resolver(&[forward(&[&upstream])]);
    let fetch = std::thread::spawn(move || {
        resolver.fetch(Request::new(name("web").as_name(), Type::A), pod(false))
    })
    .join()
    .unwrap();
    assert_eq!(summary(&finish(fetch).await), "192.0.2.1");
}

#[tokio::test]
async fn a_dropped_resolver_finishes_its_lookups_and_leaves_no_task() {
    let upstream = Script::answering(1).await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    let resolver = resolver(&[forward(&[&upstream])]);
    resolver.detect_loops(Name::ROOT);
    let over_tcp = resolver.fetch(Request::new(name("tcp").as_name(), Type::A), pod(true));
    let fetches = [over_tcp, start(&resolver, "udp")];
    drop(resolver);
    for fetch in fetches {
        assert_eq!(summary(&finish(fetch).await), "192.0.2.1");
    }
    eventually("its tasks end", async || tasks() == before).await;
}

#[tokio::test]
async fn a_lookup_outlives_the_query_that_began_it() {
    for has_begun in [false, true] {
        let upstream = Script::answering(1).await;
        let resolver = resolver(&[forward(&[&upstream])]);
        let first = resolver.fetch(Request::new(name("web").as_name(), Type::A), pod(false));
        let Fetch::Pending(mut first) = first else { panic!("nothing is cached") };
        let second = start(&resolver, "web");
        assert!(!has_begun || futures_util::FutureExt::now_or_never(&mut first).is_none());
        drop(first);
        assert_eq!(summary(&finish(second).await), "192.0.2.1");
    }
}

#[tokio::test]
async fn max_concurrent_holds_for_a_directive_that_next_reaches() {
    let (denying, narrow) = (Script::coding(Rcode::NXDOMAIN).await, Script::answering(2).await);
    narrow.hold(true);
    let resolver = resolver(&[
        Forward { next: vec![Rcode::NXDOMAIN], ..forward(&[&denying]) },
        Forward { max_concurrent: Some(1), ..forward(&[&narrow]) },
    ]);
    let first = start(&resolver, "a");
    eventually("it is passed on", async || narrow.lookups() == 1).await;
    assert_eq!(lookup(&resolver, "b").await, "REFUSED");
    narrow.hold(false);
    assert_eq!(summary(&finish(first).await), "192.0.2.2");
    assert_eq!(lookup(&resolver, "b").await, "192.0.2.2");
}

#[tokio::test]
async fn blocks_with_one_upstream_share_its_sockets() {
    let (upstream, resources) = (Script::answering(1).await, Resources::default());
    let mut resolvers = Vec::new();
    for force_tcp in [false, true] {
        for _ in 0..600 {
            let forward = Forward { force_tcp, expire: NEVER, ..forward(&[&upstream]) };
            let resolver = resolver_with(&[forward], resources.clone());
            assert_eq!(lookup(&resolver, "web").await, "192.0.2.1");
            resolvers.push(resolver);
        }
    }
    let reuse = resolvers.iter().flat_map(|resolver| resolver.stats().upstreams.remove(0).reuse);
    let reused = |proto| reuse.clone().filter(|r| r.proto == proto).map(|r| r.hits).sum::<u64>();
    assert!(reused("udp") >= 200, "{}", reused("udp"));
    assert_eq!(reused("tcp"), 599);
}

#[tokio::test]
async fn a_flood_of_stalled_names_leaves_a_quiet_client_its_room_and_its_connections() {
    let mut stalled = std::collections::HashSet::new();
    let upstream = Script::new(move |asked| {
        if asked.query().question.name.is_within(name("stalled").as_name()) {
            stalled.insert(asked.from);
        }
        Vec::from_iter((!stalled.contains(&asked.from)).then(|| asked.address(1, 300)))
    })
    .await;
    let resolver =
        resolver(&[Forward { force_tcp: true, max_concurrent: Some(80), ..forward(&[&upstream]) }]);
    let mut flood: Vec<_> = (0..80).map(|n| start(&resolver, &format!("{n}.stalled"))).collect();
    eventually("the flood is sent", async || upstream.lookups() == 80).await;

    let quiet = Asker { address: [10, 244, 0, 6].into(), used_tcp: false };
    let fetched = finish(resolver.fetch(Request::new(name("web").as_name(), Type::A), quiet)).await;
    assert_eq!(summary(&fetched), "192.0.2.1");
    assert_eq!(summary(&finish(flood.remove(0)).await), "REFUSED");
}
