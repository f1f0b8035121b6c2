//! The figures that `top` shows, in the shape of its JSON output.

use portolan_admin::top::{Latencies, Replies, Row, Second, Server, Slow, TopReport};
use serde::Serialize;

#[derive(Serialize)]
pub struct Summary {
    pub servers: Vec<Server>,
    /// Replicas that could not be read, and so are not counted.
    pub problems: Vec<String>,
    /// The pods that the rankings are limited to, in words.
    pub filter: Option<String>,
    pub window_seconds: f64,
    pub queries: u64,
    pub queries_per_second: f64,
    pub replies: Replies,
    pub latency_seconds: Latency,
    /// Whether `wasted` and the tables are estimates.
    pub sampled: bool,
    pub wasted: u64,
    pub wasted_share: f64,
    pub clients: Vec<Client>,
    pub names: Vec<Named>,
    pub failures: Vec<Named>,
    pub searches: Vec<Named>,
    pub slowest: Vec<Slow>,
    pub upstreams: Vec<Upstream>,
    /// Each whole second, oldest first.
    pub timeline: Vec<Moment>,
}

#[derive(Serialize)]
pub struct Latency {
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
}

#[derive(Serialize)]
pub struct Moment {
    pub replies: Replies,
    pub latency_seconds: Latency,
}

#[derive(Serialize)]
pub struct Client {
    pub address: String,
    pub pod: Option<String>,
    pub queries: u64,
    pub failed: u64,
    pub wasted: u64,
}

#[derive(Serialize)]
pub struct Named {
    pub name: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub qtype: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rcode: Option<String>,
    pub queries: u64,
}

#[derive(Serialize)]
pub struct Upstream {
    pub address: String,
    /// The worst that any server finds: `up`, `down` or `looping`.
    pub state: &'static str,
    pub servers: u64,
    pub servers_down: u64,
    pub replies: u64,
    pub mean_latency_seconds: Option<f64>,
    pub failed_checks: u64,
}

impl Summary {
    /// Keeps the first `rows` of each table.
    pub fn new(report: TopReport, rows: usize) -> Self {
        let total = report.total();
        let queries = total.replies.total();
        let whole = &report.seconds[..report.seconds.len().saturating_sub(1)];
        let uptime = report.servers.iter().map(|one| one.uptime_seconds).fold(0.0, f64::max);
        let window_seconds = (whole.len() as f64 + uptime.fract()).max(1.0);
        let moment = |second: &Second| Moment {
            replies: second.replies,
            latency_seconds: Latency::of(&second.latencies),
        };
        let named = |table: Vec<Row>, make: fn(Row) -> Named| {
            table.into_iter().take(rows).map(make).collect()
        };
        let client = |Row { key, queries, failed, wasted, .. }| Client {
            address: key,
            pod: None,
            queries,
            failed,
            wasted,
        };
        Self {
            timeline: whole.iter().map(moment).collect(),
            servers: report.servers,
            problems: Vec::new(),
            filter: None,
            window_seconds,
            queries,
            queries_per_second: queries as f64 / window_seconds,
            replies: total.replies,
            latency_seconds: Latency::of(&total.latencies),
            sampled: report.sampled,
            wasted: report.wasted,
            wasted_share: report.wasted as f64 / queries.max(1) as f64,
            clients: report.clients.into_iter().take(rows).map(client).collect(),
            names: named(report.names, |row| Named {
                qtype: Some(row.detail.clone()),
                ..row.into()
            }),
            failures: named(report.failures, |row| Named {
                rcode: Some(row.detail.clone()),
                ..row.into()
            }),
            searches: named(report.searches, Named::from),
            slowest: report.slowest.into_iter().take(rows).collect(),
            upstreams: report.upstreams.into_iter().map(Upstream::from).collect(),
        }
    }
}

impl Latency {
    fn of(latencies: &Latencies) -> Self {
        let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|share| latencies.quantile(share));
        Self { p50, p90, p99 }
    }
}

impl From<Row> for Named {
    fn from(row: Row) -> Self {
        Self { name: row.key, qtype: None, rcode: None, queries: row.queries }
    }
}

impl From<portolan_admin::top::Upstream> for Upstream {
    fn from(counted: portolan_admin::top::Upstream) -> Self {
        let replies = counted.replies;
        Self {
            state: match (counted.looping, counted.down) {
                (0, 0) => "up",
                (0, _) => "down",
                _ => "looping",
            },
            address: counted.address,
            servers: counted.servers,
            servers_down: counted.down,
            replies,
            mean_latency_seconds: (replies > 0).then(|| counted.reply_seconds / replies as f64),
            failed_checks: counted.failed_checks,
        }
    }
}
