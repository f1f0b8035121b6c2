//! The rules that govern one pod, and their verdict on a name.

use portolan_wire::{Name, NameBuf};
use smallvec::SmallVec;

use crate::model::Action;
use crate::rules::{Matches, NameLists, RuleId, RuleIndex, SubjectRules};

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
    /// This rule denies it to some of the pods that the client could be, but not to all.
    DependsOnPod(Denial),
    /// It must not go upstream.
    Denied(Denial),
}

impl Verdict {
    /// Whether the name may go upstream.
    #[inline]
    pub fn lets_through(self) -> bool {
        matches!(self, Self::Allowed | Self::WouldDeny(_))
    }

    /// The verdict for a client that is one of several pods, from that for each.
    pub fn of_any(verdicts: impl Iterator<Item = Self>) -> Self {
        let both = verdicts.map(|one| (one, one)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        match both {
            None => Self::Allowed,
            Some((Self::Denied(_), strictest)) => strictest,
            Some((_, Self::Denied(denial))) => Self::DependsOnPod(denial),
            Some((_, strictest)) => strictest,
        }
    }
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
    pub(crate) subjects: SmallVec<[&'a SubjectRules; 32]>,
}

impl Selection<'_> {
    /// Whether no policy selects the pod.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.subjects.is_empty()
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
        self.decide(lists, |rules| rules.judge(name, stems.clone()))
    }

    /// Judges the target of an alias that an upstream has followed. `Deny "*"` does not count, or
    /// no allow list would work for a name behind a CDN.
    #[inline]
    pub fn judge_alias(&self, target: Name<'_>, lists: &dyn NameLists) -> Verdict {
        self.decide(lists, |rules| rules.verdict(rules.find(target, false)))
    }

    /// The rule that allows a name, for an explanation of [`Verdict::Allowed`].
    pub fn allowing_rule(&self, name: Name<'_>, lists: &dyn NameLists) -> Option<RuleId> {
        let trials = self.audited().map(Some).chain([None]);
        let firsts = trials.map(|trial| self.in_force(trial, lists).find(name, true).first);
        firsts.min().filter(|&rule| rule != RuleId::NONE)
    }

    /// A policy in `Audit` would deny what it denies once it alone is enforced too.
    #[inline]
    fn decide(&self, lists: &dyn NameLists, judge: impl Fn(InForce<'_>) -> Verdict) -> Verdict {
        let verdict = judge(self.in_force(None, lists));
        if verdict != Verdict::Allowed {
            return verdict;
        }
        let denial = |rules| match judge(rules) {
            Verdict::Denied(denial) => Some(denial),
            _ => None,
        };
        let denials = self.audited().filter_map(|trial| {
            let rules = self.in_force(Some(trial), lists);
            // Alone it is quicker to ask, and denies no less.
            denial(InForce { subjects: &[], ..rules }).and_then(|_| denial(rules))
        });
        let first = denials.min_by_key(|denial| (!denial.is_notable, denial.rule));
        first.map_or(Verdict::Allowed, Verdict::WouldDeny)
    }

    #[inline]
    fn audited(&self) -> impl Iterator<Item = &RuleIndex> {
        self.subjects.iter().flat_map(|subject| &subject.audited)
    }

    #[inline]
    fn in_force<'s>(
        &'s self,
        trial: Option<&'s RuleIndex>,
        lists: &'s dyn NameLists,
    ) -> InForce<'s> {
        InForce { facts: self.facts, subjects: &self.subjects, trial, lists }
    }
}

/// The enforced rules of some subjects, and perhaps one policy in `Audit` as if it were enforced.
#[derive(Clone, Copy)]
struct InForce<'a> {
    facts: &'a [RuleFacts],
    subjects: &'a [&'a SubjectRules],
    trial: Option<&'a RuleIndex>,
    lists: &'a dyn NameLists,
}

impl InForce<'_> {
    #[inline]
    fn judge(self, name: Name<'_>, stems: impl Iterator<Item = NameBuf> + Clone) -> Verdict {
        let mut matches = self.find(name, true);
        for stem in stems.clone() {
            let Matches { first, unloaded } = self.find(stem.as_name(), false);
            if self.denies(first) {
                matches.first.lower_to(first);
            }
            if unloaded[Action::Deny as usize] < first {
                matches.unloaded[Action::Deny as usize].lower_to(unloaded[Action::Deny as usize]);
            }
        }
        let mut verdict = self.verdict(matches);
        let in_passing = match &mut verdict {
            Verdict::Undecided(denial) => Some(denial),
            Verdict::Denied(denial) => {
                Some(denial).filter(|denial| self.facts[denial.rule.0 as usize].is_catch_all)
            }
            _ => None,
        };
        if let Some(denial) = in_passing {
            let mut verdicts = stems.map(|stem| self.verdict(self.find(stem.as_name(), true)));
            denial.is_notable = verdicts.all(|verdict| verdict != Verdict::Allowed);
        }
        verdict
    }

    #[inline]
    fn find(self, name: Name<'_>, with_deny_all: bool) -> Matches {
        let lowered;
        let mut name = name;
        if name.as_bytes().iter().any(u8::is_ascii_uppercase) {
            lowered = name.to_lowercase();
            name = lowered.as_name();
        }
        let mut matches = Matches::default();
        let indexes = self.subjects.iter().map(|subject| &subject.enforced).chain(self.trial);
        for index in indexes.clone() {
            index.match_patterns(name, with_deny_all, &mut matches.first);
        }
        for index in indexes {
            index.match_lists(name, self.lists, &mut matches);
        }
        matches
    }

    #[inline]
    fn verdict(self, Matches { first, unloaded }: Matches) -> Verdict {
        let by = |rule| Denial { is_notable: true, rule };
        let is_denied = self.denies(first);
        // A list that has not loaded matters only if it could reverse the result.
        let pending = unloaded[if is_denied { Action::Allow } else { Action::Deny } as usize];
        if pending < first {
            Verdict::Undecided(by(pending))
        } else if is_denied {
            Verdict::Denied(by(first))
        } else {
            Verdict::Allowed
        }
    }

    #[inline]
    fn denies(self, rule: RuleId) -> bool {
        self.facts.get(rule.0 as usize).is_some_and(|facts| facts.action == Action::Deny)
    }
}
