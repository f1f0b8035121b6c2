//! What is known of one workload and one name.

use std::cmp::Reverse;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::counts::{Counts, Lookups, Period, Wait, add, is_default};
use super::workload::{Service, Workload};

pub(super) const OTHER_NAMES: &str = "(other names)";

/// One workload's use of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Use {
    pub workload: Workload,
    /// What a search found, or else the name that the program meant.
    pub name: String,
    /// The Service that the name belongs to or leads to, or would if there were one.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<Service>,
    /// The name that went to `forward`, if it was another: an ExternalName's target, or a `rewrite`'s.
    #[serde(skip_serializing_if = "is_default")]
    pub forwarded: Option<String>,
    /// Whether the name is the cluster's own, as opposed to an outside name.
    #[serde(skip_serializing_if = "is_default")]
    pub internal: bool,
    pub first: u64,
    pub last: u64,
    /// When a query last got records, and when one last failed. See [`Self::failing_since`].
    #[serde(skip_serializing_if = "is_default")]
    pub last_found: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_failed: Option<u64>,
    /// The first failure of the latest run of them.
    #[serde(skip_serializing_if = "is_default")]
    pub first_failed: Option<u64>,
    /// The sums of `periods`.
    pub counts: Counts,
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Wait,
    /// Oldest first, and only those with queries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Period>,
    /// The pods that asked, latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<Pod>,
    /// The addresses that were given, latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Given>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
}

/// A pod that asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pod {
    pub name: String,
    pub address: IpAddr,
    pub first: u64,
    pub last: u64,
}

/// An address in an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Given {
    pub address: IpAddr,
    pub first: u64,
    pub last: u64,
}

/// What one rule of a policy decided.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub policy: String,
    /// The rule's place, from 1.
    pub rule: String,
    pub verdict: Verdict,
    pub queries: u64,
    pub last: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[default]
    Allowed,
    Denied,
    /// A policy in `Audit` would have denied it.
    WouldDeny,
}

impl Use {
    pub fn lookups(&self) -> Lookups {
        self.counts.lookups()
    }

    /// Whether a policy denied it, or would have.
    pub(super) fn is_denied(&self) -> bool {
        self.decisions.iter().any(|decision| decision.verdict != Verdict::Allowed)
    }

    /// When its failures began, if the latest lookup failed.
    pub fn failing_since(&self) -> Option<u64> {
        let is_failing = self.lookups().failed() > 0 && self.last_failed >= self.last_found;
        self.first_failed.filter(|_| is_failing)
    }

    /// Adds what another server, or another period, has for the same workload and name.
    pub fn merge(&mut self, other: Self) {
        self.service = self.service.take().or(other.service);
        if other.forwarded.is_some() && (self.forwarded.is_none() || other.last > self.last) {
            self.forwarded = other.forwarded;
        }
        self.internal |= other.internal;
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.last_found = self.last_found.max(other.last_found);
        // A run of failures that ended before the last success is not the latest run.
        let runs = [(self.first_failed, self.last_failed), (other.first_failed, other.last_failed)];
        let current = runs.iter().filter(|(_, last)| *last >= self.last_found);
        self.first_failed =
            current.filter_map(|run| run.0).min().or(self.first_failed.max(other.first_failed));
        self.last_failed = self.last_failed.max(other.last_failed);
        self.counts += &other.counts;
        self.wait += &other.wait;
        self.periods.extend(other.periods);
        Period::join(&mut self.periods);
        unite(&mut self.pods, other.pods, |ours, theirs| {
            let is_same = (&ours.name, ours.address) == (&theirs.name, theirs.address);
            if is_same {
                (ours.first, ours.last) =
                    (ours.first.min(theirs.first), ours.last.max(theirs.last));
            }
            is_same
        });
        unite(&mut self.addresses, other.addresses, |ours, theirs| {
            let is_same = ours.address == theirs.address;
            if is_same {
                (ours.first, ours.last) =
                    (ours.first.min(theirs.first), ours.last.max(theirs.last));
            }
            is_same
        });
        unite(&mut self.decisions, other.decisions, |ours, theirs| {
            let is_same = (&ours.policy, &ours.rule, ours.verdict)
                == (&theirs.policy, &theirs.rule, theirs.verdict);
            if is_same {
                ours.queries = add(ours.queries, theirs.queries);
                ours.last = ours.last.max(theirs.last);
            }
            is_same
        });
        self.pods.sort_by_key(|pod| Reverse(pod.last));
        self.addresses.sort_by_key(|given| Reverse(given.last));
        self.decisions.sort_by_key(|decision| Reverse(decision.last));
    }
}

/// Appends each of `theirs` that none of `ours` absorbs.
fn unite<T>(ours: &mut Vec<T>, theirs: Vec<T>, absorbs: impl Fn(&mut T, &T) -> bool) {
    for item in theirs {
        if !ours.iter_mut().any(|own| absorbs(own, &item)) {
            ours.push(item);
        }
    }
}
