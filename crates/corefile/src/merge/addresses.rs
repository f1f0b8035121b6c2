//! `noOutsideAAAA`. It is an `acl`, since that sees an alias's target too.

use portolan_wire::Name;

use super::draft::{Draft, DraftBlock};
use super::names::inline_hosts;
use super::values::{Domain, Values, spaced};
use crate::config::Zones;

const VALUE: &str = "noOutsideAAAA";

/// The directives whose zones are not outside.
const AUTHORITIES: [&str; 6] =
    ["kubernetes", "k8s_gateway", "k8s_external", "file", "auto", "secondary"];

pub(super) fn filter_outside(draft: &mut Draft<'_, '_>, values: &Values) {
    if !values.no_outside_aaaa {
        return;
    }
    // A stub domain within one of these has a block of its own, and is not outside either.
    let plain = draft.serving().into_iter().map(|at| &draft.blocks[at]).filter(|it| !it.has_view);
    let inside = Zones::from_iter(plain.flat_map(|block| own_zones(block).0));
    for at in draft.serving() {
        let block = &draft.blocks[at];
        let own = own_zones(block);
        let is_inside = |zone| own.covers(zone) || inside.covers(zone);
        if block.keys.iter().all(|(zone, _)| is_inside(zone.as_name())) {
            continue;
        }
        // The first rule that matches decides. Ours must come before any `allow` of the Corefile's,
        // and our own `allow` must not get round its rules, so those are repeated ahead of it.
        let theirs = Vec::from_iter(block.all("acl").map(|it| (block.zones_of(it), it.clone())));
        let mut rules = Vec::new();
        for (zones, mut line) in theirs {
            let both = own.iter().filter(|&zone| zones.covers(zone));
            let both = Zones::from_iter(
                both.chain(zones.iter().filter(|&zone| own.covers(zone))).map(Name::to_buf),
            );
            if !both.0.is_empty() {
                line.arguments = draft.words(VALUE, listed(both));
                rules.extend(draft.importer.copy(&[line], 1));
            }
        }
        if !own.0.is_empty() {
            rules.extend(draft.parse(VALUE, format!("acl{} {{\nallow\n}}", listed(own))));
        }
        rules.extend(draft.parse(VALUE, "acl {\nfilter type AAAA\n}"));
        let lines = &mut draft.blocks[at].lines;
        let first = lines.iter().position(|line| line.name.text == "acl").unwrap_or(lines.len());
        lines.splice(first..first, rules);
    }
}

fn listed(zones: Zones) -> String {
    spaced(zones.0.into_iter().map(Domain))
}

fn own_zones(block: &DraftBlock) -> Zones {
    let lines = block.lines.iter().filter(|line| AUTHORITIES.contains(&line.name.text.as_str()));
    let zones = lines.flat_map(|line| block.zones_of(line).0);
    let hosts = inline_hosts(block).filter(|(_, _, address)| address.is_ipv6());
    let hosts = hosts.map(|(_, name, _)| match name.name().split_first() {
        Some((b"*", zone)) => zone.to_buf(),
        _ => name.0,
    });
    zones
        .chain(hosts)
        .filter(|zone| !zone.as_name().is_root() && !zone.as_name().is_reverse())
        .collect()
}
