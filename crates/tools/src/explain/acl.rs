//! Puts the decisions of `acl` in words.

use std::net::IpAddr;

use portolan_corefile::config::{AclAction, AclRule, Directive};
use portolan_engine::{Decision, Hop};
use portolan_wire::{Answer, Name, Section, Type};

use super::finding::{Cause, Finding, listed};
use crate::present::bare;

const AS_A_POD: &str = "To ask from a pod's address, add --pod NAME.";

/// `target` is the name that is turned away, if an alias led to it.
pub fn blocked(from: IpAddr, target: Option<&Hop>) -> Finding {
    let hint = if from.is_loopback() { AS_A_POD } else { "" };
    let target = target.map(|hop| format!(" It leads to {}.", bare(hop.name.as_name())));
    let target = target.unwrap_or_default();
    Cause::Blocked
        .because(format!(
            "The Corefile's `acl` turns this query away when it comes from {from}.{target}"
        ))
        .cure(format!("Allow that client in `acl`. {hint}").trim_end())
}

/// The finding for a query that is blocked for its type, so that another client would be blocked too.
pub fn blocked_type(decisions: &[Decision], hop: &Hop) -> Option<Finding> {
    let first = rules(decisions, hop.name.as_name(), hop.qtype).next();
    first.filter(|rule| rule.sources.is_none() && rule.types.is_some())?;
    let (qtype, name) = (hop.qtype, bare(hop.name.as_name()));
    let reason =
        format!("The Corefile's `acl` turns away every client's {qtype} query for {name}.");
    Some(
        Cause::Blocked
            .because(reason)
            .cure("If that is not meant, allow the name in an earlier `acl`."),
    )
}

/// The rules that were tried for this name and type.
fn rules<'a>(
    decisions: &'a [Decision],
    judged: Name<'a>,
    asked: Type,
) -> impl Iterator<Item = &'a AclRule> {
    decisions.iter().flat_map(move |decision| match decision {
        Decision::Acl { name, qtype, rules } if (name.as_name(), *qtype) == (judged, asked) => {
            rules.as_slice()
        }
        _ => &[],
    })
}

/// The finding for a query that passed with no pod's address given, but that some addresses could not
/// make.
pub fn may_block(
    decisions: &[Decision],
    hops: &[Hop],
    answer: &Answer,
    from: IpAddr,
) -> Option<Finding> {
    let last = hops.last().filter(|_| from.is_loopback())?;
    let passed = hops.iter().filter(|hop| hop.directive != Some(Directive::Acl));
    let aliases = answer.section(Section::Answer).filter(|record| record.rtype == Type::CNAME);
    let targets = aliases.filter_map(|alias| alias.target());
    let targets = targets.filter(|target| hops.iter().all(|hop| hop.name.as_name() != *target));
    let judged = passed.map(|hop| (hop.name.as_name(), hop.qtype));
    let judged = judged.chain(targets.map(|target| (target, last.qtype)));
    let tried = judged.flat_map(|(name, qtype)| rules(decisions, name, qtype));
    let refusals = tried.filter(|rule| rule.action != AclAction::Allow);
    let clients = listed(refusals.flat_map(|rule| match &rule.sources {
        Some(networks) => networks.iter().map(|network| format!("clients in {network}")).collect(),
        None => vec!["clients that it does not list".to_owned()],
    }));
    let reason = format!("The Corefile's `acl` may turn this query away from {clients}.");
    (!clients.is_empty()).then(|| Cause::DependsOnClient.because(reason).cure(AS_A_POD))
}
