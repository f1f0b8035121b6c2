//! Finds directives that never get their names, because another directive or block takes them.

use portolan_wire::{Class, Name, NameBuf, Type};

use super::{MAX_COMPARED, Written};
use crate::config::{Block, Config, Forward, RewriteRule, Template, Zones};
use crate::problems::Diagnostics;
use crate::word::Word;

/// A directive that answers for zones.
struct Answerer<'a> {
    word: &'a Word,
    zones: Zones,
    rule: PassRule<'a>,
}

/// Which names a directive leaves to the next.
enum PassRule<'a> {
    Template(&'a Template),
    Hosts,
    Forward(&'a Forward),
    Fallthrough(&'a Zones),
    /// It leaves the `reserved` zones to `kubernetes`.
    Gateway {
        reserved: Zones,
        fallthrough: &'a Zones,
    },
    /// Only its folder tells which zones it has.
    Unknown,
}

/// In the order in which they run.
fn answerers<'a>(written: Written<'a>, config: &Config) -> Vec<Answerer<'a>> {
    let (block, mut all) = (written.block, Vec::new());
    let mut add =
        |word, zones: &Zones, rule| all.push(Answerer { word, zones: zones.clone(), rule });
    for (word, template) in written.each("template", &block.template) {
        if matches!(template.class, Class::IN | Class::ANY) {
            add(word, &template.zones, PassRule::Template(template));
        }
    }
    for (word, hosts) in written.each("hosts", &block.hosts) {
        add(word, &hosts.zones, PassRule::Hosts);
    }
    for (word, gateway) in written.each("k8s_gateway", &block.k8s_gateway) {
        let (reserved, fallthrough) = (config.reserved_zones(gateway), &gateway.fallthrough);
        add(word, &gateway.zones, PassRule::Gateway { reserved, fallthrough });
    }
    for (word, external) in written.each("k8s_external", &block.k8s_external) {
        add(word, &external.zones, PassRule::Fallthrough(&external.fallthrough));
    }
    for (word, cluster) in written.each("kubernetes", &block.kubernetes) {
        add(word, &cluster.zones, PassRule::Fallthrough(&cluster.fallthrough));
    }
    for (word, file) in written.each("file", &block.file) {
        add(word, &file.zones, PassRule::Fallthrough(&file.fallthrough));
    }
    for (word, auto) in written.each("auto", &block.auto) {
        add(word, &auto.zones, PassRule::Unknown);
    }
    for (word, secondary) in written.each("secondary", &block.secondary) {
        add(word, &secondary.zones, PassRule::Fallthrough(&secondary.fallthrough));
    }
    for (word, forward) in written.each("forward", &block.forward) {
        add(word, &Zones(vec![forward.from.clone()]), PassRule::Forward(forward));
    }
    all
}

pub(super) fn notice(written: Written<'_>, config: &Config, report: &mut Diagnostics) {
    let (block, all) = (written.block, answerers(written, config));
    let own_zones = block.zones();
    let renames = block.rewrite.iter().any(|one| matches!(one.rule, RewriteRule::Name { .. }));
    let mut budget = MAX_COMPARED;
    for (place, later) in all.iter().enumerate() {
        let word = later.word;
        let zones = reachable(&later.zones, &own_zones);
        if let Some(zone) = later.zones.iter().next().filter(|_| zones.0.is_empty() && !renames) {
            report.notice(
                word,
                format!("this {word} is for {zone}, which is outside its block's zones, so no query reaches it; add that zone to the block's first line"),
            );
        }
        let is_cluster = word.text == "kubernetes";
        for zone in zones.iter().filter(|zone| !(is_cluster && zone.is_reverse())).take(budget) {
            budget -= 1;
            let Some(name) = typical_name(zone, is_cluster) else { continue };
            let name = name.as_name();
            let names = match is_cluster {
                true => format!("the cluster's names in {zone}"),
                false => format!("the names in {zone}"),
            };
            let mut earlier = all[..place].iter();
            if let Some(taker) = earlier.find(|one| one.takes(block, name, zone, later)) {
                let (other, place, cure) = (taker.word, word.place(), taker.cure());
                let message = format!(
                    "this {other} takes {names} before the {word} at {place} sees them; {cure}"
                );
                report.notice(other, message);
            } else if let Some((other, key)) = closer_block(config, block, name)
                && !(is_cluster && other.kubernetes.is_some())
            {
                report.notice(
                    word,
                    format!("the block for {key} gets {names}, so this {word} never sees them; write it in that block"),
                );
            }
        }
    }
}

