//! What `acl` has to do with an answer.

use std::net::IpAddr;

use portolan_corefile::config::{AclAction, AclRule, Block, Directive};
use portolan_engine::Hop;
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

/// For a query that is turned away for its type, so that another client would fare no better.
pub fn blocked_type(block: &Block, hop: &Hop) -> Option<Finding> {
    let first = rules(block, hop.name.as_name(), hop.qtype, |_| false).next();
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

/// The rules for this name and type, in the order in which they are tried. Those of a zone that
/// `is_excepted` can only allow it.
fn rules<'a>(
    block: &'a Block,
    name: Name<'a>,
    qtype: Type,
    is_excepted: impl Fn(Name<'_>) -> bool,
) -> impl Iterator<Item = &'a AclRule> {
    let all = block.acl.iter().filter_map(move |acl| Some((acl, acl.zones.closest(name)?)));
    let all = all.flat_map(move |(acl, zone)| {
        let is_excepted = is_excepted(zone);
        acl.rules.iter().filter(move |rule| !is_excepted || rule.action == AclAction::Allow)
    });
    all.filter(move |rule| rule.types.as_ref().is_none_or(|types| types.contains(&qtype)))
}

/// For a query that passed from no pod's address, but would not pass from every address.
pub fn may_block(blocks: &[Block], hops: &[Hop], answer: &Answer, from: IpAddr) -> Option<Finding> {
    let last = hops.last().filter(|_| from.is_loopback())?;
    let passed = hops.iter().filter(|hop| hop.directive != Some(Directive::Acl));
    let mut checks = Vec::from_iter(
        passed.map(|hop| (&blocks[hop.block], hop.name.as_name(), hop.qtype, &[][..])),
    );

    let aliases = answer.section(Section::Answer).filter(|record| record.rtype == Type::CNAME);
    let targets = aliases.filter(|_| last.qtype != Type::CNAME).filter_map(|alias| alias.target());
    let chain = targets.filter(|target| hops.iter().all(|hop| hop.name.as_name() != *target));
    let chain = Vec::from_iter([last.name.as_name()].into_iter().chain(chain));
    for (place, &name) in chain.iter().enumerate().skip(1) {
        let serving = blocks.iter().filter(|block| block.zones().covers(name));
        let judges = serving.chain([&blocks[last.block]]);
        checks.extend(judges.map(|block| (block, name, last.qtype, &chain[..place])));
    }

    let allows_all = |rule: &AclRule| rule.action == AclAction::Allow && rule.sources.is_none();
    let answering = &blocks[last.block];
    let refusals = checks.into_iter().flat_map(|(block, name, qtype, earlier)| {
        let is_allowed = move |name| {
            rules(answering, name, qtype, |_| false).any(|rule| rule.action == AclAction::Allow)
                || rules(block, name, qtype, |_| false).next().is_some_and(allows_all)
        };
        let is_excepted = move |zone: Name<'_>| {
            let is_other = !std::ptr::eq(block, answering);
            let own = block.keys.iter().map(|key| key.zone.as_name());
            let mut own = own.filter(|&own| is_other && name.is_within(own));
            let zone = own.find(|own| own.is_within(zone)).unwrap_or(zone);
            (is_other && zone.is_root() && !earlier.is_empty())
                || earlier.iter().any(|&name| name.is_within(zone) && is_allowed(name))
        };
        let reached =
            rules(block, name, qtype, is_excepted).take_while(move |rule| !allows_all(rule));
        reached.filter(|rule| rule.action != AclAction::Allow)
    });
    let clients = listed(refusals.flat_map(|rule| match &rule.sources {
        Some(networks) => networks.iter().map(|network| format!("clients in {network}")).collect(),
        None => vec!["clients that it does not list".to_owned()],
    }));
    let reason = format!("The Corefile's `acl` may turn this query away from {clients}.");
    (!clients.is_empty()).then(|| Cause::DependsOnClient.because(reason).cure(AS_A_POD))
}
