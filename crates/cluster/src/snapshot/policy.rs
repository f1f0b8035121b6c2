//! The protobuf messages for a ClusterDNSPolicy. Never reuse a tag.

use portolan_policy::{Action, Mode, Policy, Rule, Subject};
use prost::Message;

use super::listener::TermRecord;

#[derive(Message)]
pub(super) struct PolicyRecord {
    #[prost(uint32, tag = "1")]
    priority: u32,
    #[prost(bool, tag = "2")]
    is_audit: bool,
    #[prost(message, repeated, tag = "3")]
    namespaces: Vec<TermRecord>,
    #[prost(message, repeated, tag = "4")]
    pods: Vec<TermRecord>,
    #[prost(message, repeated, tag = "5")]
    rules: Vec<RuleRecord>,
}

#[derive(Message)]
struct RuleRecord {
    #[prost(bool, tag = "1")]
    allows: bool,
    #[prost(string, repeated, tag = "2")]
    names: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    lists: Vec<String>,
}

impl From<&Policy> for PolicyRecord {
    fn from(policy: &Policy) -> Self {
        let rule = |rule: &Rule| RuleRecord {
            allows: rule.action == Action::Allow,
            names: rule.names.iter().map(ToString::to_string).collect(),
            lists: rule.lists.clone(),
        };
        let Subject { namespaces, pods } = policy.subject.clone();
        let [namespaces, pods] =
            [namespaces, pods].map(|terms| terms.into_iter().map(TermRecord::from).collect());
        Self {
            priority: policy.priority.into(),
            is_audit: policy.mode == Mode::Audit,
            namespaces,
            pods,
            rules: policy.rules.iter().map(rule).collect(),
        }
    }
}

impl PolicyRecord {
    pub fn into_policy(self, name: String) -> Option<Policy> {
        let rule = |RuleRecord { allows, names, lists }| {
            let names = names.iter().map(|text| text.parse().ok()).collect::<Option<_>>()?;
            Some(Rule { action: if allows { Action::Allow } else { Action::Deny }, names, lists })
        };
        let [namespaces, pods] = [self.namespaces, self.pods].map(|terms| {
            terms.into_iter().map(TermRecord::into_requirement).collect::<Option<_>>()
        });
        Some(Policy {
            name,
            priority: self.priority.try_into().ok()?,
            mode: if self.is_audit { Mode::Audit } else { Mode::Enforce },
            subject: Subject { namespaces: namespaces?, pods: pods? },
            rules: self.rules.into_iter().take(u16::MAX.into()).map(rule).collect::<Option<_>>()?,
        })
    }
}
