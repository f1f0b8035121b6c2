//! Counts of queries, and the lookups that they amount to.
//!
//! One lookup is several queries, which may reach several servers. So the servers count queries,
//! in a form that adds up, and [`Counts::lookups`] is taken of the sum.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Queries by type. Show [`Self::lookups`] to people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    #[serde(skip_serializing_if = "is_default")]
    pub a: Outcomes,
    #[serde(skip_serializing_if = "is_default")]
    pub aaaa: Outcomes,
    #[serde(skip_serializing_if = "is_default")]
    pub other: Outcomes,
}

/// Queries of one type, by how they ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcomes {
    #[serde(skip_serializing_if = "is_default")]
    pub found: u64,
    /// The name exists, with no record of this type.
    #[serde(skip_serializing_if = "is_default")]
    pub empty: u64,
    /// An expired answer was served.
    #[serde(skip_serializing_if = "is_default")]
    pub stale: u64,
    /// NXDOMAIN.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: u64,
    /// Any other response code, or no reply.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: u64,
    /// A policy denied the name.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: u64,
    /// Searches that were seen to go on past this name. Each takes back one of `missing`, or
    /// else of `denied`.
    #[serde(skip_serializing_if = "is_default")]
    pub passed: u64,
    /// Searches for this name that met an error on the way. Some resolvers give up there.
    #[serde(skip_serializing_if = "is_default")]
    pub interrupted: u64,
    /// The answer did not fit its datagram. It counts as found, unless it was asked again.
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: u64,
    /// How many of the other queries came over TCP or TLS. Each may be such a second try.
    #[serde(skip_serializing_if = "is_default")]
    pub streamed: u64,
}

/// What programs asked for, by how it ended. The other fields add up to `total`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lookups {
    pub total: u64,
    pub found: u64,
    pub empty: u64,
    pub stale: u64,
    pub missing: u64,
    pub errors: u64,
    pub denied: u64,
}

impl Lookups {
    /// Those that gave the program an error.
    pub fn failed(&self) -> u64 {
        self.missing + self.errors + self.denied
    }
}

impl Outcomes {
    fn lookups(&self) -> Lookups {
        let Self { empty, stale, errors, .. } = *self;
        let found = add(self.found, self.truncated.saturating_sub(self.streamed));
        let denied = self.denied.saturating_sub(self.passed.saturating_sub(self.missing));
        let missing = self.missing.saturating_sub(self.passed);
        let ended = [found, empty, stale, missing, errors, denied].into_iter().fold(0, add);
        let abandoned = self.interrupted.saturating_sub(ended);
        let (total, errors) = (ended + abandoned, add(errors, abandoned));
        Lookups { total, found, empty, stale, missing, errors, denied }
    }
}

/// Counts come from files too, so a sum stops well short of where further sums could overflow.
pub(super) fn add(left: u64, right: u64) -> u64 {
    left.saturating_add(right).min(1 << 53)
}

impl Counts {
    /// A query for A and one for AAAA are one lookup, which fails if either does.
    pub fn lookups(&self) -> Lookups {
        let [a, aaaa, other] = [self.a, self.aaaa, self.other].map(|one| one.lookups());
        let total = a.total.max(aaaa.total);
        let mut left = total;
        let mut take = |count: fn(&Lookups) -> u64| {
            let taken = count(&a).max(count(&aaaa)).min(left);
            left -= taken;
            add(taken, count(&other))
        };
        let (denied, errors) = (take(|it| it.denied), take(|it| it.errors));
        let (missing, stale) = (take(|it| it.missing), take(|it| it.stale));
        let found = take(|it| it.found);
        let (total, empty) = (total + other.total, add(left, other.empty));
        Lookups { total, found, empty, stale, missing, errors, denied }
    }

    /// Whether it takes back queries that another server may have counted.
    pub(super) fn has_passed(&self) -> bool {
        [self.a, self.aaaa, self.other].iter().any(|it| it.passed > 0)
    }

    /// Whether it can add to the failures of a sum, or take from them.
    pub(super) fn bears_on_failures(&self) -> bool {
        [self.a, self.aaaa, self.other]
            .iter()
            .any(|it| it.missing | it.errors | it.denied | it.passed | it.interrupted > 0)
    }
}

/// The time that queries waited for upstreams, steps of searches included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    /// How many waited. The rest were answered at once.
    pub queries: u64,
    pub micros: u64,
    pub longest_micros: u64,
}

/// What happened in one stretch of time. Older periods are longer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Period {
    pub start: u64,
    pub seconds: u64,
    pub counts: Counts,
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Wait,
}

impl Period {
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.seconds)
    }

    /// Sorts `periods`, and joins those that overlap.
    pub fn join(periods: &mut Vec<Self>) {
        periods.sort_by_key(|period| period.start);
        periods.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end();
            if overlaps {
                earlier.seconds = earlier.end().max(later.end()) - earlier.start;
                earlier.counts += &later.counts;
                earlier.wait += &later.wait;
            }
            overlaps
        });
    }
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        self.a += &other.a;
        self.aaaa += &other.aaaa;
        self.other += &other.other;
    }
}

impl AddAssign<&Self> for Outcomes {
    fn add_assign(&mut self, other: &Self) {
        self.found = add(self.found, other.found);
        self.empty = add(self.empty, other.empty);
        self.stale = add(self.stale, other.stale);
        self.missing = add(self.missing, other.missing);
        self.errors = add(self.errors, other.errors);
        self.denied = add(self.denied, other.denied);
        self.passed = add(self.passed, other.passed);
        self.interrupted = add(self.interrupted, other.interrupted);
        self.truncated = add(self.truncated, other.truncated);
        self.streamed = add(self.streamed, other.streamed);
    }
}

/// For the sum of several pairs. Their [`Counts`] must not be added: each has its own A and AAAA.
impl AddAssign<&Self> for Lookups {
    fn add_assign(&mut self, other: &Self) {
        self.total = add(self.total, other.total);
        self.found = add(self.found, other.found);
        self.empty = add(self.empty, other.empty);
        self.stale = add(self.stale, other.stale);
        self.missing = add(self.missing, other.missing);
        self.errors = add(self.errors, other.errors);
        self.denied = add(self.denied, other.denied);
    }
}

impl AddAssign<&Self> for Wait {
    fn add_assign(&mut self, other: &Self) {
        self.queries = add(self.queries, other.queries);
        self.micros = add(self.micros, other.micros);
        self.longest_micros = self.longest_micros.max(other.longest_micros);
    }
}
