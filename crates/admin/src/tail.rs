//! What `portolan tail` and a server send each other.

use std::net::IpAddr;

use portolan_wire::NameBuf;
use serde::{Deserialize, Serialize};

use crate::selection::{Clients, name_text};
use crate::uses::Verdict;

/// Where a listener subscribes.
pub const PATH: &str = "/tail";

/// Where it sends its subscription again, when the pods that it follows have changed.
pub const UPDATE_PATH: &str = "/tail/update";

/// The queries that a listener wants.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    /// The listener draws it at random, and names it again in an update.
    pub id: u64,
    pub clients: Clients,
    #[serde(with = "name_text")]
    pub suffix: NameBuf,
    /// Whether NOERROR is left out.
    pub failed: bool,
}

/// One line of the stream. A line with neither a query nor a count is a heartbeat.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    pub query: Option<Seen>,
    /// Matching queries that did not fit the queue, since the last such count.
    pub missed: u64,
}

/// A query and what became of it. Names and records are zone-file text.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    /// When it ended, as RFC 3339 has it.
    pub time: String,
    pub client: IpAddr,
    pub name: String,
    /// The name that the program meant, if `name` is a step of a search for it.
    #[serde(default)]
    pub meant: Option<String>,
    #[serde(default)]
    pub stale: bool,
    #[serde(rename = "type")]
    pub qtype: String,
    /// The response code, or `DROPPED`.
    pub rcode: String,
    /// The data of the first records.
    pub answer: Vec<String>,
    /// How many records the answer has in all.
    pub records: usize,
    pub seconds: f64,
    pub directive: Option<String>,
    pub upstream: Option<String>,
    /// Why a lookup failed.
    pub error: Option<String>,
    #[serde(default)]
    pub policy: Option<Denial>,
}

/// The rule that denied a query, or would have.
#[derive(Serialize, Deserialize)]
pub struct Denial {
    pub policy: String,
    pub rule: u16,
    pub verdict: Verdict,
}
