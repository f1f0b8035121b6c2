//! Adds the counts and samples up to a report.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Instant;

use portolan_admin::selection::Clients;
use portolan_admin::top::{Replies, Row, Second, Server, TopReport, Upstream, WINDOW};
use portolan_cluster::Cluster;
use portolan_engine::Blocks;
use portolan_upstream::UpstreamStats;
use portolan_usage::SearchPaths;

use super::{Code, Recorder, recorder, trouble};
use crate::observe::surroundings;
use crate::output;

/// More than a terminal shows, so that merged rankings are right too.
const MAX_ROWS: usize = 200;

/// The tables have only the queries of the `wanted` clients. The totals have all.
pub fn report(
    blocks: &Blocks,
    listening: &[SocketAddr],
    clusters: &[&Cluster],
    wanted: &Clients,
) -> TopReport {
    let (recorder, now) = (recorder(), Instant::now());
    let last = recorder.second_of(now);
    let window = last.saturating_sub(WINDOW - 1)..=last;
    let timelines = recorder.timelines.all();
    let add_threads = |second| {
        let mut sum = Second::default();
        timelines.iter().filter_map(|thread| thread.read(second)).for_each(|one| sum += &one);
        sum
    };
    let server = Server {
        host: output::host(),
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        listening: listening.iter().map(SocketAddr::to_string).collect(),
        uptime_seconds: now.duration_since(recorder.began).as_secs_f64(),
        trouble: trouble::find(clusters),
        origins: None,
    };
    let mut report = TopReport {
        servers: vec![server],
        seconds: window.clone().map(add_threads).collect(),
        upstreams: blocks.upstream_stats().upstreams.into_iter().map(upstream).collect(),
        slowest: recorder.slowest.ranked(&window, wanted),
        filtered: wanted.0.is_some(),
        ..TopReport::default()
    };
    rank_samples(&mut report, recorder, &window, &surroundings::current().search_paths(), wanted);
    let stale = trouble::of_stale_answers(report.total().replies.stale);
    report.servers[0].trouble.extend(stale);
    report
}

fn upstream(stats: UpstreamStats) -> Upstream {
    Upstream {
        servers: 1,
        down: (!stats.up).into(),
        looping: stats.looping.into(),
        replies: stats.durations.values().map(|replies| replies.count()).sum(),
        reply_seconds: stats.durations.values().map(|replies| replies.sum).sum(),
        failed_checks: stats.healthcheck_failures,
        address: stats.to,
    }
}

fn rank_samples(
    report: &mut TopReport,
    recorder: &Recorder,
    window: &RangeInclusive<u32>,
    paths: &SearchPaths,
    wanted: &Clients,
) {
    let [mut clients, mut names, mut failures, mut searches] = [(); 4].map(|()| Table::default());
    let mut all_wasted = 0.0;
    let Replies { noerror, nxdomain, servfail, other, stale } = report.total().replies;
    let counts = [noerror - stale, nxdomain, servfail, other, stale];
    for (code, exact) in Code::ALL.into_iter().zip(counts) {
        let mut samples = Vec::new();
        recorder.samples.each(code, window, |sample, name, policy, weight| {
            let stem = (code == Code::Nxdomain).then(|| paths.stem(name)).flatten();
            let failure = match policy {
                [] => sample.rcode.to_string(),
                _ => format!("denied by {} rule {}", String::from_utf8_lossy(policy), sample.rule),
            };
            samples.push((
                sample,
                name.to_string(),
                stem.map(|stem| stem.to_string()),
                failure,
                weight,
            ));
            report.sampled |= weight > 1.0;
        });
        // The exact count corrects the weights, so that shares add up to the whole.
        let scale = exact as f64 / samples.iter().map(|(.., weight)| weight).sum::<f64>();
        for (sample, name, stem, failure, weight) in samples {
            let queries = weight * scale;
            let wasted = if stem.is_some() { queries } else { 0.0 };
            let failed =
                if matches!(code, Code::Noerror | Code::Stale) { 0.0 } else { queries - wasted };
            let counts = [queries, failed, wasted];
            all_wasted += wasted;
            if !wanted.includes(sample.client) {
                continue;
            }
            clients.add(sample.client.to_string(), String::new(), counts);
            match stem {
                Some(mut stem) => {
                    // It is the lack of a final dot that sends a name along the search path.
                    stem.pop();
                    searches.add(stem, String::new(), counts);
                }
                None if code == Code::Stale => failures.add(name.clone(), "STALE".into(), counts),
                None if failed > 0.0 => failures.add(name.clone(), failure, counts),
                None => {}
            }
            names.add(name, sample.qtype.to_string(), counts);
        }
    }
    report.wasted = all_wasted.round() as u64;
    [report.clients, report.names, report.failures, report.searches] =
        [clients, names, failures, searches].map(Table::busiest);
}

/// Queries, failed ones and wasted ones, by key and detail.
#[derive(Default)]
struct Table(HashMap<(String, String), [f64; 3]>);

impl Table {
    fn add(&mut self, key: String, detail: String, counts: [f64; 3]) {
        let sums = self.0.entry((key, detail)).or_default();
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }

    fn busiest(self) -> Vec<Row> {
        let mut rows = Row::rank(self.0.into_iter().map(|((key, detail), sums)| {
            let [queries, failed, wasted] = sums.map(|sum| sum.round() as u64);
            Row { key, detail, queries, failed, wasted }
        }));
        rows.truncate(MAX_ROWS);
        rows
    }
}
