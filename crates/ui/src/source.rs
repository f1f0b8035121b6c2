//! Where the page gets what it shows.

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::LocalBoxStream;
use portolan_admin::uses::{Question, UsesReport};
use portolan_admin::{tail, top};

pub type Pending<'a, T> = LocalBoxFuture<'a, Result<T>>;

/// Running servers, or a log of theirs.
pub trait Source {
    /// The servers' records, merged and finished.
    fn uses<'a>(&'a self, question: &'a Question) -> Pending<'a, UsesReport>;

    /// A warning, if the cluster has servers that were not asked for a report.
    fn unasked(&self, _: &UsesReport) -> Option<&'static str> {
        None
    }

    fn servers(&self) -> Pending<'_, Servers>;

    /// What `portolan explain -o json` prints, and the `context` and `corefile` that it read.
    fn explain<'a>(
        &'a self,
        name: &'a str,
        namespace: Option<&'a str>,
        pod: Option<&'a str>,
    ) -> Pending<'a, serde_json::Value>;

    /// Follows the servers' queries until the stream is dropped.
    fn tail(&self, filter: TailFilter) -> Result<LocalBoxStream<'static, TailEvent>>;
}

#[derive(Default)]
pub struct Servers {
    pub read: Vec<top::Server>,
    /// Why each of the others could not be read.
    pub unread: Vec<String>,
    pub upstreams: Vec<Upstream>,
}

pub struct Upstream {
    pub address: String,
    /// The worst that any server finds: `up`, `down` or `looping`.
    pub state: &'static str,
    pub mean_seconds: Option<f64>,
}

pub struct TailFilter {
    /// The clients' namespace.
    pub namespace: Option<String>,
    /// A name, and those below it.
    pub suffix: Option<String>,
    pub failed: bool,
}

pub enum TailEvent {
    /// A query, and its pod as `namespace/name`.
    Query(Box<tail::Seen>, Option<String>),
    Missed(u64),
    Note(String),
}
