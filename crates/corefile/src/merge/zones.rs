//! `gateway`, `zoneFiles` and `stubDomains`: the values that say who answers a zone.
//!
//! Each goes into the blocks that get its zone already, so whatever else those do to the zone's
//! names still holds. Only a zone that lies within another directive's gets a block of its own.

use std::collections::BTreeSet;

use portolan_wire::Name;

use super::cluster;
use super::draft::{Draft, DraftBlock};
use super::lines::{falls_through, texts};
use super::values::{Domain, Gateway, Values, list_line, spaced};
use crate::syntax::Node;

/// The directives that answer for zones ahead of `forward`.
const ANSWERERS: [&str; 7] =
    ["hosts", "k8s_gateway", "k8s_external", "kubernetes", "file", "auto", "secondary"];

pub(super) fn add(draft: &mut Draft<'_, '_>, values: &Values) {
    let of_gateway = values.gateway.iter().flat_map(|gateway| &gateway.zones);
    let zones = of_gateway.chain(values.zone_files.keys()).chain(values.stub_domains.keys());
    // Wider zones come first, so that each zone finds those around it.
    for zone in BTreeSet::from_iter(zones) {
        let servers = values.stub_domains.get(zone);
        if let Some(gateway) = values.gateway.as_ref().filter(|own| own.zones.contains(zone)) {
            for at in draft.receivers_or_new("gateway", zone) {
                add_gateway(draft, at, zone, gateway, values.ttl);
            }
        }
        if let Some(path) = values.zone_files.get(zone) {
            for at in open_blocks(draft, "zoneFiles", zone) {
                add_file(draft, at, zone, path, servers.is_some());
            }
        }
        if let Some(servers) = servers {
            for at in open_blocks(draft, "stubDomains", zone) {
                add_stub(draft, at, zone, servers);
            }
        }
    }
}

/// The block's directives that answer for all of `zone`, each with whether it names just that zone.
fn answerers<'a>(block: &'a DraftBlock, zone: &Domain) -> impl Iterator<Item = (&'a Node, bool)> {
    let lines = block.lines.iter().filter(|line| ANSWERERS.contains(&line.name.text.as_str()));
    lines.filter_map(move |line| {
        let closest = block.zones_of(line).closest(zone.name())?.to_buf();
        // An `auto` for the root keeps only the zones that are in its folder.
        (line.name.text != "auto" || !closest.as_name().is_root())
            .then_some((line, closest == zone.0))
    })
}

/// The blocks that get `zone`, and in which no other directive keeps its names.
fn open_blocks(draft: &mut Draft<'_, '_>, value: &str, zone: &Domain) -> Vec<usize> {
    let receivers = draft.receivers(zone.name());
    let blocks = receivers.iter().map(|&at| &draft.blocks[at]);
    let others = Vec::from_iter(blocks.clone().flat_map(|block| answerers(block, zone)));
    // `fallthrough` is not enough in a wider zone, whose wildcards and delegations would answer.
    let holds = |line: &Node| {
        let knows_few = line.name.text == "hosts" || line.name.text == "kubernetes";
        !(knows_few && falls_through(line, zone.name()))
    };
    let is_inner = others.iter().any(|(line, _)| holds(line))
        && others.iter().all(|(_, is_exact)| !is_exact)
        && !blocks.clone().any(|block| block.has_key(zone.name()));
    if is_inner {
        let is_reverse = zone.name().is_reverse();
        let needs = |own: Name<'_>| match is_reverse {
            true => own.is_within(zone.name()) || zone.name().is_within(own),
            false => own.is_within(zone.name()),
        };
        let from = cluster::find(draft, needs).filter(|at| receivers.contains(at));
        if let Some((from, to)) = from.zip(draft.add_block(value, zone)) {
            cluster::copy(draft, value, from, to, is_reverse.then_some(zone));
        }
    }
    let mut open = draft.receivers_or_new(value, zone);
    open.retain(|&at| {
        let block = &draft.blocks[at];
        let keeper = answerers(block, zone).find(|(line, _)| !falls_through(line, zone.name()));
        let Some(theirs) = keeper.map(|(line, _)| line.name.clone()) else { return true };
        if !block.has_view {
            let detail = format!("since it keeps all of {zone}, and has no `fallthrough`");
            draft.conflict(&theirs, value, detail);
        }
        false
    });
    open
}

/// The `forward` that is for just this zone, by its own first word or by its block's.
fn own_forward(block: &DraftBlock, zone: &Domain) -> Option<usize> {
    block.lines.iter().position(|line| {
        line.name.text == "forward"
            && block
                .zones_of(line)
                .closest(zone.name())
                .is_some_and(|from| from == zone.name() || block.has_key(zone.name()))
    })
}

