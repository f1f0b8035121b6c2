//! Explains a name by the objects that claim it under `k8s_gateway`.

use portolan_corefile::config::{Directive, K8sGateway};
use portolan_engine::Hop;
use portolan_records::{Claim, Kind, Standing};
use portolan_wire::{Name, Rcode};

use super::finding::{Cause, Finding, listed};
use crate::present::bare;

/// How many claims to one name are described.
const MOST_CLAIMS: usize = 10;

/// What the claims to a hop's name have to do with its answer. `has_records` says whether the
/// reply has any of the type that was asked for.
pub fn explain(
    directive: &K8sGateway,
    claims: &[Claim<'_>],
    hop: &Hop,
    has_records: bool,
    is_hidden: bool,
) -> Vec<Finding> {
    let (name, is_ours) = (bare(hop.name.as_name()), hop.directive == Some(Directive::K8sGateway));
    let is_answered = is_ours && hop.rcode != Rcode::NXDOMAIN;
    let may_reach =
        is_ours || matches!(hop.directive, None | Some(Directive::Forward | Directive::Cache));
    let mut concerned =
        Vec::from_iter(claims.iter().filter(|claim| may_reach && claim.concerns(&name)));
    // Claims to the name itself come first, and then those to the closest wildcard. Within each, served
    // claims come first.
    concerned.sort_by_key(|claim| {
        (claim.name != name, usize::MAX - claim.name.len(), claim.standing != Standing::Served)
    });
    let served = concerned.iter().find(|claim| claim.standing == Standing::Served).copied();
    let mut holders = concerned.iter().filter(|claim| {
        claim.standing == Standing::Served && served.is_some_and(|own| own.name == claim.name)
    });
    let is_deferred = !is_ours && !holders.any(|claim| claim.takes(hop.qtype));
    concerned.retain(|claim| match (served, &claim.standing) {
        (Some(served), Standing::Served) => is_answered && claim.name == served.name,
        (Some(served), _) => claim.name == name || claim.name.len() >= served.name.len(),
        (None, _) => true,
    });
    let mut findings = Vec::from_iter(concerned.into_iter().take(MOST_CLAIMS).map(finding));
    findings.dedup_by(|a, b| a.reason == b.reason);
    match served {
        Some(_) if is_answered && !has_records => findings.push(
            Cause::WrongType.because(format!("The name exists, but has no {} record.", hop.qtype)),
        ),
        Some(claim) if is_deferred => findings.push(Cause::Directive.because(format!(
            "{claim}. No object gives it a record of type {}, so that falls through.",
            hop.qtype
        ))),
        Some(claim) if !is_ours && is_cycle(claims, claim, &name) => {
            findings.push(Cause::Directive.because(format!(
                "{claim}, as an alias that leads back to the name. So the next directive answers."
            )))
        }
        Some(claim) if !is_answered => findings.extend(unseen(claim, &name, is_ours, is_hidden)),
        None if is_ours && findings.is_empty() => {
            findings.push(unclaimed(directive, &name, is_answered, has_records))
        }
        _ => {}
    }
    findings
}

/// Whether the claim's alias is `name`, or a name that is in turn an alias for it.
fn is_cycle(claims: &[Claim<'_>], claim: &Claim<'_>, name: &str) -> bool {
    let target = |claim: &Claim<'_>| claim.alias().map(bare);
    let next = |alias: &String| {
        let served = claims.iter().filter(|own| own.standing == Standing::Served);
        let closest = served.filter(|own| own.concerns(alias));
        target(closest.max_by_key(|own| (own.name == *alias, own.name.len()))?)
    };
    std::iter::successors(target(claim), next).take(MOST_CLAIMS).any(|alias| alias == name)
}

/// The finding for a name that no block takes: the objects that would have it, if it were in a zone.
pub fn outside(claims: &[Claim<'_>], name: Name<'_>) -> Vec<Finding> {
    let name = bare(name);
    let outside =
        claims.iter().filter(|claim| claim.standing == Standing::Outside && claim.concerns(&name));
    outside.take(MOST_CLAIMS).map(finding).collect()
}

fn finding(claim: &Claim<'_>) -> Finding {
    let (cause, cure) = match claim.standing {
        Standing::Served => return Cause::Found.because(format!("{claim}.")),
        Standing::NoAddress => (
            Cause::NoAddress,
            "Its controller writes the address in its status. Check that one runs for its class.",
        ),
        Standing::Shadowed(_) => {
            (Cause::NameLost, "Remove one of the two, or reorder `resources`.")
        }
        Standing::Lost(_) => (
            Cause::NameLost,
            "The oldest object wins. Remove that one, or give the zone an `owner`.",
        ),
        Standing::Outside => (Cause::OutsideZones, "Add its zone after `k8s_gateway`."),
        Standing::NotOwner(_) | Standing::Confined(_) => (
            Cause::NotOwner,
            "Use a name in the namespace's own zone, or add an `owner` line for it.",
        ),
        Standing::OverBudget => {
            (Cause::ObjectInvalid, "Remove names from the namespace, or move some to another.")
        }
        Standing::SetNotAccepted(_) => (
            Cause::NotAccepted,
            "See the ListenerSet's status, and the Gateway's allowedListeners.",
        ),
        Standing::NotAttached => (
            Cause::NotAccepted,
            "See the route's sectionName and port, and the listener's protocol and allowedRoutes.",
        ),
        Standing::OtherListener(_) => (Cause::NotAccepted, "Attach the route to that listener."),
        Standing::NotAccepted(_) => {
            (Cause::NotAccepted, "See the route's status.parents, and the Gateway's allowedRoutes.")
        }
        Standing::NoParent(_) => {
            (Cause::NotAccepted, "Name a Gateway that exists in the route's parentRefs.")
        }
        Standing::NoListener => {
            (Cause::NotAccepted, "Use a name that matches a listener's hostname.")
        }
        Standing::Filtered(_) => (Cause::ObjectFiltered, "Change the object, or that option."),
        Standing::Invalid(_) => (Cause::ObjectInvalid, "Correct the object."),
    };
    cause.because(format!("{claim}.")).cure(cure)
}

/// The finding for a claim that is served, and yet gave this client nothing.
fn unseen(claim: &Claim<'_>, name: &str, is_ours: bool, is_hidden: bool) -> Option<Finding> {
    let source = format!("{claim}");
    Some(if is_hidden {
        Cause::Hidden
            .because(format!(
                "{source}, but this client does not get it, as `isolate` hides other namespaces."
            ))
            .cure(format!(
                "List {} after `isolate except`. To see the answer, leave out -n and --pod.",
                claim.object.key.namespace
            ))
    } else if claim.object.resolves_endpoints {
        Cause::NoReadyEndpoints.because(format!("{source}, which has no ready endpoints."))
    } else if claim.name != name {
        let rule = "A wildcard reaches into no zone that has an `owner`, and only one label below a search domain";
        Cause::NoSuchName.because(format!("{source}, but gives {name} no address. {rule}."))
    } else if is_ours {
        Cause::Alias.because(format!("{source}, as an alias."))
    } else {
        return None;
    })
}

fn unclaimed(directive: &K8sGateway, name: &str, exists: bool, has_records: bool) -> Finding {
    let kinds = listed(directive.rules.kinds.iter().copied().map(Kind::name));
    match (exists, has_records) {
        (true, true) => Cause::Found.because("Every zone of `k8s_gateway` has this record."),
        (true, false) => Cause::OnlyNamesBelow.because("No object has this name. It exists only because there are names below it."),
        (false, _) => Cause::NoSuchName
            .because(format!("{name} is in a zone of `k8s_gateway`, and no object has that name. It reads {kinds}."))
            .cure("Give an object that host name, or add `fallthrough` to ask the upstreams."),
    }
}
