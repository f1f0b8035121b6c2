//! A real Prometheus scrapes Portolan and CoreDNS through the same traffic, and the queries that
//! dashboards use must give that traffic's values for both.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use portolan_wire::Type;
use serde_json::json;
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::service;
use testbed::lookups::Client;
use testbed::process::Process;
use testbed::server::{Launch, Server};
use testbed::tools::{COREDNS, DIG, ETCD, KUBE_APISERVER, PROMETHEUS};
use testbed::upstream::Upstream;
use testbed::{http, sandbox, wait};

use super::{Suite, Tests};

pub const SUITE: Suite =
    Suite::new("prometheus", &[ETCD, KUBE_APISERVER, DIG, COREDNS, PROMETHEUS], run);

const JOBS: [&str; 2] = ["portolan", "coredns"];
const WEB: &str = "web.default.svc.cluster.local";

/// Just inside the latency bucket that starts at 0.128 s.
const UPSTREAM_DELAY: Duration = Duration::from_millis(130);

/// One round: how often, what, and whether over TCP. `N` stands for the round's number.
const TRAFFIC: [(usize, &str, Type, bool); 8] = [
    (40, WEB, Type::A, false),
    (20, WEB, Type::AAAA, false),
    (8, WEB, Type::SRV, true),
    (2, WEB, Type(4321), false),
    (5, "missing.default.svc.cluster.local", Type::A, false),
    (5, "broken.test", Type::A, false),
    (15, "wwwN.example", Type::A, false),
    (5, "goneN.example", Type::A, false),
];

/// A query's results, each by its label values. Rates are scaled to counts over one round.
type Expected = &'static [(&'static str, f64)];

#[rustfmt::skip]
const CHECKS: [(&str, &str, Expected); 9] = [
    ("the rate by type", "sum by (type) (rate(coredns_dns_requests_total{JOB}[RANGE])) * SECONDS > 0",
        &[("A", 70.0), ("AAAA", 20.0), ("SRV", 8.0), ("other", 2.0)]),
    ("the rate by zone and transport", "sum by (proto, zone) (increase(coredns_dns_requests_total{JOB}[RANGE])) > 0",
        &[("udp cluster.local.", 67.0), ("tcp cluster.local.", 8.0), ("udp test.", 5.0), ("udp .", 20.0)]),
    ("the rate by response code", "sum by (rcode) (increase(coredns_dns_responses_total{JOB}[RANGE])) > 0",
        &[("NOERROR", 85.0), ("NXDOMAIN", 10.0), ("SERVFAIL", 5.0)]),
    ("the error ratio", "sum(rate(coredns_dns_responses_total{JOB, rcode='SERVFAIL'}[RANGE])) \
        / sum(rate(coredns_dns_responses_total{JOB}[RANGE]))", &[("", 0.05)]),
    ("the cache hit ratio", "sum(rate(coredns_cache_hits_total{JOB}[RANGE])) \
        / (sum(rate(coredns_cache_hits_total{JOB}[RANGE])) + sum(rate(coredns_cache_misses_total{JOB}[RANGE])))",
        &[("", 0.9)]),
    ("cache hits by type", "sum by (type) (increase(coredns_cache_hits_total{JOB}[RANGE]))",
        &[("success", 14.0), ("denial", 4.0)]),
    ("cache entries", "sum by (type) (coredns_cache_entries{JOB})", &[("success", 2.0), ("denial", 2.0)]),
    ("the median request size", "histogram_quantile(0.5, sum by (le) (rate(coredns_dns_request_size_bytes_bucket{JOB}[RANGE])))",
        &[("", 50.0)]),
    ("the process", "count(coredns_build_info{JOB}) + count(process_cpu_seconds_total{JOB}) \
        + count(process_resident_memory_bytes{JOB} > 1e6) + count(time() - process_start_time_seconds{JOB} < 600) \
        + sum(coredns_panics_total{JOB})", &[("", 4.0)]),
];

fn run(tests: &mut Tests) -> Result<()> {
    let plane = ControlPlane::start()?;
    plane.api.create(&service("default/web", &["10.96.1.1"], &["http:80"]))?;
    let upstream =
        Upstream::start("www1.example. 300 IN A 192.0.2.1\nwww2.example. 300 IN A 192.0.2.2")?;
    upstream.set_delay(UPSTREAM_DELAY);
    let broken = Upstream::start("broken.test. 300 IN CNAME broken.test.")?;
    let upstreams = [upstream.address, broken.address];
    let targets = JOBS.map(|_| sandbox::address());
    let prometheus = Prometheus::start(targets)?;
    let servers = [
        start(Launch::portolan(), &plane, upstreams, targets[0])?,
        start(Launch::coredns(), &plane, upstreams, targets[1])?,
    ];

    for (job, server) in JOBS.into_iter().zip(&servers) {
        // A rate needs each series to exist before the round that is measured.
        send_round(server, 1)?;
        let from = prometheus.next_scrape(job)?;
        let slowest = send_round(server, 2)?.as_secs_f64();
        let window =
            Window { prometheus: &prometheus, job, from, to: prometheus.next_scrape(job)? };
        for (what, query, expected) in CHECKS {
            tests.test(&format!("{what} of {job}"), || window.expect(query, expected));
        }
        tests.test(&format!("latency quantiles of {job}"), || {
            let metric = "coredns_dns_request_duration_seconds";
            let (median, tail) = (window.quantile(0.5, metric)?, window.quantile(0.995, metric)?);
            // Two queries in a hundred waited for the upstream. A bucket ends at twice its start.
            ensure!(
                median < 0.128 && tail > 0.128 && tail < 2.0 * slowest,
                "{median}, {tail}, {slowest}"
            );
            Ok(())
        });
        if job == "portolan" {
            tests.test("the upstream's rate and latency", || {
                let query = "sum by (rcode) (increase(coredns_proxy_request_duration_seconds_count{JOB}[RANGE]))";
                window.expect(query, &[("NOERROR", 1.0), ("NXDOMAIN", 1.0), ("SERVFAIL", 5.0)])?;
                let tail = window.quantile(0.9, "coredns_proxy_request_duration_seconds")?;
                ensure!(tail > 0.128 && tail < 2.0 * slowest, "{tail}, {slowest}");
                Ok(())
            });
        }
    }
    Ok(())
}

