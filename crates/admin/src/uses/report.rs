//! What a server answers. The reports of several servers add up to one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::pair::{Use, Verdict};
use super::question::Question;
use super::workload::{Service, Workload};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UsesReport {
    pub servers: Vec<Server>,
    pub uses: Vec<Use>,
    /// If they were asked for: the Services that exist, and any others that were resolved.
    pub services: Vec<KnownService>,
    /// The workloads, of those asked about, that lost detail to a full record.
    pub losses: Vec<Loss>,
    /// The servers that could not be read, each with the reason. The command fills it.
    pub unread: Vec<String>,
}

/// One server's record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub host: String,
    /// Its clock, when it answered.
    pub now: u64,
    /// It has all its lookups since then, apart from the report's `losses`.
    pub complete_since: u64,
    /// When the last gap in its record ended, as after a crash. It may have earlier lookups too.
    pub gap_until: Option<u64>,
    pub role: Role,
    /// The other servers that it has seen end.
    pub departed: Vec<Departure>,
    /// The servers whose records it has taken over.
    pub inherited: Vec<Departure>,
    /// Whether it knows pods. If not, each workload is an address.
    pub knows_pods: bool,
    pub bytes: u64,
    pub budget_bytes: u64,
    /// Matching uses that did not fit in the reply. A narrower question gets them.
    pub omitted: u64,
}

/// What becomes of a server's record when its pod ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It hands its record to a replica, takes over those of others, and notes who ends.
    Replica,
    /// It hands its record to a replica.
    Node,
    /// It ends with the server.
    #[default]
    #[serde(other)]
    Alone,
}

/// The end of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    pub address: IpAddr,
    pub time: u64,
}

impl Departure {
    /// A pod's address is withdrawn within this many seconds of its handover.
    const DELAY: u64 = 300;

    /// Whether both are the end of the same server.
    pub fn is_same(&self, other: &Self) -> bool {
        self.address == other.address && self.time.abs_diff(other.time) <= Self::DELAY
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownService {
    pub service: Service,
    pub exists: bool,
    /// When one of its names was last looked up.
    pub last: Option<u64>,
}

/// Some of a workload's names are only counted, under [`OTHER_NAMES`](super::OTHER_NAMES).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loss {
    pub workload: Workload,
    /// The time of the latest lookup whose name was lost.
    pub until: u64,
}

impl UsesReport {
    /// Since when its servers together have every lookup.
    ///
    /// A young server leaves no gap if the one that it replaced has handed its record over. So the
    /// oldest replica's record counts, up to the last server that ended without an heir.
    pub fn complete_since(&self) -> Option<u64> {
        let servers = || self.servers.iter();
        let replicas = servers().filter(|server| server.role == Role::Replica);
        let oldest = replicas.map(|server| server.complete_since).min();
        let alone = servers().filter(|server| server.role == Role::Alone || oldest.is_none());
        let mut inherited = HashMap::<_, Vec<_>>::new();
        for departure in servers().flat_map(|server| &server.inherited) {
            inherited.entry(departure.address).or_default().push(departure);
        }
        let lost = servers().flat_map(|server| &server.departed).filter(|gone| {
            !inherited.get(&gone.address).is_some_and(|all| all.iter().any(|it| it.is_same(gone)))
        });
        (alone.map(|server| server.complete_since).chain(oldest))
            .chain(servers().filter_map(|server| server.gap_until))
            .chain(lost.map(|gone| gone.time))
            .max()
    }

    /// Adds another server's report. Call [`Self::finish`] after the last.
    pub fn merge(&mut self, other: Self) {
        self.servers.extend(other.servers);
        self.services.extend(other.services);
        self.losses.extend(other.losses);
        self.unread.extend(other.unread);
        other.uses.into_iter().for_each(|used| self.add(used));
    }

    /// Adds one use. Call [`Self::finish`] after the last.
    pub fn add(&mut self, used: Use) {
        // Joining before the list grows keeps it within a few times the number of pairs.
        if self.uses.len() == self.uses.capacity() {
            self.join();
            self.uses.reserve(self.uses.len());
        }
        self.uses.push(used);
    }

    /// Leaves one entry for each pair, the busiest first, and none for mere steps of searches.
    pub fn finish(&mut self, question: &Question) {
        self.join();
        self.uses.retain(|used| match question.failed {
            true => used.lookups().failed() > 0,
            false => used.lookups().total > 0,
        });
        // All of a pair's denials may have been steps of searches.
        for used in self.uses.iter_mut().filter(|used| used.counts.has_passed()) {
            let has_denials = used.lookups().denied > 0;
            used.decisions.retain(|decision| has_denials || decision.verdict != Verdict::Denied);
        }
        self.uses.retain(|used| !question.denied || used.is_denied());
        self.uses.sort_by_cached_key(|used| Reverse(used.lookups().total));
    }

    fn join(&mut self) {
        self.uses.sort_by(|a, b| (&a.workload, &a.name).cmp(&(&b.workload, &b.name)));
        self.uses.dedup_by(|later, earlier| {
            let is_same = (&later.workload, &later.name) == (&earlier.workload, &earlier.name);
            if is_same {
                earlier.merge(std::mem::take(later));
            }
            is_same
        });
        self.services.sort_by(|a, b| (&a.service, b.last).cmp(&(&b.service, a.last)));
        self.services.dedup_by(|later, earlier| {
            let is_same = later.service == earlier.service;
            earlier.exists |= is_same && later.exists;
            is_same
        });
        self.losses.sort_by(|a, b| (&a.workload, b.until).cmp(&(&b.workload, a.until)));
        self.losses.dedup_by(|later, earlier| later.workload == earlier.workload);
    }
}
