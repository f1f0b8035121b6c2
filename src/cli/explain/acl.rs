//! What `acl` has to do with an answer.

use std::net::IpAddr;

use portolan_corefile::config::{AclAction, AclRule, Block, Directive};
use portolan_engine::Hop;

use super::finding::{Cause, Finding, listed};
use crate::cli::present::bare;

const AS_A_POD: &str = "To ask from a pod's address, add --pod NAME.";

pub fn blocked(from: IpAddr) -> Finding {
    let hint = if from.is_loopback() { AS_A_POD } else { "" };
    Cause::Blocked
        .because(format!("The Corefile's `acl` turns this query away when it comes from {from}."))
        .cure(format!("Allow that client in `acl`. {hint}").trim_end())
}

/// For a query that is turned away for its type, so that another client would fare no better.
pub fn blocked_type(block: &Block, hop: &Hop) -> Option<Finding> {
    rules(block, hop).next().filter(|rule| rule.sources.is_none() && rule.types.is_some())?;
    let (qtype, name) = (hop.qtype, bare(hop.name.as_name()));
    let reason =
        format!("The Corefile's `acl` turns away every client's {qtype} query for {name}.");
    Some(
        Cause::Blocked
            .because(reason)
            .cure("If that is not meant, allow the name in an earlier `acl`."),
    )
}

/// The rules for this name and type, in the order in which they are tried.
fn rules<'a>(block: &'a Block, hop: &'a Hop) -> impl Iterator<Item = &'a AclRule> {
    let lists = block.acl.iter().filter(|acl| acl.zones.covers(hop.name.as_name()));
    let all = lists.flat_map(|acl| &acl.rules);
    all.filter(|rule| rule.types.as_ref().is_none_or(|types| types.contains(&hop.qtype)))
}

/// For a query that passed from no pod's address, but would not pass from every address.
pub fn may_block(blocks: &[Block], hops: &[Hop], from: IpAddr) -> Option<Finding> {
    let passed = hops.iter().filter(|hop| hop.directive != Some(Directive::Acl));
    let refusals = passed.filter(|_| from.is_loopback()).flat_map(|hop| {
        let allows_all = |rule: &AclRule| rule.action == AclAction::Allow && rule.sources.is_none();
        let reached = rules(&blocks[hop.block], hop).take_while(move |rule| !allows_all(rule));
        reached.filter(|rule| rule.action != AclAction::Allow)
    });
    let clients = listed(refusals.flat_map(|rule| match &rule.sources {
        Some(networks) => networks.iter().map(|network| format!("clients in {network}")).collect(),
        None => vec!["clients that it does not list".to_owned()],
    }));
    let reason = format!("The Corefile's `acl` may turn this query away from {clients}.");
    (!clients.is_empty()).then(|| Cause::DependsOnClient.because(reason).cure(AS_A_POD))
}
