//! One query as the record sees it, and the entry that counts those which are alike.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use portolan_admin::uses::{Verdict, Wait};
use portolan_records::ClientPod;
use portolan_wire::{Name, Type};

/// How a query ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Found,
    Empty,
    Stale,
    Missing,
    Error,
    Denied,
    /// The reply did not fit its datagram. The number is its row in the history.
    Truncated = 9,
}

impl Conclusion {
    pub(crate) fn is_answer(self) -> bool {
        matches!(self, Self::Found | Self::Stale | Self::Truncated)
    }
}

/// A policy's decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ruling<'a> {
    pub policy: &'a str,
    pub rule: u16,
    pub verdict: Verdict,
}

/// One query.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub client: IpAddr,
    pub name: Name<'a>,
    pub qtype: Type,
    pub conclusion: Conclusion,
    /// Whether the cluster's own records answered.
    pub is_internal: bool,
    /// Whether it came over a connection, as the retry of a truncated query does.
    pub is_stream: bool,
    pub forwarded: Option<Name<'a>>,
    pub ruling: Option<Ruling<'a>>,
    pub waited: Option<Duration>,
}

/// What the queries of one entry have in common, besides their texts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kind {
    /// It is unspecified for clients that found no room at all.
    pub client: IpAddr,
    /// `Found` stands for `Empty` too, so that A and AAAA share an entry.
    pub conclusion: Conclusion,
    pub is_internal: bool,
    pub is_stream: bool,
    pub rule: Option<(u16, Verdict)>,
    /// Those of the name, the forwarded name and the policy. Each may be absent.
    pub lengths: [u8; 3],
}

impl Kind {
    #[inline]
    pub fn nameless(self) -> Self {
        Self { is_internal: false, rule: None, lengths: [0; 3], ..self }
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub kind: Kind,
    /// The pod that had the address at the time, if that was known.
    pub pod: Option<Arc<ClientPod>>,
    pub first: u32,
    pub last: u32,
    /// For A, AAAA and other types: those that were not `Empty`, and then those that were.
    pub counts: [[u32; 3]; 2],
    pub wait: Wait,
    /// Where its texts begin in the table.
    pub text: u32,
    /// The place of its latest address, plus one.
    pub latest_address: u32,
    pub addresses: u8,
    /// Of the last answer's addresses, for A and for AAAA.
    pub digests: [u32; 2],
}

impl Entry {
    /// Splits the entry's text into the name, the forwarded name and the policy.
    pub fn texts<'a>(&self, mut text: &'a [u8]) -> [&'a [u8]; 3] {
        self.kind.lengths.map(|len| text.split_off(..len.into()).unwrap_or_default())
    }
}
