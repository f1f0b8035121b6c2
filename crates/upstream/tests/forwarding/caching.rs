//! The cache in front of real lookups. Its rules are tested beside it, with no clock.

use std::time::Instant;

use portolan_corefile::config::{Prefetch, ServeStale};
use portolan_upstream::{Hit, Kind};

use crate::*;

fn caching(forward: Forward, config: config::Cache) -> Arc<Resolver> {
    Resolver::new(&[forward], Some(Cache::new(&config)), Handle::current()).unwrap()
}

/// What the cache will say for `web` in `seconds`.
fn cached_in(resolver: &Arc<Resolver>, seconds: u64) -> Option<(Hit, String)> {
    let (mut answer, web) = (Answer::default(), name("web"));
    let then = Instant::now() + Duration::from_secs(seconds);
    let hit = resolver.cached(Request::new(web.as_name(), Type::A), then, &mut answer)?;
    Some((hit, answer.records().next()?.data_text()))
}

/// A resolver whose answer for `web` has just expired.
async fn expired(forward: impl FnOnce(&Script) -> Forward) -> (Arc<Script>, Arc<Resolver>) {
    let upstream = Script::new(|asked| vec![asked.address(1, 1)]).await;
    let resolver = caching(forward(&upstream), config::Cache::default());
    lookup(&resolver, "web").await;
    eventually("it expires", async || cached_in(&resolver, 0).is_none()).await;
    (upstream, resolver)
}

#[tokio::test]
async fn a_hit_allocates_nothing() {
    let upstream = Script::answering(1).await;
    let config = config::Cache { prefetch: Some(Prefetch::new(2)), ..Default::default() };
    let (resolver, web) = (caching(forward(&[&upstream]), config), name("WEB"));
    lookup(&resolver, "web").await;
    let (mut answer, now) = (Answer::default(), Instant::now());
    let mut hit = |seconds| {
        answer.reset(512);
        let then = now + Duration::from_secs(seconds);
        let hit = resolver.cached(Request::new(web.as_name(), Type::A), then, &mut answer);
        assert_eq!(hit, Some(Hit { kind: Kind::Success, stale: false }));
        assert_eq!(answer.records().len(), 1);
    };
    hit(0);
    assert_eq!(allocation_counter::measure(|| (0..100).for_each(hit)).count_total, 0);
    assert_eq!(upstream.lookups(), 1);
}

#[tokio::test]
async fn a_cache_outlives_its_resolver() {
    let (upstream, cache) = (Script::answering(1).await, Cache::new(&Default::default()));
    let start = || Resolver::new(&[forward(&[&upstream])], Some(cache.clone()), Handle::current());
    lookup(&start().unwrap(), "web").await;
    assert_eq!(cached_in(&start().unwrap(), 0).unwrap().1, "192.0.2.1");
}

#[tokio::test]
async fn a_hit_starts_its_own_prefetch_or_stale_refresh() {
    let prefetch = config::Cache { prefetch: Some(Prefetch::new(1)), ..Default::default() };
    let immediate = config::Cache { serve_stale: Some(ServeStale::WRITTEN), ..Default::default() };
    for (config, age, stale) in [(prefetch, 2800, false), (immediate, 3100, true)] {
        let upstream = Script::new(|asked| vec![asked.address(1, 3000)]).await;
        let resolver = caching(forward(&[&upstream]), config);
        lookup(&resolver, "web").await;
        upstream.set(|asked| vec![asked.address(2, 3000)]);
        for _ in 0..10 {
            let (hit, address) = cached_in(&resolver, age).unwrap();
            assert_eq!((hit.stale, address.as_str()), (stale, "192.0.2.1"));
        }
        eventually("it is new", async || cached_in(&resolver, 0).unwrap().1 == "192.0.2.2").await;
        assert_eq!(upstream.lookups(), 2);
    }
}

#[tokio::test]
async fn a_slow_refresh_gives_the_stale_answer_and_then_replaces_it() {
    let (upstream, resolver) = expired(|upstream| forward(&[upstream])).await;
    upstream.hold(true);
    upstream.set(|asked| vec![asked.address(2, 300)]);
    let fetched = finish(start(&resolver, "web")).await;
    assert!(fetched.is_stale() && fetched.failure().is_none());
    assert_eq!(summary(&fetched), "192.0.2.1");
    assert!(matches!(start(&resolver, "web"), Fetch::Ready(later) if later.is_stale()));

    upstream.hold(false);
    eventually("it is replaced", async || lookup(&resolver, "web").await == "192.0.2.2").await;
    assert_eq!(upstream.lookups(), 2);
}

#[tokio::test]
async fn a_stale_answer_is_better_than_servfail_or_a_refusal() {
    let narrow = |upstream: &Script| Forward { max_concurrent: Some(1), ..forward(&[upstream]) };
    let (upstream, resolver) = expired(narrow).await;
    upstream.set(|asked| vec![asked.code(Rcode::SERVFAIL)]);
    let other = start(&resolver, "other");
    assert!(matches!(start(&resolver, "web"), Fetch::Ready(fetched) if fetched.is_stale()));
    assert_eq!(summary(&finish(other).await), "SERVFAIL");
    assert_eq!(lookup(&resolver, "web").await, "192.0.2.1");
}
