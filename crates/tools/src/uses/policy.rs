//! The outside names of a report, as a ClusterDNSPolicy or a ClusterNetworkPolicy.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::{Result, ensure};
use portolan_admin::uses::{OTHER_NAMES, Use, UsesReport};
use serde_json::Value;

use super::grouping;
use super::subject::Subject;
use super::table::decisions;
use crate::present::{escape, some_of};

/// The limits of the two definitions.
const DNS_NAMES_PER_RULE: usize = 500;
const NETWORK_NAMES_PER_RULE: usize = 25;
const NETWORK_RULES: usize = 25;

/// `kubectl apply` keeps an object in an annotation, which holds 256 KiB. Names within this limit also
/// fit in a ClusterDNSPolicy's 100 rules.
const MAX_NAME_BYTES: usize = 240_000;

pub struct AllowList {
    is_network: bool,
    /// Each name or wildcard, with a remark for whoever reviews it.
    entries: Vec<(String, String)>,
    /// The names that a policy has denied each time.
    denied: BTreeSet<String>,
    /// The names that the definition would refuse.
    invalid: BTreeSet<String>,
}

impl AllowList {
    /// If `least` is given, that many names in one domain become a wildcard.
    pub fn new(report: &UsesReport, is_network: bool, least: Option<usize>) -> Result<Self> {
        let (mut denied, mut invalid) = (BTreeSet::new(), BTreeSet::new());
        let mut names = BTreeMap::<&str, Vec<&Use>>::new();
        for used in report.uses.iter().filter(|used| used.name != OTHER_NAMES) {
            let lookups = used.lookups();
            let own = Some(&used.name).filter(|_| !used.internal);
            for name in own.into_iter().chain(&used.forwarded) {
                if lookups.denied == lookups.total {
                    denied.insert(name.clone());
                } else if is_valid(name, is_network) {
                    names.entry(name).or_default().push(used);
                } else {
                    invalid.insert(name.clone());
                }
            }
        }
        denied.retain(|name| !names.contains_key(&**name));
        // Anyone can make names up, so only those that resolved may earn a wildcard.
        let found = names.iter().filter(|(_, uses)| was_found(uses)).map(|(name, _)| *name);
        let wildcards = least.map(|least| grouping::wildcards(found, least)).unwrap_or_default();
        let mut grouped = BTreeMap::<_, (usize, Vec<&Use>)>::new();
        for (name, uses) in names {
            let (count, all) = grouped.entry(grouping::entry(name, &wildcards)).or_default();
            *count += 1;
            all.extend(uses);
        }
        let entries = Vec::from_iter(
            grouped
                .iter()
                .map(|(&entry, (count, uses))| (entry.to_owned(), remark(entry, *count, uses))),
        );
        let bytes: usize = entries.iter().map(|(name, _)| name.len() + r#""","#.len()).sum();
        ensure!(
            is_network || bytes <= MAX_NAME_BYTES,
            "{} names are too many for one policy. Use --group, --workload or --since",
            entries.len()
        );
        Ok(Self { is_network, entries, denied, invalid })
    }

    /// Sentences on the names that the report has and the list lacks.
    pub fn left_out(&self) -> impl Iterator<Item = String> {
        let kinds =
            [(&self.denied, "a policy denies them"), (&self.invalid, "no rule can hold them")];
        let filled = kinds.into_iter().filter(|(names, _)| !names.is_empty());
        filled.map(|(names, why)| {
            format!("Left out, since {why}: {}.", some_of(names.iter().cloned()))
        })
    }

    pub fn write(
        &self,
        out: &mut dyn Write,
        subject: &Subject,
        notes: &[String],
    ) -> io::Result<()> {
        notes.iter().try_for_each(|note| writeln!(out, "# {}", escape(note)))?;
        if self.is_network {
            self.write_network(out, subject)
        } else {
            self.write_dns(out, subject)
        }
    }

    fn write_dns(&self, out: &mut dyn Write, subject: &Subject) -> io::Result<()> {
        write_head(out, "portolan.internal/v1alpha1", "ClusterDNSPolicy", subject, 0)?;
        writeln!(out, "  priority: 1000  # the last, so that it lifts no other policy's Deny")?;
        writeln!(out, "  mode: Audit\n  rules:")?;
        for entries in self.entries.chunks(DNS_NAMES_PER_RULE) {
            writeln!(out, "    - action: Allow\n      domainNames:")?;
            write_names(out, entries, 8)?;
        }
        writeln!(out, "    - action: Deny\n      domainNames: [\"*\"]")
    }

    fn write_network(&self, out: &mut dyn Write, subject: &Subject) -> io::Result<()> {
        writeln!(
            out,
            "# It only accepts, since this kind has no trial mode. To enforce it, add a later Deny."
        )?;
        let parts = self.entries.chunks(NETWORK_RULES * NETWORK_NAMES_PER_RULE);
        let empty = self.entries.is_empty().then_some(&[][..]);
        for (part, entries) in parts.chain(empty).enumerate() {
            write_head(
                out,
                "policy.networking.k8s.io/v1alpha2",
                "ClusterNetworkPolicy",
                subject,
                part,
            )?;
            writeln!(out, "  tier: Baseline  # so that it overrides no NetworkPolicy")?;
            writeln!(
                out,
                "  priority: 500\n  egress:{}",
                if empty.is_some() { " []" } else { "" }
            )?;
            for entries in entries.chunks(NETWORK_NAMES_PER_RULE) {
                writeln!(out, "    - action: Accept\n      to:\n        - domainNames:")?;
                write_names(out, entries, 12)?;
            }
        }
        Ok(())
    }
}

fn write_head(
    out: &mut dyn Write,
    version: &str,
    kind: &str,
    subject: &Subject,
    part: usize,
) -> io::Result<()> {
    let number = if part > 0 { format!("-{}", part + 1) } else { String::new() };
    // JSON is YAML too, and its strings are always quoted.
    let name = Value::from(format!("{}-observed{number}", subject.name));
    writeln!(out, "---\napiVersion: {version}\nkind: {kind}\nmetadata:\n  name: {name}")?;
    writeln!(out, "spec:\n  subject: {}", subject.selectors)
}

fn write_names(out: &mut dyn Write, entries: &[(String, String)], indent: usize) -> io::Result<()> {
    entries.iter().try_for_each(|(name, remark)| {
        writeln!(out, "{:indent$}- \"{name}\"  # {}", "", escape(remark))
    })
}

fn was_found(uses: &[&Use]) -> bool {
    uses.iter().any(|used| used.lookups().failed() < used.lookups().total)
}

/// `count` is how many names the entry stands for.
fn remark(entry: &str, count: usize, uses: &[&Use]) -> String {
    let users: BTreeSet<_> = uses.iter().map(|used| used.workload.name.clone()).collect();
    let mut parts = vec![some_of(users.into_iter())];
    if count > 1 {
        parts.push(format!("{count} names"));
    } else if let Some(used) = uses.iter().find(|used| used.name != entry) {
        parts.push(format!("as {}", used.name));
    }
    if !was_found(uses) {
        parts.push("never found".into());
    }
    parts.extend(uses.iter().flat_map(|used| decisions(used)).next());
    parts.join("; ")
}

/// A client chooses its names, so one such as `*.com` must not become a wildcard. A
/// ClusterNetworkPolicy also wants two labels, each with a letter or digit at both ends.
fn is_valid(name: &str, is_network: bool) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.chars().all(|character| is_plain(character) || "-_".contains(character))
            && (!is_network || label.starts_with(is_plain) && label.ends_with(is_plain))
    };
    name.len() <= 253 && name.split('.').all(is_label) && (!is_network || name.contains('.'))
}
