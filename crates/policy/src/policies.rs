//! All of a cluster's policies, compiled for lookups.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::model::{Action, DomainPattern, Mode, Policy, Subject};
use crate::rules::{RuleId, RuleIndex, SubjectRules};
use crate::selection::{RuleFacts, Selection};
use crate::subjects::{Labels, SubjectIndex};

/// A cluster's policies at one moment. The default has none.
#[derive(Default)]
pub struct Policies {
    /// In the order in which they decide.
    policies: Vec<Arc<Policy>>,
    /// By [`RuleId`].
    facts: Vec<RuleFacts>,
    subjects: SubjectIndex,
    /// One for each distinct subject.
    rules: Vec<SubjectRules>,
    /// The place of the subject that selects every pod.
    universal: Option<usize>,
    /// The `Deny` rules of all policies.
    denials: SubjectRules,
}

impl Policies {
    /// Compiles policies, which may come in any order.
    pub fn new(policies: impl IntoIterator<Item = Arc<Policy>>) -> Self {
        let mut policies = Vec::from_iter(policies);
        policies.sort_by(|a, b| (a.priority, &a.name).cmp(&(b.priority, &b.name)));
        let (mut new, mut places, mut subjects) = (Self::default(), HashMap::default(), Vec::new());
        new.denials.audited.push(RuleIndex::default());
        for (policy_place, policy) in policies.iter().enumerate() {
            let subject = *places.entry(&policy.subject).or_insert_with(|| {
                subjects.push(policy.subject.clone());
                new.rules.push(SubjectRules::default());
                subjects.len() - 1
            });
            let own = &mut new.rules[subject];
            let (index, denials) = match policy.mode {
                Mode::Enforce => (&mut own.enforced, &mut new.denials.enforced),
                Mode::Audit => {
                    (own.audited.push_mut(RuleIndex::default()), &mut new.denials.audited[0])
                }
            };
            for (rule_place, rule) in policy.rules.iter().enumerate() {
                let id = RuleId(new.facts.len() as u32);
                new.facts.push(RuleFacts {
                    place: (policy_place, rule_place),
                    action: rule.action,
                    is_catch_all: rule.names.iter().any(DomainPattern::is_catch_all),
                });
                index.add(id, rule);
                if rule.action == Action::Deny {
                    denials.add(id, rule);
                }
            }
        }
        new.universal = places.get(&Subject::default()).copied();
        Self { policies, subjects: SubjectIndex::new(subjects), ..new }
    }

    /// Whether there are no policies.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.policies.is_empty()
    }

    /// The policies, in the order in which they decide.
    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.policies.iter().map(|policy| &**policy)
    }

    /// The policy that has a rule of these policies, and the rule's number in it, from 1.
    pub fn locate(&self, rule: RuleId) -> (&Policy, u16) {
        let (policy, rule) = self.facts[rule.0 as usize].place;
        (&self.policies[policy], rule as u16 + 1)
    }

    /// The rules for a pod with these labels.
    #[inline]
    pub fn select<'a>(&self, namespace: impl Labels<'a>, pod: impl Labels<'a>) -> Selection<'_> {
        let mut subjects = SmallVec::new();
        self.subjects.select(namespace, pod, |place| subjects.push(&self.rules[place]));
        Selection { facts: &self.facts, subjects }
    }

    /// Every `Deny` rule and no other. A name that these allow is allowed for any pod.
    #[inline]
    pub fn all_denials(&self) -> Selection<'_> {
        Selection { facts: &self.facts, subjects: smallvec![&self.denials] }
    }

    /// The rules that govern every pod, alone and then with those of each subject. The rule that
    /// decides for any pod decides in one of them.
    pub fn each_subject(&self) -> impl Iterator<Item = Selection<'_>> {
        let universal = self.universal.map(|place| &self.rules[place]);
        [None].into_iter().chain(self.rules.iter().map(Some)).map(move |own| Selection {
            facts: &self.facts,
            subjects: universal.into_iter().chain(own).collect(),
        })
    }
}
