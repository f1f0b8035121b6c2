//! `forward` sends queries to other resolvers.

mod upstream;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use portolan_wire::{NameBuf, Rcode};

use self::upstream::server_name;
pub use self::upstream::{Transport, Upstream};
use super::Block;
use crate::line::{Line, Options};
use crate::values::{Zones, parse_address, parse_server};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forward {
    /// Names in this zone are forwarded.
    pub from: NameBuf,
    /// The upstreams.
    pub to: Vec<Upstream>,
    /// Names in these zones are not forwarded.
    pub except: Zones,
    /// Upstreams are always asked over TCP. This wins over `prefer_udp`.
    pub force_tcp: bool,
    /// Upstreams are asked over UDP first, even if the client used TCP.
    pub prefer_udp: bool,
    /// An idle connection is kept for this long.
    pub expire: Duration,
    /// A connection takes new queries for this long, however busy it is.
    pub max_age: Option<Duration>,
    /// Each upstream keeps at most this many idle connections. `None` is no limit.
    pub max_idle_conns: Option<usize>,
    /// One attempt waits this long for its reply.
    pub read_timeout: Duration,
    /// This many failed health checks mark an upstream down. With 0, it is never checked.
    pub max_fails: u32,
    /// One query gets at most this many attempts. `None` and `Some(0)` are no limit.
    pub max_connect_attempts: Option<u32>,
    /// These certificates are for the `tls://` and `https://` upstreams.
    pub tls: Tls,
    /// The order in which upstreams are asked.
    pub policy: Policy,
    /// How a failing upstream is checked.
    pub health_check: HealthCheck,
    /// At most this many queries wait for upstreams. `None` leaves the resolver's own bound.
    pub max_concurrent: Option<usize>,
    /// These response codes pass the query to the next `forward`.
    pub next: Vec<Rcode>,
    /// An empty NOERROR passes the query to the next `forward`.
    pub next_on_nodata: bool,
    /// A query fails at once while every upstream is down.
    pub failfast_all_unhealthy_upstreams: bool,
    /// These response codes pass the query to the next upstream.
    pub failover: Vec<Rcode>,
    /// Queries to upstreams are sent from this address.
    pub source_address: Option<IpAddr>,
    /// These servers resolve an [`Upstream::Host`]. With none, the system's resolver does.
    pub resolver: Vec<SocketAddr>,
    /// `https://` upstreams are asked with GET, and otherwise with POST.
    pub doh_get: bool,
    /// The time that the block's `cancel` gives.
    pub cancel: Option<Duration>,
}

impl Forward {
    /// One directive names at most this many upstreams, as in CoreDNS.
    pub const MAX_UPSTREAMS: usize = 15;

    /// Returns what `forward FROM TO...` means with no options.
    pub fn new(from: NameBuf, to: Vec<Upstream>) -> Self {
        Self {
            from,
            to,
            except: Zones::default(),
            force_tcp: false,
            prefer_udp: false,
            expire: Duration::from_secs(10),
            max_age: None,
            max_idle_conns: None,
            read_timeout: Duration::from_secs(2),
            max_fails: 2,
            max_connect_attempts: None,
            tls: Tls::default(),
            policy: Policy::default(),
            health_check: HealthCheck::default(),
            max_concurrent: None,
            next: Vec::new(),
            next_on_nodata: false,
            failfast_all_unhealthy_upstreams: false,
            failover: Vec::new(),
            source_address: None,
            resolver: Vec::new(),
            doh_get: false,
            cancel: None,
        }
    }
}

/// The certificates that `forward` uses with TLS upstreams.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// This PEM file holds the authorities to trust. With none, the system's are trusted.
    pub ca: Option<PathBuf>,
    /// This certificate is shown to an upstream that asks for one.
    pub client: Option<KeyPair>,
}

/// The PEM files of a certificate and its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPair {
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// The order in which `forward` asks its upstreams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// Each query gets a new random order.
    #[default]
    Random,
    /// Each query starts one upstream further on.
    RoundRobin,
    /// Each query starts with the first upstream.
    Sequential,
}

/// The query that checks a failing upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthCheck {
    /// Checks are this far apart. It may be zero.
    pub interval: Duration,
    /// The query has the RD flag if this is true.
    pub recursion_desired: bool,
    /// The query asks for the NS records of this name.
    pub domain: NameBuf,
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self {
            interval: Duration::from_millis(500),
            recursion_desired: true,
            domain: NameBuf::ROOT,
        }
    }
}

