//! Finds the first rule that matches a name, without trying each one.

use foldhash::HashMap;
use portolan_wire::Name;

use crate::model::{Action, Rule};

/// The lists that rules can name.
pub trait NameLists {
    /// Whether `list` has `name`, or `None` if that list has never loaded.
    fn contains(&self, list: &str, name: Name<'_>) -> Option<bool>;
}

/// A rule's place among the rules of all policies. The lesser of two decides first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RuleId(pub(crate) u32);

impl RuleId {
    /// Comes after every rule.
    pub(crate) const NONE: Self = Self(u32::MAX);

    /// Becomes `other` if that decides first.
    #[inline]
    pub(crate) fn lower_to(&mut self, other: Self) {
        *self = other.min(*self);
    }
}

impl Default for RuleId {
    fn default() -> Self {
        Self::NONE
    }
}

/// What the rules say of one name.
#[derive(Clone, Copy, Default)]
pub(crate) struct Matches {
    pub first: RuleId,
    /// By action, the first rule whose list has never loaded, and so may have the name.
    pub unloaded: [RuleId; 2],
}

/// The rules of the policies that share a subject.
#[derive(Default)]
pub(crate) struct SubjectRules {
    pub enforced: RuleIndex,
    /// One for each policy in `Audit`, since none of them may hide what another would deny.
    pub audited: Vec<RuleIndex>,
}

/// Some rules, by the names that they match.
#[derive(Default)]
pub(crate) struct RuleIndex {
    domains: HashMap<Box<[u8]>, DomainRules>,
    allow_all: RuleId,
    deny_all: RuleId,
    /// In the order of their first rules.
    lists: Vec<(String, Action, RuleId)>,
}

#[derive(Default)]
struct DomainRules {
    exact: RuleId,
    below: RuleId,
}

impl RuleIndex {
    /// Rules must be added in order.
    pub fn add(&mut self, id: RuleId, rule: &Rule) {
        for pattern in &rule.names {
            let first = match rule.action {
                Action::Allow if pattern.is_catch_all() => &mut self.allow_all,
                Action::Deny if pattern.is_catch_all() => &mut self.deny_all,
                _ => {
                    let rules = self.domains.entry(pattern.domain.clone()).or_default();
                    if pattern.is_wildcard { &mut rules.below } else { &mut rules.exact }
                }
            };
            first.lower_to(id);
        }
        for list in &rule.lists {
            if !self.lists.iter().any(|known| known.0 == *list && known.1 == rule.action) {
                self.lists.push((list.clone(), rule.action, id));
            }
        }
    }

    /// `name` is in lower case. `Deny "*"` counts only if `with_deny_all` is set.
    #[inline]
    pub fn match_patterns(&self, name: Name<'_>, with_deny_all: bool, first: &mut RuleId) {
        first.lower_to(self.allow_all);
        if with_deny_all {
            first.lower_to(self.deny_all);
        }
        if self.domains.is_empty() {
            return;
        }
        let (mut domain, mut is_exact) = (name, true);
        while let Some((_, parent)) = domain.split_first() {
            if let Some(rules) = self.domains.get(domain.as_bytes()) {
                first.lower_to(if is_exact { rules.exact } else { rules.below });
            }
            (domain, is_exact) = (parent, false);
        }
    }

    /// Reads only the lists whose rules come ahead of those that have matched.
    #[inline]
    pub fn match_lists(&self, name: Name<'_>, lists: &dyn NameLists, matches: &mut Matches) {
        for (list, action, own) in &self.lists {
            if *own < matches.first {
                match lists.contains(list, name) {
                    Some(true) => matches.first = *own,
                    Some(false) => {}
                    None => matches.unloaded[*action as usize].lower_to(*own),
                }
            }
        }
    }
}
