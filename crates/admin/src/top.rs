//! What a server sends to `portolan top`. The reports of several servers add up to one.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::AddAssign;
use std::time::Duration;

use portolan_host::Endpoint;
use serde::{Deserialize, Serialize};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:9553";

/// The environment variable that stands in for `--top`.
pub const VARIABLE: &str = "PORTOLAN_TOP";

pub const PATH: &str = "/top";

/// How many seconds a report covers, the current one included.
pub const WINDOW: u32 = 60;

/// Query names are private, so only loopback will do.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let endpoint =
        Endpoint::parse(text).map(|it| it.or_host(Ipv4Addr::LOCALHOST).resolve_localhost());
    match endpoint.ok().and_then(|endpoint| endpoint.socket_address(None)) {
        Some(address) if address.ip().is_loopback() => Ok(address),
        Some(_) => {
            Err("query names are private, so `top` uses only loopback, such as 127.0.0.1:9553")
        }
        None => Err("write a loopback address and a port, such as 127.0.0.1:9553 or :9553"),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopReport {
    pub servers: Vec<Server>,
    /// Oldest first. The last has not ended yet.
    pub seconds: Vec<Second>,
    /// Whether the figures below are estimates.
    pub sampled: bool,
    /// Queries that were steps along a search path, and missed.
    pub wasted: u64,
    pub clients: Vec<Row>,
    pub names: Vec<Row>,
    /// By name and response code. Wasted queries are not among them.
    pub failures: Vec<Row>,
    /// Wasted queries, by the name that the program asked for.
    pub searches: Vec<Row>,
    pub upstreams: Vec<Upstream>,
    #[serde(default)]
    pub slowest: Vec<Slow>,
    /// Whether the tables have only the clients that were asked for.
    #[serde(default)]
    pub filtered: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub host: String,
    pub pid: u32,
    pub version: String,
    pub listening: Vec<String>,
    pub uptime_seconds: f64,
    #[serde(default)]
    pub trouble: Vec<Trouble>,
    /// Present for a node's server.
    #[serde(default)]
    pub origins: Option<Origins>,
}

/// UDP queries, by where they came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origins {
    pub own_node: u64,
    pub other_node: u64,
}

impl std::iter::Sum for Origins {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            own_node: sum.own_node + one.own_node,
            other_node: sum.other_node + one.other_node,
        })
    }
}

/// Something that is wrong with a server now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    /// A word for scripts. It is text, so that a newer server may have more kinds.
    pub kind: String,
    pub text: String,
    /// The address of the client that it is about, if any. It is the subject of `text`.
    pub client: Option<String>,
    /// That client's pod, which only the command knows.
    pub pod: Option<String>,
}

/// The longest that any query for a name waited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slow {
    pub name: String,
    #[serde(rename = "type")]
    pub qtype: String,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Second {
    pub replies: Replies,
    pub latencies: Latencies,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replies {
    pub noerror: u64,
    pub nxdomain: u64,
    pub servfail: u64,
    pub other: u64,
    /// How many of the replies were expired answers.
    #[serde(default)]
    pub stale: u64,
}

/// Bucket `n` counts the queries that took less than 2^n microseconds, and fit no earlier one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latencies(pub [u64; Latencies::BUCKETS]);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// An address or a name.
    pub key: String,
    /// A record type, a response code or nothing.
    pub detail: String,
    pub queries: u64,
    pub failed: u64,
    pub wasted: u64,
}

/// Its counts run from when the upstream was configured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    pub address: String,
    /// How many servers forward to it, how many of them find it down, and how many find a loop.
    pub servers: u64,
    pub down: u64,
    pub looping: u64,
    pub replies: u64,
    pub reply_seconds: f64,
    pub failed_checks: u64,
}

impl TopReport {
    pub fn total(&self) -> Second {
        let mut total = Second::default();
        self.seconds.iter().for_each(|second| total += second);
        total
    }

