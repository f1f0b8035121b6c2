//! `rewrites` and `hosts`: the values that define single names.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use portolan_wire::NameBuf;

use super::cluster;
use super::draft::{Draft, DraftBlock};
use super::lines::{options, texts};
use super::values::{Domain, Values};
use crate::config::hosts_address;
use crate::syntax::Node;
use crate::values::parse_name;
use crate::word::Word;

/// What a block says about a name already.
enum Definition {
    Rewrite(Box<Domain>),
    Address(IpAddr),
}

/// The words of a `rewrite name` rule that follow those two.
fn name_rule(line: &Node) -> Option<Vec<&str>> {
    let words = texts(&line.arguments);
    let words = words.into_iter().skip_while(|word| ["stop", "continue"].contains(word));
    let words = Vec::from_iter(words);
    (line.name.text == "rewrite" && words.first() == Some(&"name")).then(|| words[1..].to_vec())
}

/// The entries in the braces of the block's `hosts`, each with its first word.
pub(super) fn inline_hosts(block: &DraftBlock) -> impl Iterator<Item = (&Word, Domain, IpAddr)> {
    block.all("hosts").flat_map(options).flat_map(|entry| {
        let address = hosts_address(&entry.name.text);
        let names = entry.arguments.iter().filter_map(|word| parse_name(&word.text).ok());
        names.filter_map(move |name| Some((&entry.name, Domain(name), address?)))
    })
}

fn definitions(block: &DraftBlock) -> BTreeMap<Domain, Vec<(Word, Definition)>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for line in &block.lines {
        if let Some(["exact", from, to, ..] | [from, to]) = name_rule(line).as_deref()
            && let (Ok(from), Ok(to)) = (parse_name(from), parse_name(to))
        {
            let definition = (line.name.clone(), Definition::Rewrite(Box::new(Domain(to))));
            all.entry(Domain(from)).or_default().push(definition);
        }
    }
    for (word, name, address) in inline_hosts(block) {
        all.entry(name).or_default().push((word.clone(), Definition::Address(address)));
    }
    all
}

pub(super) fn add_rewrites(draft: &mut Draft<'_, '_>, values: &Values) {
    const VALUE: &str = "rewrites";
    let mut by_block = BTreeMap::<_, Vec<_>>::new();
    for (from, to) in &values.rewrites {
        for at in draft.receivers_or_new(VALUE, from) {
            by_block.entry(at).or_default().push((from, to));
        }
    }
    for (at, rules) in by_block {
        for to in BTreeSet::from_iter(rules.iter().map(|(_, to)| *to)) {
            reach_cluster(draft, at, to);
        }
        let known = definitions(&draft.blocks[at]);
        let (mut exact, mut wild) = (String::new(), String::new());
        for (from, to) in rules {
            match (known.get(from).and_then(|all| all.first()), from.to_string().strip_prefix("*."))
            {
                (Some((_, Definition::Rewrite(theirs))), _) if **theirs == *to => {}
                (Some(_), _) if draft.blocks[at].has_view => {}
                (Some((theirs, _)), _) => {
                    draft.conflict(theirs, VALUE, format!("which turns {from} into {to}"));
                }
                (None, Some(zone)) => {
                    let zone = zone.replace('.', "[.]");
                    wild += &format!("rewrite name regex ^[^.]+[.]{zone}[.]$ {to} answer auto\n");
                }
                (None, None) => exact += &format!("rewrite name exact {from} {to}\n"),
            }
        }
        // The first rule that matches wins, so exact names go first, and wildcards after the
        // Corefile's own names.
        let (exact, wild) = (draft.parse(VALUE, exact), draft.parse(VALUE, wild));
        let lines = &mut draft.blocks[at].lines;
        let first =
            lines.iter().position(|line| line.name.text == "rewrite").unwrap_or(lines.len());
        let last =
            lines.iter().rposition(|line| name_rule(line).is_some()).map_or(first, |at| at + 1);
        lines.splice(last..last, wild);
        lines.splice(first..first, exact);
    }
}

/// A rewritten question stays in its block, so that needs the `kubernetes` which knows `to`.
fn reach_cluster(draft: &mut Draft<'_, '_>, at: usize, to: &Domain) {
    let block = &draft.blocks[at];
    let own = block.first("kubernetes");
    if own.is_some_and(|line| block.zones_of(line).covers(to.name())) {
        return;
    }
    match (cluster::find(draft, |zone| to.name().is_within(zone)), own.map(|it| it.name.clone())) {
        (Some(from), None) => cluster::copy(draft, "rewrites", from, at, None),
        (Some(_), Some(theirs)) => draft.conflict(&theirs, "rewrites", format!("which needs {to} here")),
        (None, _) => draft.refuse(
            "rewrites",
            format!("has {to}, which is not a full name in the cluster; write SERVICE.NAMESPACE.svc.cluster.local, or point to an outside name with a CNAME in `zoneFiles`"),
        ),
    }
}

pub(super) fn add_hosts(draft: &mut Draft<'_, '_>, values: &Values) {
    const VALUE: &str = "hosts";
    let mut by_block = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, addresses) in &values.hosts {
        let mut blocks = draft.receivers_or_new(VALUE, name);
        for &address in addresses {
            blocks.extend(draft.receivers(NameBuf::reverse(address).as_name()));
        }
        blocks.into_iter().for_each(|at| _ = by_block.entry(at).or_default().insert(name));
    }
    for (at, names) in by_block {
        let (known, mut entries) = (definitions(&draft.blocks[at]), String::new());
        for name in names {
            let addresses = &values.hosts[name];
            let differs = |(_, theirs): &&(Word, Definition)| match theirs {
                Definition::Rewrite(_) => true,
                Definition::Address(theirs) => {
                    !addresses.contains(theirs)
                        && addresses.iter().any(|ours| ours.is_ipv4() == theirs.is_ipv4())
                }
            };
            match known.get(name).into_iter().flatten().find(differs) {
                Some(_) if draft.blocks[at].has_view => {}
                Some((theirs, _)) => draft.conflict(theirs, VALUE, format!("which has {name} too")),
                None => entries.extend(addresses.iter().map(|it| format!("{it} {name}\n"))),
            }
        }
        // With no file, `hosts` would serve the pod's /etc/hosts as well. It has the root as its
        // zone, since a block for reverse names gets entries too.
        let ttl = values.ttl.unwrap_or(5).max(1);
        draft.add(at, VALUE, format!("hosts /dev/null . {{\n{entries}ttl {ttl}\nfallthrough\n}}"));
    }
}
