//! What `acl` has to do with an answer.

use std::net::IpAddr;

use portolan_corefile::config::{AclAction, Block, Directive};
use portolan_engine::Hop;

use super::finding::{Cause, Finding, listed};

const AS_A_POD: &str = "To ask from a pod's address, add --pod NAME.";

pub fn blocked(from: IpAddr) -> Finding {
    let hint = if from.is_loopback() { AS_A_POD } else { "" };
    Cause::Blocked
        .because(format!("The Corefile's `acl` turns this query away when it comes from {from}."))
        .cure(format!("Allow that client in `acl`. {hint}").trim_end())
}

/// For a query that passed from no pod's address, but would not pass from every address.
pub fn may_block(blocks: &[Block], hops: &[Hop], from: IpAddr) -> Option<Finding> {
    let passed = hops.iter().filter(|hop| hop.directive != Some(Directive::Acl));
    let rules = passed.filter(|_| from.is_loopback()).flat_map(|hop| {
        let lists = blocks[hop.block].acl.iter().filter(|acl| acl.zones.covers(hop.name.as_name()));
        lists.flat_map(|acl| &acl.rules).filter(|rule| {
            rule.action != AclAction::Allow
                && rule.types.as_ref().is_none_or(|types| types.contains(&hop.qtype))
        })
    });
    let clients = listed(rules.flat_map(|rule| match &rule.sources {
        Some(networks) => networks.iter().map(|network| format!("clients in {network}")).collect(),
        None => vec!["clients that it does not list".to_owned()],
    }));
    let reason = format!("The Corefile's `acl` may turn this query away from {clients}.");
    (!clients.is_empty()).then(|| Cause::DependsOnClient.because(reason).cure(AS_A_POD))
}