fn start(
    launch: Launch,
    plane: &ControlPlane,
    [upstream, broken]: [SocketAddr; 2],
    metrics: SocketAddr,
) -> Result<Server> {
    let blocks = [
        ("cluster.local", "kubernetes".to_owned()),
        ("test", format!("forward . {broken}")),
        (".", format!("cache\n forward . {upstream}")),
    ];
    let blocks =
        blocks.map(|(zone, body)| format!("{zone} {{\n prometheus {metrics}\n {body}\n}}\n"));
    let server = launch.corefile(&blocks.concat()).in_pod(plane)?.start()?;
    server.eventually(&format!("{WEB} A"), "A 10.96.1.1")?;
    Ok(server)
}

/// Returns the longest that a query took.
fn send_round(server: &Server, round: u8) -> Result<Duration> {
    let mut slowest = Duration::ZERO;
    for (times, name, qtype, over_tcp) in TRAFFIC {
        let mut client =
            if over_tcp { Client::tcp(server.address) } else { Client::udp(server.address) }?;
        for _ in 0..times {
            let start = Instant::now();
            client.ask(&name.replace('N', &round.to_string()), qtype)?;
            slowest = slowest.max(start.elapsed());
        }
    }
    Ok(slowest)
}

struct Prometheus {
    address: SocketAddr,
    _process: Process,
}

impl Prometheus {
    fn start(targets: [SocketAddr; 2]) -> Result<Self> {
        let (dir, address) = (sandbox::scratch("prometheus")?, sandbox::address());
        let job =
            |(name, target)| json!({"job_name": name, "static_configs": [{"targets": [target]}]});
        let jobs: Vec<_> = JOBS.into_iter().zip(targets).map(job).collect();
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs});
        sandbox::write(dir.join("prometheus.yml"), config.to_string())?;
        let mut command = PROMETHEUS.command();
        command.current_dir(dir).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={address}"));
        Ok(Self { address, _process: Process::spawn("prometheus", command)? })
    }

    /// Waits for a good scrape that begins after this call, and returns its time.
    fn next_scrape(&self, job: &str) -> Result<f64> {
        let now = || SystemTime::UNIX_EPOCH.elapsed().map(|since| since.as_secs_f64());
        // A server counts a query just after it replies.
        let earliest = now()? + 0.5;
        wait::until("a scrape", || {
            let query = format!("timestamp(up{{job='{job}'}}) > {earliest} and up == 1");
            self.query(&query, now()?)?.into_values().next().context("none yet")
        })
    }

    fn query(&self, query: &str, time: f64) -> Result<BTreeMap<String, f64>> {
        let path = format!("/api/v1/query?time={time:.3}&query={}", http::escape(query));
        let reply = http::get(self.address, &path)?.json()?;
        let series = reply["data"]["result"].as_array().context("no result")?;
        series
            .iter()
            .map(|series| {
                let labels = series["metric"].as_object().context("no labels")?.values();
                let labels: Vec<_> = labels.filter_map(|value| value.as_str()).collect();
                Ok((labels.join(" "), series["value"][1].as_str().context("no value")?.parse()?))
            })
            .collect()
    }
}

/// The time from one scrape to another. A range that just holds both leaves nothing to extrapolate.
struct Window<'a> {
    prometheus: &'a Prometheus,
    job: &'a str,
    from: f64,
    to: f64,
}

impl Window<'_> {
    fn query(&self, query: &str) -> Result<BTreeMap<String, f64>> {
        let seconds = self.to - self.from + 0.004;
        let query = query
            .replace("JOB", &format!("job='{}'", self.job))
            .replace("RANGE", &format!("{:.0}ms", seconds * 1000.0))
            .replace("SECONDS", &seconds.to_string());
        self.prometheus.query(&query, self.to + 0.002)
    }

    fn expect(&self, query: &str, expected: &[(&str, f64)]) -> Result<()> {
        let got = self.query(query)?;
        let is_near = |&(labels, value): &(&str, f64)| {
            got.get(labels).is_some_and(|got| (got / value - 1.0).abs() < 0.01)
        };
        ensure!(
            got.len() == expected.len() && expected.iter().all(is_near),
            "expected {expected:?}, but got {got:?}"
        );
        Ok(())
    }

    fn quantile(&self, rank: f64, metric: &str) -> Result<f64> {
        let query = format!(
            "histogram_quantile({rank}, sum by (le) (rate({metric}_bucket{{JOB}}[RANGE])))"
        );
        self.query(&query)?.remove("").with_context(|| format!("{metric} has no buckets"))
    }
}