/// The zones that both lists cover.
fn reachable(zones: &Zones, of_block: &Zones) -> Zones {
    let narrower = zones.iter().take(MAX_COMPARED).filter(|&zone| of_block.covers(zone));
    let wider = of_block.iter().take(MAX_COMPARED).filter(|&zone| zones.covers(zone));
    narrower.chain(wider).map(Name::to_buf).collect()
}

/// Stands for all the names that a directive is meant to get in a zone.
fn typical_name(zone: Name<'_>, is_cluster: bool) -> Option<NameBuf> {
    let labels: &[&[u8]] =
        if is_cluster { &[b"kubernetes", b"default", b"svc"] } else { &[b"name"] };
    NameBuf::join(labels.iter().copied(), zone).ok()
}

/// Another block on the same listener whose zone fits `name` better, with that zone.
fn closer_block<'a>(
    config: &'a Config,
    block: &Block,
    name: Name<'_>,
) -> Option<(&'a Block, &'a NameBuf)> {
    let len = |zone: &NameBuf| zone.as_name().as_bytes().len();
    let covering = block.keys.iter().filter(|key| name.is_within(key.zone.as_name()));
    let own = covering.max_by_key(|key| len(&key.zone))?;
    let others =
        config.blocks.iter().filter(|other| other.view.is_none() && other.binds == block.binds);
    let keys = others.flat_map(|other| other.keys.iter().map(move |key| (other, key)));
    let closer = keys.take(MAX_COMPARED).filter(|(_, key)| {
        key.port == own.port
            && len(&key.zone) > len(&own.zone)
            && name.is_within(key.zone.as_name())
    });
    closer.map(|(other, key)| (other, &key.zone)).max_by_key(|(_, zone)| len(zone))
}

impl Answerer<'_> {
    /// Whether this directive answers for `name` before `later` sees it. `name` stands for all of
    /// `zone`.
    fn takes(&self, block: &Block, name: Name<'_>, zone: Name<'_>, later: &Self) -> bool {
        let is_same_directive = self.word.text == later.word.text;
        self.zones.covers(name)
            && match self.rule {
                PassRule::Template(template) => template_takes(template, name, later),
                // Queries for PTR always pass, and several `hosts` act as one.
                PassRule::Hosts => {
                    !name.is_reverse()
                        && !is_same_directive
                        && !block.hosts.iter().any(|hosts| hosts.fallthrough.covers(name))
                }
                PassRule::Forward(forward) => {
                    let overlaps = |other: Name<'_>| other.is_within(zone) || zone.is_within(other);
                    forward.next.is_empty()
                        && !forward.next_on_nodata
                        && !forward.except.iter().any(overlaps)
                }
                PassRule::Fallthrough(zones) => !is_same_directive && !zones.covers(name),
                PassRule::Gateway { ref reserved, fallthrough } => {
                    !reserved.covers(name) && !fallthrough.covers(name)
                }
                PassRule::Unknown => false,
            }
    }

    fn cure(&self) -> &'static str {
        match self.rule {
            PassRule::Template(template)
                if template.patterns.is_empty() && template.conditions.is_empty() =>
            {
                "name the zones that it is for after its type, or move the other to a block of its own"
            }
            PassRule::Template(_) => "give it `fallthrough`, and a `match` that leaves them out",
            PassRule::Hosts => {
                "add `fallthrough`, or every name that it does not list gets SERVFAIL"
            }
            PassRule::Forward(_) => {
                "put the narrower zone first, or merge the two if their zones are the same"
            }
            _ => "narrow its zones, or list that zone after `fallthrough`",
        }
    }
}

fn template_takes(template: &Template, name: Name<'_>, later: &Answerer<'_>) -> bool {
    let text = name.to_string();
    let is_match = template.patterns.iter().any(|pattern| pattern.regex.is_match(&text));
    let has_patterns = !template.patterns.is_empty();
    if !template.conditions.is_empty() && template.fallthrough.covers(name) {
        return false;
    }
    // A template for one type often leaves the others to a later directive on purpose.
    let takes_type = template.rtype == Type::ANY
        || match later.rule {
            PassRule::Template(other) => other.rtype == template.rtype,
            _ if later.word.text == "kubernetes" => {
                matches!(template.rtype, Type::A | Type::AAAA | Type::SRV)
            }
            _ => has_patterns && !is_match,
        };
    takes_type && (!has_patterns || is_match || !template.fallthrough.covers(name))
}
