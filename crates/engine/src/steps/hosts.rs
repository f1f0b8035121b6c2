//! `hosts`: addresses from hosts files and from the Corefile, and their PTR records.
//!
//! A block's directives add up: a name gets its addresses from all of them.

mod file;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use portolan_corefile::config::{self, Directive};
use portolan_host::PolledFile;
use portolan_wire::{Answer, Class, Mark, Name, NameBuf, Question, Section, Type};
use tokio::runtime::Handle;

pub(super) use self::file::parser;
use self::table::Table;
use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::{Gauge, Series};

/// The names of one directive that `diff` and `records` ask about. They may run in a server's pod.
const MAX_OWNERS: usize = 50_000;

struct Hosts(Vec<HostList>);

/// The entries of one directive.
struct HostList {
    directive: config::Hosts,
    inline: Table,
    file: Arc<PolledFile<Table>>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let lists = parts.config.hosts.iter().map(|directive| HostList::new(directive, parts.runtime));
    built(Some(Hosts(lists.collect::<Result<_>>()?)).filter(|hosts| !hosts.0.is_empty()))
}

impl HostList {
    fn new(directive: &config::Hosts, runtime: &Handle) -> Result<Self> {
        let mut directive = directive.clone();
        let inline = Table::new(std::mem::take(&mut directive.inline), &directive.zones);
        let path = &directive.path;
        let file = PolledFile::open(path, directive.reload, runtime, parser(&directive))
            .with_context(|| format!("cannot read the hosts file {}", path.display()))?;
        Ok(Self { directive, inline, file })
    }

    /// `name` is in lower case, here and below.
    #[inline]
    fn knows(&self, name: Name<'_>) -> bool {
        self.directive.zones.covers(name)
            && (self.file.content().knows(name) || self.inline.knows(name))
    }

    fn lists(&self, name: Name<'_>, ipv4: bool) -> bool {
        self.file.content().lists(name, ipv4) || self.inline.lists(name, ipv4)
    }
}

impl Hosts {
    /// Whether the address has a name. Reverse names need not be in a directive's zones.
    fn pointers(&self, question: Question<'_>, answer: &mut Answer) -> bool {
        let Some(address) = question.name.reverse_address() else { return false };
        let (mark, mut found) = (answer.mark(), false);
        for list in self.0.iter().filter(|list| !list.directive.no_reverse) {
            for table in [&**list.file.content(), &list.inline] {
                let earlier = answer.records_since(mark).len();
                table.names(address).all(|name| {
                    found = true;
                    let (data, ttl) = (name.as_bytes(), list.directive.ttl);
                    answer.records_since(mark).take(earlier).any(|record| record.data == data)
                        || answer.push_data(Section::Answer, question.name, Type::PTR, ttl, &[data])
                });
            }
        }
        found
    }

    /// A name's own entry in one directive hides the wildcards of the others.
    fn addresses(&self, name: Name<'_>, question: Question<'_>, answer: &mut Answer) {
        let (mark, ipv4) = (answer.mark(), question.qtype == Type::A);
        let is_listed = self.0.len() > 1 && self.0.iter().any(|list| list.lists(name, ipv4));
        let lists = self.0.iter().filter(|list| list.directive.zones.covers(name));
        for list in lists.filter(|list| !is_listed || list.lists(name, ipv4)) {
            for table in [&**list.file.content(), &list.inline] {
                let earlier = answer.records_since(mark).len();
                table.addresses(name, ipv4).all(|ip| {
                    answer
                        .records_since(mark)
                        .take(earlier)
                        .any(|record| record.address() == Some(ip))
                        || answer.push_address(
                            Section::Answer,
                            question.name,
                            list.directive.ttl,
                            ip,
                        )
                });
            }
        }
    }

    /// The directives with the closest zone decide, and one of them is enough to pass a name on.
    /// So an import that forgets `fallthrough` does not take the cluster's names away.
    fn passes_on(&self, name: Name<'_>, is_unsupported: bool) -> bool {
        let verdicts = self.0.iter().map(|list| &list.directive).filter_map(|directive| {
            let passes = directive.fallthrough.covers(name)
                && (directive.fallthrough_unsupported || !is_unsupported);
            Some((directive.zones.closest(name)?.as_bytes().len(), passes))
        });
        verdicts.max().is_none_or(|(_, passes)| passes)
    }
}

/// The records of one set must have one TTL (RFC 2181, 5.2).
fn level_ttls(answer: &mut Answer, since: Mark) {
    let least = answer.records_since(since).map(|record| record.ttl).min().unwrap_or(0);
    answer.map_ttls(since, |_| least);
}

impl Step for Hosts {
    fn gauges(&self) -> Vec<Gauge> {
        // Directives that name the same file count it once.
        let mut counts = BTreeMap::<_, (usize, usize)>::new();
        for list in &self.0 {
            let (inline, in_file) =
                counts.entry(list.directive.path.display().to_string()).or_default();
            *inline += list.inline.records();
            *in_file = list.file.content().records().max(*in_file);
        }
        let entries = counts.iter().map(|(path, (inline, in_file))| {
            let series = Series::new(
                "coredns_hosts_entries",
                "Names and addresses.",
                &[("hostsfile", path)],
            );
            (series, (inline + in_file) as f64)
        });
        let help = "When the hosts file was last written, as Unix time.";
        let timestamp = Series::new("coredns_hosts_reload_timestamp_seconds", help, &[]);
        let newest = self.0.iter().map(|list| list.file.modified()).max().unwrap_or(0);
        entries.chain([(timestamp, newest as f64)]).collect()
    }

    fn names_within(&self, zone: Name<'_>) -> Vec<NameBuf> {
        let mut names = Vec::new();
        for list in &self.0 {
            let file = list.file.content();
            let all = list.inline.owners().chain(file.owners());
            names.extend(all.filter(|name| name.as_name().is_within(zone)).take(MAX_OWNERS));
        }
        names
    }

    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let (mark, name) = (lookup.answer.mark(), question.name.to_lowercase());
        let name = name.as_name();
        let found = if !matches!(question.class, Class::IN | Class::ANY) {
            false
        } else if question.qtype == Type::PTR {
            self.pointers(question, lookup.answer)
        } else if !self.0.iter().any(|list| list.knows(name)) {
            if !self.passes_on(name, false) {
                lookup.answered_by(Directive::Hosts);
                lookup.fail_quietly("`hosts` does not list this name, and does not fall through");
                return Ok(());
            }
            false
        } else if matches!(question.qtype, Type::A | Type::AAAA) {
            self.addresses(name, question, lookup.answer);
            true
        } else {
            !self.passes_on(name, true)
        };
        if !found {
            return next.answer(question, lookup);
        }
        if self.0.len() > 1 {
            level_ttls(lookup.answer, mark);
        }
        lookup.answered_by(Directive::Hosts);
        lookup.answer.authoritative = true;
        Ok(())
    }
}
