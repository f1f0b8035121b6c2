//! Finds the first rule that matches a name, without trying each one.

use foldhash::HashMap;
use portolan_wire::Name;

use crate::model::{Action, Mode, Rule};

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
}

/// The first of some rules.
#[derive(Clone, Copy)]
pub(crate) struct First {
    /// The rule that would decide if every policy were enforced.
    pub of_all: RuleId,
    /// The rule that does decide.
    pub enforced: RuleId,
}

impl Default for First {
    fn default() -> Self {
        Self { of_all: RuleId::NONE, enforced: RuleId::NONE }
    }
}

impl First {
    #[inline]
    fn add(&mut self, other: Self) {
        self.of_all = self.of_all.min(other.of_all);
        self.enforced = self.enforced.min(other.enforced);
    }
}

/// What the rules say of one name.
#[derive(Clone, Copy, Default)]
pub(crate) struct Matches {
    pub first: First,
    /// By action, the first rules whose list has never loaded, and so may have the name.
    pub unloaded: [First; 2],
}

/// The rules of the policies that share a subject.
#[derive(Default)]
pub(crate) struct RuleIndex {
    domains: HashMap<Box<[u8]>, DomainRules>,
    allow_all: First,
    deny_all: First,
    /// In the order of their first rules.
    lists: Vec<(String, Action, First)>,
}

#[derive(Default)]
struct DomainRules {
    exact: First,
    below: First,
}

impl RuleIndex {
    /// Rules must be added in order.
    pub fn add(&mut self, id: RuleId, mode: Mode, rule: &Rule) {
        let own =
            First { of_all: id, enforced: if mode == Mode::Audit { RuleId::NONE } else { id } };
        for pattern in &rule.names {
            let first = match rule.action {
                Action::Allow if pattern.is_catch_all() => &mut self.allow_all,
                Action::Deny if pattern.is_catch_all() => &mut self.deny_all,
                _ => {
                    let rules = self.domains.entry(pattern.domain.clone()).or_default();
                    if pattern.is_wildcard { &mut rules.below } else { &mut rules.exact }
                }
            };
            first.add(own);
        }
        for list in &rule.lists {
            match self.lists.iter_mut().find(|known| known.0 == *list && known.1 == rule.action) {
                Some((.., first)) => first.add(own),
                None => self.lists.push((list.clone(), rule.action, own)),
            }
        }
    }

    /// `name` is in lower case. `Deny "*"` counts only if `with_deny_all` is set.
    #[inline]
    pub fn match_patterns(&self, name: Name<'_>, with_deny_all: bool, first: &mut First) {
        first.add(self.allow_all);
        if with_deny_all {
            first.add(self.deny_all);
        }
        if self.domains.is_empty() {
            return;
        }
        let (mut domain, mut is_exact) = (name, true);
        while let Some((_, parent)) = domain.split_first() {
            if let Some(rules) = self.domains.get(domain.as_bytes()) {
                first.add(if is_exact { rules.exact } else { rules.below });
            }
            (domain, is_exact) = (parent, false);
        }
    }

    /// Reads only the lists whose rules come ahead of those that have matched.
    #[inline]
    pub fn match_lists(&self, name: Name<'_>, lists: &dyn NameLists, matches: &mut Matches) {
        for (list, action, own) in &self.lists {
            if own.of_all < matches.first.of_all || own.enforced < matches.first.enforced {
                match lists.contains(list, name) {
                    Some(true) => matches.first.add(*own),
                    Some(false) => {}
                    None => matches.unloaded[*action as usize].add(*own),
                }
            }
        }
    }
}
