//! CoreDNS's metrics, and a few of our own. docs/reference/metrics.md describes them.
//!
//! Each thread counts in memory that only it writes. A scrape adds the threads up.

mod blocks;
mod clusters;
mod counters;
mod denials;
mod namespaces;
mod process;
mod queries;
mod scope;
mod text;
mod upstreams;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use portolan_cluster::Cluster;
use portolan_engine::Blocks;

pub use self::scope::{Scope, Tally};
pub use self::text::Exposition;
use super::Pipeline;
use crate::output;

/// Gathers the metrics of all but the listeners and reloads, which the server adds.
pub fn export(blocks: &Blocks, pipelines: &[Arc<Pipeline>], clusters: &[&Cluster]) -> Exposition {
    let mut out = Exposition::default();
    process::export(&mut out);
    general(&mut out);
    queries::export(&mut out);
    namespaces::export(&mut out);
    blocks::export(&mut out, blocks, pipelines);
    upstreams::export(&mut out, &blocks.upstream_stats());
    clusters::export(&mut out, clusters);
    out
}

fn general(out: &mut Exposition) {
    let build = [("version", concat!("portolan-", env!("CARGO_PKG_VERSION"))), ("revision", "")];
    out.gauge(("coredns_build_info", "Always 1, with the version as a label."), &build, 1.0);
    let panics = scope::PANICS.load(Relaxed);
    out.counter(("coredns_panics_total", "Queries lost to a panic."), &[], panics as f64);
    for limit in portolan_engine::Limit::ALL {
        let metric =
            ("portolan_held_back_total", "Queries and connections that a client lost to a limit.");
        out.counter(metric, &[("limit", limit.name())], limit.total() as f64);
    }
    let metric = ("portolan_dnstap_dropped_total", "dnstap messages that no receiver got.");
    out.counter(metric, &[], super::dnstap::dropped() as f64);
    let dropped = output::dropped_lines();
    out.counter(("portolan_log_lines_dropped_total", "Log lines dropped."), &[], dropped as f64);
}
