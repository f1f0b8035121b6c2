//! The metrics of each block: its directives, their gauges, and its cache.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use portolan_engine::{Blocks, Route};
use portolan_upstream::{Cache, Kind};

use super::counters::Counters;
use super::{Exposition, Scope};
use crate::observe::Pipeline;
use crate::observe::per_thread::Count;

pub fn export(out: &mut Exposition, blocks: &Blocks, pipelines: &[Arc<Pipeline>]) {
    let mut caches = Vec::new();
    let mut scopes = HashSet::new();
    for (route, context) in pipelines.iter().flat_map(|pipeline| pipeline.routes()) {
        if let Some(scope) = &context.scope {
            // Two blocks with one zone and one view's name have the same labels, and so one scope.
            let is_first = scopes.insert(Arc::as_ptr(scope));
            block(out, route, scope, is_first, &mut caches);
        }
    }
    // Gauges do not add up, so where two blocks report the same one, the highest value is used.
    let mut levels = BTreeMap::<_, f64>::new();
    for (series, value) in blocks.iter().flat_map(|block| block.gauges()) {
        levels.entry(series).and_modify(|level| *level = level.max(value)).or_insert(value);
    }
    for (series, value) in levels {
        let labels: Vec<_> =
            series.labels.iter().map(|(label, value)| (*label, &**value)).collect();
        out.gauge((series.name, series.help), &labels, value);
    }
}

/// A cache that several keys or listeners share gives its own figures once, under the first.
fn block(
    out: &mut Exposition,
    route: &Route,
    scope: &Scope,
    is_first: bool,
    reported: &mut Vec<*const Cache>,
) {
    for name in route.block.config.enabled().filter(|_| is_first) {
        let labels = [
            ("server", &*scope.server),
            ("zone", &scope.zone),
            ("view", &scope.view),
            ("name", name),
        ];
        out.gauge(("coredns_plugin_enabled", "1 for each directive of a block."), &labels, 1.0);
    }
    let Some((cache, directive)) =
        route.block.cache.as_ref().zip(route.block.config.cache.as_ref())
    else {
        return;
    };
    let zones = directive.zones.iter().map(|zone| zone.to_string()).collect::<Vec<_>>().join(",");
    let base = [("server", &*scope.server), ("zones", &zones), ("view", &scope.view)];
    let typed = |kind| [&base[..], &[("type", kind)]].concat();

    let threads = if is_first { scope.threads() } else { Vec::new() };
    let total =
        |pick: fn(&Counters) -> &Count| threads.iter().map(|c| pick(c).get()).sum::<u64>() as f64;
    let (successes, denials) = (total(|c| &c.cache_successes), total(|c| &c.cache_denials));
    let (misses, stale) = (total(|c| &c.cache_misses), total(|c| &c.cache_stale));
    let hits = ("coredns_cache_hits_total", "Lookups that the cache answered.");
    out.counter(hits, &typed("success"), successes);
    out.counter(hits, &typed("denial"), denials);
    for (metric, value) in [
        (("coredns_cache_misses_total", "Lookups that the cache could not answer."), misses),
        (("coredns_cache_requests_total", "Lookups in the cache."), successes + denials + misses),
        (("coredns_cache_served_stale_total", "Expired answers served."), stale),
    ] {
        out.counter(metric, &base, value);
    }

    if reported.contains(&Arc::as_ptr(cache)) {
        return;
    }
    reported.push(Arc::as_ptr(cache));
    let stats = cache.stats();
    out.counter(
        ("coredns_cache_prefetch_total", "Refreshes by prefetch."),
        &base,
        stats.prefetches as f64,
    );
    for (name, help, value) in [
        ("portolan_cache_refreshes_total", "Lookups that kept entries fresh.", stats.refreshes),
        ("portolan_cache_refresh_failures_total", "Refreshes that failed.", stats.refresh_failures),
        ("portolan_cache_waits_saved_total", "Misses that refreshes avoided.", stats.waits_saved),
    ] {
        out.counter((name, help), &base, value as f64);
    }
    let over = ("portolan_cache_over_budget_entries", "Entries in use that are not kept fresh.");
    out.gauge(over, &base, stats.over_budget as f64);
    let drops = ("coredns_cache_drops_total", "Incomplete replies that were not cached.");
    out.counter(drops, &base, stats.drops as f64);
    out.gauge(
        ("portolan_cache_bytes", "Memory that cached answers take."),
        &base,
        stats.bytes as f64,
    );
    for (kind, name) in [(Kind::Success as usize, "success"), (Kind::Denial as usize, "denial")] {
        let (entries, evictions) = (stats.entries[kind] as f64, stats.evictions[kind] as f64);
        out.gauge(("coredns_cache_entries", "Cached answers."), &typed(name), entries);
        out.counter(("coredns_cache_evictions_total", "Answers evicted."), &typed(name), evictions);
    }
}
