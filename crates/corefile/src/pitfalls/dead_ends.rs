//! Refuses a Corefile in which every lookup of a cluster name is certain to fail.
//!
//! Such a server would be ready, and a rollout would replace every replica that works. Whatever
//! might work, for some client or some name, loads as it does in CoreDNS, and gets only a notice.
//! An `acl` is no fault, since it turns clients away on purpose.

use std::fs::File;

use portolan_host::for_each_line;
use portolan_wire::{Class, Name, NameBuf, Type};

use super::rewrites::includes;
use super::{MAX_COMPARED, Written};
use crate::config::{Block, Directive, Hosts, Key, NameMatch, RewriteRule, Zones};
use crate::problems::Diagnostics;
use crate::values::parse_name;
use crate::word::Word;

/// A longer hosts file is not searched, and may hold anything.
const MAX_HOSTS_BYTES: usize = 4 << 20;

/// The directive that keeps a zone from `kubernetes`, and what to do about it.
type DeadEnd<'a> = (&'a Word, &'static str);

pub(super) fn refuse(blocks: &[Written<'_>], report: &mut Diagnostics) {
    let mut faults = Vec::new();
    let mut budget = MAX_COMPARED;
    for &written in blocks {
        let block = written.block;
        let Some((word, cluster)) = written.each("kubernetes", &block.kubernetes).pop() else {
            continue;
        };
        if block.keys.len() > MAX_COMPARED || cluster.zones.0.len() > MAX_COMPARED {
            return;
        }
        // `k8s_external` and `transfer` serve the cluster's records in other ways.
        let external = block.k8s_external.iter().flat_map(|own| own.zones.iter());
        let zones = cluster.zones.iter().filter(|zone| !zone.is_reverse()).chain(external);
        let own_zones = block.zones();
        for zone in zones.filter(|&zone| overlaps(&own_zones, zone)) {
            let is_transferred = block.transfer.iter().any(|own| own.zones.covers(zone));
            let receiver = closer_block(blocks, block, zone).unwrap_or(written);
            if budget == 0 || is_transferred || has_other_way(blocks, receiver.block, zone) {
                return;
            }
            budget -= 1;
            let Some((taker, cure)) = dead_end(receiver, zone) else { return };
            let cure = match receiver.block.kubernetes {
                Some(_) => cure,
                None => "give its block a zone that does not hold the cluster's",
            };
            let place = word.place();
            let message = format!(
                "this {taker} takes the cluster's names in {zone}, so the `kubernetes` at {place} \
                 can never answer; {cure}"
            );
            faults.push((taker, message));
        }
    }
    faults.into_iter().for_each(|(word, message)| report.problem(word, message));
}

fn overlaps(zones: &Zones, zone: Name<'_>) -> bool {
    zones.covers(zone) || zones.iter().any(|inner| inner.is_within(zone))
}

/// A name that every cluster has.
fn api_server(zone: Name<'_>) -> NameBuf {
    let labels: [&[u8]; 3] = [b"kubernetes", b"default", b"svc"];
    NameBuf::join(labels, zone).unwrap_or(zone.to_buf())
}

/// Whether `block` gets all of `zone` in place of `other`, which has `key`.
fn outranks(block: &Block, other: &Block, key: &Key, zone: Name<'_>) -> bool {
    let is_closer = |own: &Key| {
        own.port == key.port
            && own.zone != key.zone
            && own.zone.as_name().is_within(key.zone.as_name())
            && zone.is_within(own.zone.as_name())
    };
    block.view.is_none() && block.binds == other.binds && block.keys.iter().any(is_closer)
}

/// A block with no `kubernetes` that takes the zone from `block` on all its ports.
fn closer_block<'a>(blocks: &[Written<'a>], block: &Block, zone: Name<'_>) -> Option<Written<'a>> {
    let is_related = |key: &&Key| overlaps(&Zones(vec![key.zone.clone()]), zone);
    let keys = Vec::from_iter(block.keys.iter().filter(is_related));
    blocks.iter().copied().find(|Written { block: other, .. }| {
        other.kubernetes.is_none() && keys.iter().all(|key| outranks(other, block, key, zone))
    })
}