fn add_file(draft: &mut Draft<'_, '_>, at: usize, zone: &Domain, path: &str, is_stub: bool) {
    let block = &draft.blocks[at];
    let theirs = block.all("file").find(|line| block.zones_of(line).0.contains(&zone.0));
    if let Some(theirs) = theirs.map(|line| line.name.clone()) {
        return draft.conflict(&theirs, "zoneFiles", format!("which has {zone} too"));
    }
    // The `fallthrough` of one `file` holds for all in its block, so it names its zone.
    let is_stub = is_stub || own_forward(block, zone).is_some();
    let options = if is_stub { format!(" {{\nfallthrough {zone}\n}}") } else { String::new() };
    draft.add(at, "zoneFiles", format!("file {path} {zone}{options}"));
}

fn add_stub(draft: &mut Draft<'_, '_>, at: usize, zone: &Domain, servers: &[String]) {
    const VALUE: &str = "stubDomains";
    let ours = draft.parse(VALUE, format!("forward {zone}{}", spaced(servers)));
    let block = &draft.blocks[at];
    let Some(place) = own_forward(block, zone) else {
        let covers =
            |it: &Node| it.name.text == "forward" && block.zones_of(it).covers(zone.name());
        let place = block.lines.iter().position(covers).unwrap_or(block.lines.len());
        draft.blocks[at].lines.splice(place..place, ours);
        return;
    };
    let theirs = &block.lines[place];
    let bare =
        |server: &str| server.trim_start_matches("dns://").trim_end_matches(":53").to_owned();
    let known = texts(theirs.arguments.get(1..).unwrap_or_default());
    let known = BTreeSet::from_iter(known.into_iter().map(bare));
    let wanted = BTreeSet::from_iter(servers.iter().map(|server| bare(server)));
    // A view sends its clients elsewhere on purpose.
    if known == wanted || block.has_view {
        return;
    }
    let serves_others = block.keys.iter().any(|(key, _)| *key != zone.0)
        && !block.zones_of(theirs).0.contains(&zone.0);
    if !known.is_subset(&wanted) || serves_others {
        let (theirs, detail) =
            (theirs.name.clone(), format!("which sends {zone} to{}", spaced(servers)));
        return draft.conflict(&theirs, VALUE, detail);
    }
    let arguments = &mut draft.blocks[at].lines[place].arguments;
    arguments.splice(1.., ours.into_iter().flat_map(|line| line.arguments.into_iter().skip(1)));
}

fn add_gateway(
    draft: &mut Draft<'_, '_>,
    at: usize,
    zone: &Domain,
    gateway: &Gateway,
    ttl: Option<u32>,
) {
    const VALUE: &str = "gateway";
    let block = &draft.blocks[at];
    let known = block.first("k8s_gateway").map(|line| (line.name.clone(), block.zones_of(line)));
    let is_covered = known.as_ref().is_some_and(|(_, zones)| zones.covers(zone.name()));
    let mut options = list_line("ingressClasses", &gateway.ingress_classes)
        + &list_line("gatewayClasses", &gateway.gateway_classes)
        + if gateway.in_cluster { "in_cluster\n" } else { "" };
    match known {
        Some((word, _)) if word.chart_value() == Some(VALUE) => {}
        // Beside the Corefile's own directive, zones and resources only grant permissions.
        Some(_)
            if is_covered
                && options.is_empty()
                && gateway.owners.is_empty()
                && gateway.fallthrough =>
        {
            return;
        }
        Some((theirs, _)) => {
            return draft.conflict(&theirs, VALUE, format!("which has other settings for {zone}"));
        }
        None => {
            options.insert_str(0, &list_line("resources", &gateway.resources));
            options += if gateway.fallthrough { "fallthrough\n" } else { "" };
            draft.add(at, VALUE, format!("k8s_gateway {{\n{options}ttl {}\n}}", ttl.unwrap_or(5)));
        }
    }
    // An owner in none of the zones is written too, so that the directive refuses it.
    let is_astray =
        |inner: &Domain| !gateway.zones.iter().any(|it| inner.name().is_within(it.name()));
    let owners = gateway.owners.iter().filter(|owner| {
        !is_covered && (owner.zone.name().is_within(zone.name()) || is_astray(&owner.zone))
    });
    let owners = String::from_iter(owners.map(|owner| match &owner.namespaces[..] {
        [] => format!("owner {} namespace_labels {}\n", owner.zone, owner.namespace_labels),
        names => format!("owner {} namespaces{}\n", owner.zone, spaced(names)),
    }));
    let (zone, owners) = (draft.words(VALUE, zone), draft.parse(VALUE, owners));
    if let Some(line) = draft.blocks[at].all_mut("k8s_gateway").next() {
        line.arguments.extend(zone);
        line.block.get_or_insert_default().extend(owners);
    }
}
