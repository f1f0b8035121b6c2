//! Explains an answer from a zone of `file`, `auto` or `secondary`.

use std::collections::BTreeSet;

use portolan_corefile::config::Directive;
use portolan_engine::{Hop, ServedZone};
use portolan_wire::{Answer, Class, Question, Rcode, Section, Type};
use portolan_zone::{Verdict, Zone};

use super::finding::{Cause, Finding, listed};
use crate::present::bare;

pub fn explain(zones: &[ServedZone], hop: &Hop) -> Option<Finding> {
    let is_its = |zone: &&ServedZone| {
        zone.block == hop.block
            && zone.path.is_none() == (hop.directive == Some(Directive::Secondary))
            && hop.name.as_name().is_within(zone.live.origin())
    };
    let served = zones.iter().rev().filter(is_its);
    let served = served.max_by_key(|zone| zone.live.origin().as_bytes().len())?;
    let origin = bare(served.live.origin());
    let place = match &served.path {
        Some(path) => format!("the zone {origin} in {}", path.display()),
        None => format!("the transferred zone {origin}"),
    };
    Some(match served.live.load() {
        Some(zone) => finding(&zone, &place, hop),
        None => Cause::ZoneNotLoaded
            .because(format!(
                "{} is in {place}, which did not load here.",
                bare(hop.name.as_name())
            ))
            .cure(
                "See the warning above. The server may have the zone even if this machine cannot.",
            ),
    })
}

fn finding(zone: &Zone, place: &str, hop: &Hop) -> Finding {
    let (name, text) = (hop.name.as_name(), bare(hop.name.as_name()));
    let Some(source) = zone.source_of(name) else {
        return Cause::NotInZone
            .because(format!("{text} is not in {place}."))
            .cure("Add a record for it, or add `fallthrough` to ask the next directive.");
    };
    let (question, mut answer) =
        (Question { name, qtype: hop.qtype, class: Class::IN }, Answer::default());
    let verdict = zone.answer(question, name.to_lowercase().as_name(), &mut answer);
    let through =
        if source == name { String::new() } else { format!(", through {}", bare(source)) };
    let has_records = answer.section(Section::Answer).next().is_some();
    match verdict {
        Verdict::Cycle => Cause::AliasCycle
            .because(format!("The aliases of {text} form a cycle in {place}."))
            .cure("Point one of them at a name that has addresses."),
        Verdict::Alias(target) => {
            let reason =
                format!("{text} is an alias for {} in {place}{through}.", bare(target.as_name()));
            match hop.rcode {
                Rcode::NXDOMAIN => Cause::DanglingAlias
                    .because(reason + " That name does not exist, so the alias dangles.")
                    .cure("Correct the target. One with no final dot lies within the zone."),
                _ => Cause::Alias.because(reason),
            }
        }
        Verdict::Missing => Cause::OnlyNamesBelow
            .because(format!("{text} has no records in {place}, only names below it.")),
        Verdict::Answered if !answer.authoritative => {
            let servers = answer.section(Section::Authority).filter_map(|ns| ns.target()).map(bare);
            let (child, servers) = (bare(source), listed(servers));
            Cause::Delegated
                .because(format!(
                    "{child} is delegated to {servers} by {place}. Pods follow no referrals."
                ))
                .cure(format!("Add a server block for {child} that forwards to those servers."))
        }
        Verdict::Answered if has_records => {
            Cause::Found.because(format!("{text} is in {place}{through}."))
        }
        Verdict::Answered => {
            let own = zone.records().filter(|record| record.owner == source);
            let types: BTreeSet<Type> = own.map(|record| record.rtype).collect();
            let has = if types.is_empty() { "no records".into() } else { listed(types) };
            let qtype = hop.qtype;
            Cause::WrongType
                .because(format!("{text} has {has} in {place}{through}, but no {qtype}."))
        }
    }
}
