//! How a message ended, and why.

use std::fmt;
use std::time::{Duration, Instant};

use portolan_corefile::config::Directive;
use portolan_records::ClientPod;
use portolan_upstream::{Hit, Kind, Responder};
use portolan_wire::{Answer, Name, Query, Written};

use crate::{Client, Forwarded, Occurrence, Pods};

/// Each message that reaches a pipeline ends in exactly one of these.
pub struct Outcome<'a> {
    pub client: &'a Client,
    /// The message's length in bytes.
    pub size: usize,
    /// When its batch was read.
    pub received: Instant,
    /// How long it took, if it waited for an upstream. Other messages end with their batch.
    pub waited: Option<Duration>,
    /// What the directives noted on its way.
    pub events: &'a [Occurrence],
    /// The lookups that it waited for, in order.
    pub forwarded: &'a [Forwarded],
    /// The pods that the server knows.
    pub pods: Pods<'a>,
    pub ending: Ending<'a>,
}

impl<'a> Outcome<'a> {
    /// The pod that sent the message, if it is known. It is looked up only when this is called.
    pub fn pod(&self) -> Option<&'a ClientPod> {
        self.pods.at(self.client.address.ip())
    }
}

/// What became of a message.
pub enum Ending<'a> {
    /// It was a query, and got a reply.
    Answered(Answered<'a>),
    /// It was a query, and got none.
    Dropped {
        query: &'a Query<'a>,
        /// The directive that dropped it.
        by: Directive,
    },
    /// It was no query.
    Malformed(Malformed),
}

/// A query and its reply.
pub struct Answered<'a> {
    pub query: &'a Query<'a>,
    /// The name that `autopath` found for it, if that is another.
    pub found: Option<Name<'a>>,
    /// The name that came to `forward` in its place, such as an ExternalName's target.
    pub forwarded: Option<Name<'a>>,
    /// The reply's content, some of which may not have fitted.
    pub answer: &'a Answer,
    /// What was sent.
    pub written: Written,
    /// Its bytes.
    pub reply: &'a [u8],
    /// Where the reply came from.
    pub reason: Reason,
    /// Why a lookup failed, unless the Corefile asked for that.
    pub cause: Option<&'a str>,
    /// How its lookups fared in the cache.
    pub cache: CacheUse,
    /// The last upstream that answered one of its lookups.
    pub upstream: Option<&'a Responder>,
    /// The rule of `dns_policy` that denied the name, or would have.
    pub policy: Option<PolicyDecision<'a>>,
}

/// A rule of a ClusterDNSPolicy that denies a name. It is displayed as `payments rule 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PolicyDecision<'a> {
    pub policy: &'a str,
    /// The rule's place in it, from 1.
    pub rule: u16,
    /// Whether the denial took effect.
    pub effect: PolicyEffect,
}

impl fmt::Display for PolicyDecision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rule {}", self.policy, self.rule)
    }
}

/// What a policy's denial did to the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PolicyEffect {
    /// The name did not resolve.
    Denied,
    /// The policy is in `Audit`, so the reply is unchanged.
    WouldDeny,
}

impl PolicyEffect {
    /// Its word in logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::WouldDeny => "would_deny",
        }
    }
}

impl<'a> Answered<'a> {
    /// The name that the program meant: the one that `autopath` found, or else the one asked.
    #[inline]
    pub fn name(&self) -> Name<'a> {
        self.found.unwrap_or(self.query.question.name)
    }

    /// Whether the reply holds an expired answer. One that only denied a candidate of a search
    /// which then ended in the cluster's own denial does not count.
    #[inline]
    pub fn is_stale(&self) -> bool {
        self.cache.stale > 0
            && (self.forwarded.is_some()
                || matches!(self.reason.directive(), Some(Directive::Cache | Directive::Forward)))
    }
}

/// Where a reply came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reason {
    /// This directive gave it.
    Directive(Directive),
    /// No block or directive takes the question.
    #[default]
    Unserved,
    /// The opcode, EDNS version or type is one that the server does not serve.
    Unsupported,
    /// A step panicked, and the client got SERVFAIL.
    Panic,
}

impl Reason {
    #[inline]
    pub fn directive(self) -> Option<Directive> {
        match self {
            Self::Directive(directive) => Some(directive),
            Self::Unserved | Self::Unsupported | Self::Panic => None,
        }
    }
}

/// Why a message is no query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    /// It has no whole header, or is itself a reply. Nothing was sent back.
    NotAQuery,
    /// What follows its header does not parse. A bare header was sent back.
    BadBody,
}

/// How a query's lookups fared in the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUse {
    /// Hits that had records.
    pub successes: u16,
    /// Hits that denied the name or type, or repeated a failure.
    pub denials: u16,
    /// Lookups that went upstream.
    pub misses: u16,
    /// Expired answers that were served.
    pub stale: u16,
}

impl CacheUse {
    #[inline]
    pub(crate) fn count(&mut self, hit: Hit) {
        self.successes += u16::from(hit.kind == Kind::Success);
        self.denials += u16::from(hit.kind == Kind::Denial);
        self.stale += u16::from(hit.stale);
    }
}