    pub fn merge(&mut self, mut other: Self) {
        // Both timelines end now, but a young server's starts later.
        if self.seconds.len() < other.seconds.len() {
            std::mem::swap(&mut self.seconds, &mut other.seconds);
        }
        for (ours, theirs) in self.seconds.iter_mut().rev().zip(other.seconds.iter().rev()) {
            *ours += theirs;
        }
        self.servers.extend(other.servers);
        self.sampled |= other.sampled;
        self.wasted += other.wasted;
        for (ours, theirs) in [
            (&mut self.clients, other.clients),
            (&mut self.names, other.names),
            (&mut self.failures, other.failures),
            (&mut self.searches, other.searches),
        ] {
            *ours = Row::rank(ours.drain(..).chain(theirs));
        }
        self.slowest = Slow::rank(self.slowest.drain(..).chain(other.slowest));
        for theirs in other.upstreams {
            match self.upstreams.iter_mut().find(|ours| ours.address == theirs.address) {
                Some(ours) => *ours += &theirs,
                None => self.upstreams.push(theirs),
            }
        }
    }
}

impl Row {
    /// Adds up the rows that have the same key and detail, and puts the busiest first.
    pub fn rank(rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut sums = BTreeMap::<_, Self>::new();
        for row in rows {
            let sum = sums.entry((row.key, row.detail)).or_default();
            sum.queries += row.queries;
            sum.failed += row.failed;
            sum.wasted += row.wasted;
        }
        let named = sums.into_iter().map(|((key, detail), sum)| Self { key, detail, ..sum });
        let mut rows: Vec<_> = named.collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.queries));
        rows
    }
}

impl Slow {
    /// Keeps the longest wait for each name and type, and puts the slowest first.
    pub fn rank(rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut rows, mut seen) = (Vec::from_iter(rows), BTreeSet::new());
        rows.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        rows.retain(|row| seen.insert((row.name.clone(), row.qtype.clone())));
        rows
    }
}

impl Trouble {
    pub fn new(kind: &str, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), text: text.into(), client: None, pod: None }
    }
}

impl Replies {
    pub fn counts(self) -> [u64; 4] {
        [self.noerror, self.nxdomain, self.servfail, self.other]
    }

    pub fn total(self) -> u64 {
        self.counts().iter().sum()
    }
}

impl Latencies {
    /// The last bucket ends at 8 s, which no query outlasts.
    pub const BUCKETS: usize = 24;

    #[inline]
    pub fn bucket(duration: Duration) -> usize {
        let bits = u64::BITS - (duration.as_micros() as u64).leading_zeros();
        (bits as usize).min(Self::BUCKETS - 1)
    }

    /// In seconds, taking each bucket to be evenly filled. `None` if there were no queries.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let mut rank = self.0.iter().sum::<u64>() as f64 * share;
        for (bucket, count) in self.0.iter().map(|&count| count as f64).enumerate() {
            if count > 0.0 && rank <= count {
                let end = f64::from(1 << bucket);
                return Some(end / 2.0 * (1.0 + rank / count) * 1e-6);
            }
            rank -= count;
        }
        None
    }
}

impl AddAssign<&Self> for Second {
    fn add_assign(&mut self, other: &Self) {
        self.replies.noerror += other.replies.noerror;
        self.replies.nxdomain += other.replies.nxdomain;
        self.replies.servfail += other.replies.servfail;
        self.replies.other += other.replies.other;
        self.replies.stale += other.replies.stale;
        self.latencies.0.iter_mut().zip(other.latencies.0).for_each(|(sum, count)| *sum += count);
    }
}

impl AddAssign<&Self> for Upstream {
    fn add_assign(&mut self, other: &Self) {
        self.servers += other.servers;
        self.down += other.down;
        self.looping += other.looping;
        self.replies += other.replies;
        self.reply_seconds += other.reply_seconds;
        self.failed_checks += other.failed_checks;
    }
}

#[cfg(test)]
mod tests;
