//! The metrics of `forward` and its upstreams.

use super::Exposition;

pub fn export(out: &mut Exposition, stats: &portolan_upstream::Stats) {
    let broken = ("coredns_forward_healthcheck_broken_total", "Lookups with every upstream down.");
    out.counter(broken, &[], stats.healthcheck_broken as f64);
    let rejects = ("coredns_forward_max_concurrent_rejects_total", "Queries refused as too many.");
    out.counter(rejects, &[], stats.max_concurrent_rejects as f64);
    out.gauge(
        ("portolan_forward_in_flight", "Queries waiting on upstreams."),
        &[],
        stats.in_flight as f64,
    );
    for upstream in &stats.upstreams {
        let to = [("to", &*upstream.to)];
        out.gauge(
            ("portolan_upstream_up", "1 if the upstream is in use."),
            &to,
            upstream.up.into(),
        );
        let looping =
            ("portolan_upstream_looping", "1 if the upstream sends our queries back to us.");
        out.gauge(looping, &to, upstream.looping.into());
        let proxy = [("proxy_name", "forward"), to[0]];
        let failures = ("coredns_proxy_healthcheck_failures_total", "Failed health checks.");
        out.counter(failures, &proxy, upstream.healthcheck_failures as f64);
        let failures = ("portolan_upstream_failures_total", "Attempts that got no answer.");
        out.counter(failures, &to, upstream.failures as f64);
        for reuse in &upstream.reuse {
            let labels = [proxy[0], proxy[1], ("proto", reuse.proto)];
            let hits = ("coredns_proxy_conn_cache_hits_total", "Queries that found a socket open.");
            out.counter(hits, &labels, reuse.hits as f64);
            let misses = ("coredns_proxy_conn_cache_misses_total", "Queries that opened a socket.");
            out.counter(misses, &labels, reuse.misses as f64);
        }
        for (rcode, times) in &upstream.durations {
            let metric = ("coredns_proxy_request_duration_seconds", "Time that upstreams took.");
            let rcode = rcode.to_string();
            let labels = [proxy[0], proxy[1], ("rcode", &rcode)];
            out.histogram(metric, &labels, times);
        }
    }
}
