//! One workload's use of one name, as it is packed in memory and in the file.
//!
//! The order and types of the fields here are part of the stored format.

use std::cmp::Reverse;
use std::net::IpAddr;

use portolan_admin::uses::{self, OTHER_NAMES, RETENTION, Use, Verdict, Workload};
use serde::{Deserialize, Serialize};

use crate::history::{self, Grain, append};

/// How many of the latest are kept: as a rule, and in a coarse record.
const MAX_PODS: [usize; 2] = [8, 2];
const MAX_OUTSIDE_ADDRESSES: [usize; 2] = [64, 8];
const MAX_INTERNAL_ADDRESSES: [usize; 2] = [8, 2];
const MAX_DECISIONS: usize = 4;

/// Something with the first and last time that it was seen.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Seen<T> {
    pub value: T,
    pub first: u32,
    pub last: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Decided<'a> {
    pub policy: &'a str,
    pub rule: u16,
    pub is_enforced: bool,
    pub queries: u64,
    pub last: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pair<'a> {
    pub name: &'a str,
    /// Its namespace and name.
    pub service: Option<(&'a str, &'a str)>,
    pub forwarded: Option<&'a str>,
    pub is_internal: bool,
    pub first: u32,
    pub last: u32,
    pub last_found: Option<u32>,
    /// The first and last failure of the latest run of them.
    pub failed: Option<(u32, u32)>,
    pub pods: Vec<Seen<(&'a str, IpAddr)>>,
    pub addresses: Vec<Seen<IpAddr>>,
    pub decisions: Vec<Decided<'a>>,
    /// A history of one cell, with the counts that are not in the log yet.
    pub unlogged: &'a [u8],
    /// It follows the other fields, to the end.
    #[serde(skip)]
    pub history: &'a [u8],
}

/// The name of a packed pair.
pub fn name_of(packed: &[u8]) -> &[u8] {
    postcard::from_bytes(packed).unwrap_or_default()
}

impl<'a> Pair<'a> {
    pub fn read(packed: &'a [u8]) -> Option<Self> {
        let (pair, history) = postcard::take_from_bytes(packed).ok()?;
        Some(Self { history, ..pair })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        append(self, out);
        out.extend_from_slice(self.history);
    }

    /// The same counts, under the name that stands for all that were lost.
    pub fn nameless(&self) -> Self {
        let (name, service, forwarded, addresses) = (OTHER_NAMES, None, None, Vec::new());
        Self { name, service, forwarded, addresses, is_internal: false, ..self.clone() }
    }

    /// Appends the sum of this and `other`, unless nothing is left of their counts.
    pub fn write_sum(self, other: Option<&Self>, grain: Grain, out: &mut Vec<u8>) {
        let (mut unlogged, mut periods) = (Vec::new(), Vec::new());
        let (more_unlogged, more) =
            other.map_or_else(Default::default, |it| (it.unlogged, it.history));
        if !self.unlogged.is_empty() || !more_unlogged.is_empty() {
            history::total([self.unlogged, more_unlogged], &mut unlogged);
        }
        periods.reserve(self.history.len() + more.len());
        history::merge(self.history, more, grain, &mut periods);
        let mut sum = Pair { unlogged: &unlogged, history: &periods, ..self };
        other.inspect(|other| sum.absorb(other));
        sum.trim(grain);
        if !periods.is_empty() || !unlogged.is_empty() {
            sum.write(out);
        }
    }

    fn absorb(&mut self, other: &Self) {
        if other.last >= self.last {
            self.service = other.service.or(self.service);
            self.forwarded = other.forwarded.or(self.forwarded);
        }
        self.is_internal |= other.is_internal;
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        self.last_found = self.last_found.max(other.last_found);
        self.failed = match (self.failed, other.failed) {
            (Some(ours), Some(theirs)) if Some(ours.1.min(theirs.1)) >= self.last_found => {
                Some((ours.0.min(theirs.0), ours.1.max(theirs.1)))
            }
            (ours, theirs) => ours.into_iter().chain(theirs).max_by_key(|(_, last)| *last),
        };
        unite(&mut self.pods, &other.pods);
        unite(&mut self.addresses, &other.addresses);
        for theirs in &other.decisions {
            let key = |it: &Decided<'a>| (it.policy, it.rule, it.is_enforced);
            match self.decisions.iter_mut().find(|ours| key(ours) == key(theirs)) {
                Some(ours) => {
                    ours.queries = ours.queries.saturating_add(theirs.queries);
                    ours.last = ours.last.max(theirs.last);
                }
                None => self.decisions.push(*theirs),
            }
        }
    }

    fn trim(&mut self, grain: Grain) {
        let level = usize::from(grain.is_coarse);
        let most = if self.is_internal { MAX_INTERNAL_ADDRESSES } else { MAX_OUTSIDE_ADDRESSES };
        keep_latest(&mut self.pods, MAX_PODS[level], grain.now, |it| it.last);
        keep_latest(&mut self.addresses, most[level], grain.now, |it| it.last);
        keep_latest(&mut self.decisions, MAX_DECISIONS, grain.now, |it| it.last);
    }

    /// `history` is its own, or its unlogged cell.
    pub fn to_use(&self, workload: &Workload, history: &[u8]) -> Use {
        let mut used = Use {
            workload: workload.clone(),
            name: self.name.into(),
            service: (self.service).map(|(namespace, name)| uses::Service {
                namespace: namespace.into(),
                name: name.into(),
            }),
            forwarded: self.forwarded.map(String::from),
            internal: self.is_internal,
            first: self.first.into(),
            last: self.last.into(),
            last_found: self.last_found.map(u64::from),
            first_failed: self.failed.map(|(first, _)| first.into()),
            last_failed: self.failed.map(|(_, last)| last.into()),
            periods: history::periods(history).collect(),
            ..Use::default()
        };
        used.periods.reverse();
        for period in &used.periods {
            used.counts += &period.counts;
            used.wait += &period.wait;
        }
        used.pods.extend(self.pods.iter().map(|&Seen { value: (name, address), first, last }| {
            uses::Pod { name: name.into(), address, first: first.into(), last: last.into() }
        }));
        used.addresses.extend(self.addresses.iter().map(
            |&Seen { value: address, first, last }| uses::Given {
                address,
                first: first.into(),
                last: last.into(),
            },
        ));
        used.decisions.extend(self.decisions.iter().map(|it| uses::Decision {
            policy: it.policy.into(),
            rule: it.rule.to_string(),
            verdict: if it.is_enforced { Verdict::Denied } else { Verdict::WouldDeny },
            queries: it.queries,
            last: it.last.into(),
        }));
        used
    }
}

fn unite<T: Copy + PartialEq>(ours: &mut Vec<Seen<T>>, theirs: &[Seen<T>]) {
    for new in theirs {
        match ours.iter_mut().find(|old| old.value == new.value) {
            Some(old) => (old.first, old.last) = (old.first.min(new.first), old.last.max(new.last)),
            None => ours.push(*new),
        }
    }
}

fn keep_latest<T>(items: &mut Vec<T>, most: usize, now: u32, last: impl Fn(&T) -> u32) {
    items.retain(|item| u64::from(last(item)) + RETENTION > now.into());
    items.sort_by_key(|item| Reverse(last(item)));
    items.truncate(most);
}
