//! How well a use is going, and the sum of several.

use std::cmp::Reverse;

use maud::{Markup, html};
use portolan_admin::uses::{Decision, Lookups, Use, Verdict};

use crate::words::now;

/// One lost reply in a week should not colour the map, so less than one in this many does not.
const TOLERATED: u64 = 1000;

/// The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    #[default]
    Good,
    /// A policy in `Audit` would have denied it.
    Audited,
    /// Some lookups failed or got stale answers, though the latest did not fail.
    Unsteady,
    Denied,
    /// The latest lookup failed.
    Failing,
}

impl Health {
    pub fn of(used: &Use) -> Self {
        let lookups = used.lookups();
        let verdict = decision(used).map(|decision| decision.verdict);
        match (used.failing_since(), verdict) {
            (Some(_), Some(Verdict::Denied)) => Self::Denied,
            (Some(_), _) => Self::Failing,
            _ if lookups.failed() + lookups.stale > lookups.total / TOLERATED => Self::Unsteady,
            (_, Some(Verdict::WouldDeny)) => Self::Audited,
            _ => Self::Good,
        }
    }

    pub fn is_trouble(self) -> bool {
        self != Self::Good
    }

    /// Its class in the style sheet, and its word on the page.
    pub fn word(self) -> &'static str {
        match self {
            Self::Good => "",
            Self::Audited => "audited",
            Self::Unsteady => "unsteady",
            Self::Denied => "denied",
            Self::Failing => "failing",
        }
    }

    pub fn badge(self) -> Markup {
        html! { @if self.is_trouble() { span class={ "badge " (self.word()) } { (self.word()) } } }
    }
}

/// Sorts the worst first. Failures count by their rate, so that today's outage comes before a
/// name that has been missing all week.
pub fn urgency(used: &Use) -> impl Ord + use<> {
    let lookups = used.lookups();
    let seconds = used.failing_since().map(|since| now().saturating_sub(since).saturating_add(300));
    let daily = seconds.map(|seconds| lookups.failed().saturating_mul(86_400) / seconds);
    Reverse((Health::of(used), daily, lookups.total))
}

/// The latest decision of a policy against a use.
pub fn decision(used: &Use) -> Option<&Decision> {
    used.decisions.iter().find(|decision| decision.verdict != Verdict::Allowed)
}

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub lookups: Lookups,
    /// That of the worst use.
    pub health: Health,
}

impl Sum {
    pub fn of(used: &Use) -> Self {
        Self { lookups: used.lookups(), health: Health::of(used) }
    }

    pub fn add(&mut self, other: &Self) {
        self.lookups += &other.lookups;
        self.health = self.health.max(other.health);
    }

    /// Sorts the worst first, and then the busiest.
    pub fn rank(&self) -> Reverse<(Health, u64, u64)> {
        let failed = if self.health.is_trouble() { self.lookups.failed() } else { 0 };
        Reverse((self.health, failed, self.lookups.total))
    }
}

#[cfg(test)]
mod tests {
    use portolan_admin::uses::{Counts, Outcomes};

    use super::*;

    fn used(found: u64, errors: u64, failing_for: Option<u64>) -> Use {
        let a = Outcomes { found, errors, ..Outcomes::default() };
        let first_failed = failing_for.map(|seconds| now() - seconds);
        Use {
            counts: Counts { a, ..Counts::default() },
            first_failed,
            last_failed: first_failed.map(|_| now()),
            last_found: Some(now() - failing_for.unwrap_or(0)),
            ..Use::default()
        }
    }

    #[test]
    fn a_new_outage_comes_before_old_failures_and_a_rare_one_is_no_trouble() {
        let uses = [
            used(1000, 60, Some(120)),
            used(0, 9000, Some(600_000)),
            used(1000, 2, None),
            used(1_000_000, 2, None),
        ];
        let healths = [Health::Failing, Health::Failing, Health::Unsteady, Health::Good];
        assert_eq!(uses.each_ref().map(Health::of), healths);
        assert!(uses.is_sorted_by_key(urgency));
    }
}
