//! Queries, failures and waits by the client's namespace, which the record of uses counts.

use portolan_usage::NamespaceCounts;

use super::text::Exposition;
use crate::observe::{record, surroundings};

pub fn export(out: &mut Exposition) {
    let Some(namespaces) = record::namespaces() else { return };
    // Any pod can read the metrics, and `isolate` hides from it which namespaces exist.
    let is_hidden = surroundings::current().hides_namespaces;
    of_namespace(out, "", &NamespaceCounts::default());
    for (namespace, counts) in namespaces.iter() {
        of_namespace(out, if is_hidden { "" } else { namespace }, counts);
    }
}

fn of_namespace(out: &mut Exposition, namespace: &str, counts: &NamespaceCounts) {
    let label = ("client_namespace", namespace);
    for (name, help, count) in [
        ("portolan_namespace_queries_total", "Queries.", counts.queries),
        ("portolan_namespace_search_steps_total", "Mere steps of searches.", counts.steps),
        ("portolan_namespace_retractions_total", "Failures that were steps.", counts.retracted),
        ("portolan_namespace_stale_total", "Expired answers that were served.", counts.stale),
        ("portolan_namespace_waits_total", "Queries that waited.", counts.waits),
    ] {
        out.counter((name, help), &[label], count as f64);
    }
    for (reason, count) in [("missing", counts.missing), ("error", counts.errors)] {
        let metric = ("portolan_namespace_failures_total", "Queries that failed.");
        out.counter(metric, &[label, ("reason", reason)], count as f64);
    }
    let metric = ("portolan_namespace_wait_seconds_total", "The time that queries waited.");
    out.counter(metric, &[label], counts.wait_micros as f64 / 1e6);
}
