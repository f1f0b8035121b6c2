//! The metrics of queries and replies, and the directives' own counts.

use portolan_engine::Occurrence;
use portolan_histogram::{Buckets, SharedHistogram};
use portolan_wire::Rcode;

use super::Scope;
use super::counters::{Counters, OTHER, RCODES, TYPES};
use super::text::{Exposition, Labels, Metric};
use crate::lock;
use crate::observe::per_thread::Count;

pub fn export(out: &mut Exposition) {
    for scope in Scope::all() {
        for counters in scope.threads() {
            queries(out, &scope, &counters);
            events(out, &scope, &counters);
            counters.denials.export(out, &scope.server);
        }
    }
}

fn events(out: &mut Exposition, scope: &Scope, counters: &Counters) {
    let counts = lock(&counters.events).clone();
    for (Occurrence { event, kind }, count) in counts {
        let series = event.series();
        let kind = kind.map(|(class, qtype)| {
            let class = if class == OTHER.0 { "other".into() } else { class.to_string() };
            let qtype = if qtype == OTHER.1 { "other".into() } else { qtype.to_string() };
            [("class", class), ("type", qtype)]
        });
        let own = series.labels.iter().chain(kind.iter().flatten());
        let labels: Vec<_> = own
            .map(|(label, value)| (*label, &**value))
            .chain([("server", &*scope.server)])
            .collect();
        out.counter((series.name, series.help), &labels, count as f64);
    }
}

fn queries(out: &mut Exposition, scope: &Scope, counters: &Counters) {
    let base = [("server", &*scope.server), ("zone", &scope.zone), ("view", &scope.view)];
    let mut count = |metric: Metric, more: &Labels<'_>, count: &Count| {
        if count.get() > 0 {
            out.counter(metric, &[&base, more].concat(), count.get() as f64);
        }
    };
    count(("coredns_dns_do_requests_total", "Queries with the DO bit."), &[], &counters.dnssec_ok);
    for (transport, families) in counters.requests.iter() {
        for (family, types) in ["1", "2"].iter().zip(families) {
            let names = TYPES.iter().filter_map(|qtype| qtype.mnemonic()).chain(["other"]);
            for (qtype, requests) in names.zip(types) {
                let labels = [("proto", transport.name()), ("family", family), ("type", qtype)];
                count(("coredns_dns_requests_total", "Queries."), &labels, requests);
            }
        }
    }
    for (plugin, rcodes) in counters.responses.iter() {
        let names = (0..RCODES as u16).map(|code| Rcode(code).to_string()).chain(["other".into()]);
        for (rcode, responses) in names.zip(rcodes) {
            let labels = [("rcode", &*rcode), ("plugin", plugin)];
            count(("coredns_dns_responses_total", "Replies."), &labels, responses);
        }
    }

    let metric = ("coredns_dns_request_duration_seconds", "Time from query to reply.");
    histogram(out, metric, &base, &counters.durations);
    for (metric, by_transport) in [
        (("coredns_dns_request_size_bytes", "Sizes of queries."), &counters.request_sizes),
        (("coredns_dns_response_size_bytes", "Sizes of replies."), &counters.response_sizes),
    ] {
        for (transport, sizes) in by_transport.iter() {
            histogram(out, metric, &[&base[..], &[("proto", transport.name())]].concat(), sizes);
        }
    }
}

/// An empty histogram gets no series.
fn histogram(
    out: &mut Exposition,
    metric: Metric,
    labels: &Labels<'_>,
    shared: &SharedHistogram<impl Buckets>,
) {
    let counted = shared.read();
    if counted.count() > 0 {
        out.histogram(metric, labels, &counted);
    }
}