/// Whether another block with no `kubernetes` gets the zone's names too. It may forward them.
fn has_other_way(blocks: &[Written<'_>], block: &Block, zone: Name<'_>) -> bool {
    let name = api_server(zone);
    let others = blocks.iter().map(|other| other.block);
    others.filter(|&other| other.kubernetes.is_none() && !std::ptr::eq(other, block)).any(|other| {
        let mut keys = other.keys.iter().filter(|key| name.as_name().is_within(key.zone.as_name()));
        keys.any(|key| !outranks(block, other, key, zone))
    })
}

/// The directives are tried in the order in which they run.
fn dead_end<'a>(written: Written<'a>, zone: Name<'_>) -> Option<DeadEnd<'a>> {
    let block = written.block;
    // A rewritten name may escape a directive that is only for the cluster's zone.
    let renames = block.rewrite.iter().any(|one| matches!(one.rule, RewriteRule::Name { .. }));
    let wanted = if renames { Name::ROOT } else { zone };
    let templates = written.each("template", &block.template);
    if templates.len() < block.template.len() {
        return None;
    }
    let api_server = api_server(zone);
    let name = api_server.to_string();
    for (word, template) in templates.into_iter().filter(|(_, own)| overlaps(&own.zones, zone)) {
        let is_for_all = template.patterns.is_empty();
        let is_match = is_for_all || template.patterns.iter().any(|one| one.regex.is_match(&name));
        if is_match && !template.records.is_empty() {
            return None;
        }
        let passes_none = (is_for_all && template.conditions.is_empty())
            || !overlaps(&template.fallthrough, wanted);
        if matches!(template.class, Class::IN | Class::ANY)
            && template.rtype == Type::ANY
            && template.zones.covers(wanted)
            && passes_none
        {
            return Some((
                word,
                "name its own zones after its type, or give it `match` and `fallthrough`",
            ));
        }
    }
    let later = Directive::ALL.into_iter().skip(Directive::Hosts as usize + 1);
    let mut answerers = later.filter(|later| !matches!(later, Directive::Loop | Directive::View));
    // Of several `hosts`, those with the closest zone decide.
    let fit = |hosts: &Hosts| hosts.zones.closest(wanted).map(|own| own.as_bytes().len());
    let closest = block.hosts.iter().filter_map(fit).max()?;
    let decides = |hosts: &&Hosts| {
        fit(hosts) == Some(closest) || hosts.zones.iter().any(|own| own.is_within(wanted))
    };
    let passes_some =
        block.hosts.iter().filter(decides).any(|it| overlaps(&it.fallthrough, wanted))
            && answerers.any(|later| block.enables(later));
    let mut hosts = written.each("hosts", &block.hosts).into_iter();
    let (word, _) = hosts.find(|(_, hosts)| !passes_some && fit(hosts) == Some(closest))?;
    // Whoever lists or renames the API server's name serves the cluster from `hosts` on purpose.
    let exact = NameMatch::Exact(api_server.clone());
    let is_renamed = (block.rewrite.iter())
        .any(|one| matches!(&one.rule, RewriteRule::Name { from, .. } if includes(from, &exact)));
    if is_renamed || block.hosts.iter().any(|hosts| may_list(hosts, &api_server)) {
        return None;
    }
    Some((word, "add `fallthrough`, or every name that it does not list gets SERVFAIL"))
}

fn may_list(hosts: &Hosts, name: &NameBuf) -> bool {
    let mut is_listed = hosts.inline.iter().any(|(_, own)| own == name);
    // A missing file lists nothing, and opening a pipe would wait.
    if is_listed || !hosts.path.is_file() {
        return is_listed;
    }
    let read = File::open(&hosts.path).and_then(|mut file| {
        for_each_line(&mut file, MAX_HOSTS_BYTES, |_, line| {
            let entry = line.and_then(|line| line.split('#').next()).unwrap_or_default();
            let mut names = entry.split_whitespace().skip(1);
            is_listed |= names.any(|word| parse_name(word).is_ok_and(|own| own == *name));
            Ok(())
        })
    });
    is_listed || read.is_err()
}
