//! The metrics of the watches, and of the requests behind them.

use portolan_cluster::{Cluster, Progress, Requests};

use super::Exposition;

/// With several clusters, a resource's age is that of its stalest watch.
pub fn export(out: &mut Exposition, clusters: &[&Cluster]) {
    let mut ages = std::collections::BTreeMap::<_, f64>::new();
    for stats in clusters.iter().map(|cluster| cluster.stats()) {
        for watch in &stats.watches {
            let age = ages.entry(watch.resource).or_default();
            *age = age.max(watch.age.as_secs_f64());
            for (metric, value) in [
                (("portolan_watch_lists_total", "Full lists."), watch.lists),
                (("portolan_watch_failures_total", "Failed lists and watches."), watch.failures),
                (("portolan_watch_undecodable_total", "Objects skipped."), watch.undecodable),
            ] {
                out.counter(metric, &[("resource", watch.resource)], value as f64);
            }
        }
        api_requests(out, &stats.requests);
        for times in &stats.programming {
            let help = "Time from a change to a Service's pods to the new answer.";
            let metric = ("coredns_kubernetes_dns_programming_duration_seconds", help);
            let labels = [("service_kind", times.service_kind)];
            out.histogram(metric, &labels, times);
        }
    }
    for (resource, age) in ages {
        let metric =
            ("portolan_watch_age_seconds", "Time since the watch was known to be current.");
        out.gauge(metric, &[("resource", resource)], age);
    }
    if !clusters.is_empty() {
        let synced = clusters.iter().all(|cluster| cluster.progress() == Progress::Synced);
        out.gauge(("portolan_cluster_synced", "1 after the first sync."), &[], synced.into());
    }
}

fn api_requests(out: &mut Exposition, requests: &Requests) {
    if requests.codes.is_empty() {
        return;
    }
    let host = ("host", &*requests.host);
    for (code, count) in &requests.codes {
        let metric =
            ("coredns_kubernetes_rest_client_requests_total", "Requests to the API server.");
        let code = code.map_or("<error>".to_owned(), |code| code.to_string());
        out.counter(metric, &[("code", &code), ("method", "GET"), host], *count as f64);
    }
    let duration = (
        "coredns_kubernetes_rest_client_request_duration_seconds",
        "Time that requests to the API server took, watches aside.",
    );
    let throttled = (
        "coredns_kubernetes_rest_client_rate_limiter_duration_seconds",
        "Time that requests to the API server waited for the rate limit.",
    );
    for (metric, times) in [(duration, &requests.durations), (throttled, &requests.throttled)] {
        out.histogram(metric, &[("verb", "GET"), host], times);
    }
}
