//! Parses a hosts file.

use std::io::{self, Read};
use std::iter::repeat;
use std::net::IpAddr;
use std::path::Path;

use portolan_corefile::config::{self, Directive, Zones, hosts_address};
use portolan_host::{Content, decode_text};
use portolan_wire::NameBuf;

use super::table::Table;

/// Room for a blocklist. A reload holds two tables and the text, which at these limits take about
/// 50 MiB of kubeadm's 170.
const MAX_BYTES: usize = 8 << 20;
const MAX_NAMES: usize = 250_000;

impl Content for Table {
    const DIRECTIVE: &str = Directive::Hosts.name();

    fn entries(&self) -> usize {
        self.len()
    }
}

pub fn parser(directive: &config::Hosts) -> impl Fn(&mut dyn Read) -> io::Result<Table> + use<> {
    let (path, zones) = (directive.path.clone(), directive.zones.clone());
    move |input| parse(input, &path, &zones)
}

/// Keeps the names that are in `zones`. `path` is for the log.
fn parse(input: &mut dyn Read, path: &Path, zones: &Zones) -> io::Result<Table> {
    let text = decode_text(input, MAX_BYTES)?;
    let (mut names, mut skipped, mut first_skipped) = (0, 0, None);
    let lines = text.lines().zip(1..);
    let entries = lines.flat_map(|(line, number)| entries(line).zip(repeat(number)));
    let valid = entries.filter_map(|(entry, number)| {
        if entry.is_none() {
            skipped += 1;
            first_skipped.get_or_insert(number);
        }
        entry
    });
    let table = Table::new(valid.take(MAX_NAMES + 1).inspect(|_| names += 1), zones);
    if names > MAX_NAMES {
        return Err(io::Error::other(format!("it has more than {MAX_NAMES} names")));
    }
    if let Some(line) = first_skipped {
        let path = path.display();
        tracing::warn!(
            "plugin/hosts: {path}:{line}: this is not `ADDRESS NAME...`; \
                 entries skipped in the file: {skipped}"
        );
    }
    Ok(table)
}

/// One for each name on the line, and `None` for each that is not valid.
fn entries(line: &str) -> impl Iterator<Item = Option<(IpAddr, NameBuf)>> {
    let mut words = line.split('#').next().unwrap_or_default().split_whitespace().peekable();
    let first = words.next();
    let address = first.and_then(hosts_address);
    let lone_word = (first.is_some() && words.peek().is_none()).then_some(None);
    let name = |word: &str| word.parse().ok().filter(|_| word.is_ascii());
    words.map(move |word| address.zip(name(word))).chain(lone_word)
}
