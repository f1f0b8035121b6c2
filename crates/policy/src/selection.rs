//! The rules that govern one pod, and their verdict on a name.

use portolan_wire::{Name, NameBuf};
use smallvec::SmallVec;

use crate::model::Action;
use crate::rules::{Matches, NameLists, RuleId, RuleIndex};

/// What a verdict needs to know of a rule.
pub(crate) struct RuleFacts {
    /// The place of its policy, and its own place there.
    pub place: (usize, usize),
    pub action: Action,
    /// It has the pattern `*`.
    pub is_catch_all: bool,
}

/// What the policies say of a name. The greater of two is the stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No rule denies it.
    Allowed,
    /// A policy in `Audit` denies it.
    WouldDeny(Denial),
    /// It depends on a list of this rule that has never loaded.
    Undecided(Denial),
    /// It must not go upstream.
    Denied(Denial),
}

/// Why a name is not simply allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    /// False for an allowed name with a search domain appended, which resolvers try in passing.
    pub is_notable: bool,
    /// The rule that decided.
    pub rule: RuleId,
}

/// The rules of the policies that select one pod.
pub struct Selection<'a> {
    pub(crate) facts: &'a [RuleFacts],
    pub(crate) indexes: SmallVec<[&'a RuleIndex; 32]>,
}

impl Selection<'_> {
    /// Whether no policy selects the pod.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.indexes.is_empty()
    }

    /// Judges a name that would be sent upstream, for a client with these search domains.
    ///
    /// `evil.example.corp.internal` carries `evil.example` with it. So a rule that denies the stem
    /// of a name, by name or by a list, matches the whole name too.
    #[inline]
    pub fn judge<'d>(
        &self,
        name: Name<'_>,
        search_domains: impl Iterator<Item = Name<'d>> + Clone,
        lists: &dyn NameLists,
    ) -> Verdict {
        let stems = search_domains.filter_map(|domain| {
            let labels = name.strip_suffix(domain).filter(|stem| !stem.as_bytes().is_empty())?;
            NameBuf::join(labels, Name::ROOT).ok()
        });
        let mut matches = self.find(name, true, lists);
        for stem in stems.clone() {
            self.add_denials(&mut matches, self.find(stem.as_name(), false, lists));
        }
        let mut verdict = self.verdict(matches);
        let in_passing = match &mut verdict {
            Verdict::Allowed => None,
            Verdict::Undecided(denial) => Some(denial),
            Verdict::Denied(denial) | Verdict::WouldDeny(denial) => {
                Some(denial).filter(|denial| self.facts[denial.rule.0 as usize].is_catch_all)
            }
        };
        if let Some(denial) = in_passing {
            let mut verdicts =
                stems.map(|stem| self.verdict(self.find(stem.as_name(), true, lists)));
            denial.is_notable = verdicts.all(|verdict| verdict != Verdict::Allowed);
        }
        verdict
    }

    /// Judges the target of an alias that an upstream has followed. `Deny "*"` does not count, or
    /// no allow list would work for a name behind a CDN.
    #[inline]
    pub fn judge_alias(&self, target: Name<'_>, lists: &dyn NameLists) -> Verdict {
        self.verdict(self.find(target, false, lists))
    }

    /// The rule that allows a name, for an explanation of [`Verdict::Allowed`].
    pub fn allowing_rule(&self, name: Name<'_>, lists: &dyn NameLists) -> Option<RuleId> {
        Some(self.find(name, true, lists).first.of_all).filter(|&rule| rule != RuleId::NONE)
    }

    #[inline]
    fn find(&self, name: Name<'_>, with_deny_all: bool, lists: &dyn NameLists) -> Matches {
        let lowered;
        let mut name = name;
        if name.as_bytes().iter().any(u8::is_ascii_uppercase) {
            lowered = name.to_lowercase();
            name = lowered.as_name();
        }
        let mut matches = Matches::default();
        for index in &self.indexes {
            index.match_patterns(name, with_deny_all, &mut matches.first);
        }
        for index in &self.indexes {
            index.match_lists(name, lists, &mut matches);
        }
        matches
    }

    fn add_denials(&self, matches: &mut Matches, of_stem: Matches) {
        let add = |first: &mut RuleId, rule| {
            if self.denies(rule) {
                *first = rule.min(*first);
            }
        };
        add(&mut matches.first.of_all, of_stem.first.of_all);
        add(&mut matches.first.enforced, of_stem.first.enforced);
        let possible = of_stem.unloaded[Action::Deny as usize].enforced;
        if possible < of_stem.first.enforced {
            add(&mut matches.unloaded[Action::Deny as usize].enforced, possible);
        }
    }

    #[inline]
    fn verdict(&self, Matches { first, unloaded }: Matches) -> Verdict {
        let by = |rule| Denial { is_notable: true, rule };
        let is_denied = self.denies(first.enforced);
        // A list that has not loaded matters only if it could reverse the result.
        let opposite = if is_denied { Action::Allow } else { Action::Deny };
        let pending = unloaded[opposite as usize].enforced;
        if pending < first.enforced {
            Verdict::Undecided(by(pending))
        } else if is_denied {
            Verdict::Denied(by(first.enforced))
        } else if self.denies(first.of_all) {
            Verdict::WouldDeny(by(first.of_all))
        } else {
            Verdict::Allowed
        }
    }

    #[inline]
    fn denies(&self, rule: RuleId) -> bool {
        self.facts.get(rule.0 as usize).is_some_and(|facts| facts.action == Action::Deny)
    }
}