struct Draft {
    forward: Forward,
    tls_servername: Option<String>,
}

const OPTIONS: &Options<Draft> = &[
    ("except", |d, line| d.forward.except.0.extend(line.zones().0)),
    ("force_tcp", |d, _| d.forward.force_tcp = true),
    ("prefer_udp", |d, _| d.forward.prefer_udp = true),
    ("expire", |d, line| d.forward.expire = line.duration(..)),
    ("max_age", |d, line| d.forward.max_age = Some(line.duration(..)).filter(|age| !age.is_zero())),
    ("max_idle_conns", |d, line| d.forward.max_idle_conns = limit(line)),
    ("read_timeout", |d, line| d.forward.read_timeout = line.duration(Duration::from_nanos(1)..)),
    ("max_fails", |d, line| d.forward.max_fails = line.number(0..=u32::MAX)),
    ("max_connect_attempts", |d, line| {
        d.forward.max_connect_attempts = Some(line.number(0..=u32::MAX));
    }),
    ("tls", |d, line| d.forward.tls = tls(line)),
    ("tls_servername", |d, line| d.tls_servername = line.value("a server name", server_name)),
    ("doh_method", |d, line| {
        d.forward.doh_get = line.choice(&[("GET", true), ("POST", false)]).unwrap_or_default();
    }),
    ("policy", |d, line| {
        let policies = [
            ("random", Policy::Random),
            ("round_robin", Policy::RoundRobin),
            ("sequential", Policy::Sequential),
        ];
        d.forward.policy = line.choice(&policies).unwrap_or_default();
    }),
    ("health_check", health_check),
    ("max_concurrent", |d, line| d.forward.max_concurrent = limit(line)),
    ("next", |d, line| d.forward.next.extend(line.each(Line::rcode))),
    ("next_on_nodata", |d, _| d.forward.next_on_nodata = true),
    ("failfast_all_unhealthy_upstreams", |d, _| d.forward.failfast_all_unhealthy_upstreams = true),
    ("failover", |d, line| {
        let rcodes = line.each(Line::rcode);
        if rcodes.contains(&Rcode::NOERROR) {
            line.conflict("NOERROR is not a failure, so `failover` cannot list it");
        }
        d.forward.failover.extend(rcodes);
    }),
    ("source_address", |d, line| {
        d.forward.source_address = line.value("an IP address", parse_address);
    }),
    ("resolver", |d, line| {
        d.forward.resolver =
            line.each(|line| line.value("an IP address, with or without a port", parse_server));
    }),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let zones = line.zone().unwrap_or_default();
    let from = zones.first().cloned().unwrap_or(NameBuf::ROOT);
    if zones.len() > 1 {
        line.notice(format!("{} spans several zones; only {from} is forwarded", line.last));
    }
    let to = line.each(|line| line.value("an upstream", str::parse));
    if to.len() > Forward::MAX_UPSTREAMS {
        line.conflict(format!("`forward` takes at most {} upstreams", Forward::MAX_UPSTREAMS));
    }
    let mut draft = Draft { forward: Forward::new(from, to), tls_servername: None };
    line.options(&mut draft, OPTIONS);

    for upstream in &mut draft.forward.to {
        if let Upstream::Address { transport, .. } | Upstream::Host { transport, .. } = upstream
            && let Transport::Tls { server_name } | Transport::Https { server_name } = transport
            && let Some(shared) = &draft.tls_servername
            && server_name.replace(shared.clone()).is_some()
        {
            line.conflict("name the server with `%NAME` or with `tls_servername`, not both");
        }
    }
    block.forward.push(draft.forward);
}

/// Reads a limit, where 0 means that there is none.
fn limit(line: &mut Line<'_, '_>) -> Option<usize> {
    Some(line.number(0..=i32::MAX as usize)).filter(|&limit| limit > 0)
}

fn tls(line: &mut Line<'_, '_>) -> Tls {
    let client = (line.rest.len() >= 2).then(|| KeyPair { cert: line.path(), key: line.path() });
    Tls { client, ca: line.has_more().then(|| line.path()) }
}

fn health_check(draft: &mut Draft, line: &mut Line<'_, '_>) {
    let check = &mut draft.forward.health_check;
    check.interval = line.duration(..);
    while line.has_more() {
        match line.choice(&[("no_rec", false), ("domain", true)]) {
            Some(false) => check.recursion_desired = false,
            Some(true) => check.domain = line.domain().unwrap_or(NameBuf::ROOT),
            None => break,
        }
    }
}
