//! Parses a hosts file.

use std::io::{self, Read};
use std::net::IpAddr;
use std::path::Path;

use portolan_corefile::config::{self, Directive, Zones, hosts_address};
use portolan_host::{Content, for_each_line};
use portolan_wire::NameBuf;

use super::table::Table;

/// Room for the largest blocklists. A name takes about 35 bytes, and a reload holds two tables.
const MAX_BYTES: usize = 128 << 20;
const MAX_NAMES: usize = 2_000_000;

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
    let (mut table, mut names, mut skipped, mut first_skipped) = (Table::default(), 0, 0, None);
    for_each_line(input, MAX_BYTES, |number, line| {
        let too_long = || io::Error::other(format!("line {number} is longer than 1 MiB"));
        for entry in entries(line.ok_or_else(too_long)?) {
            let Some((address, name)) = entry else {
                skipped += 1;
                first_skipped.get_or_insert(number);
                continue;
            };
            names += 1;
            table.push(address, name.as_name(), zones);
        }
        if names > MAX_NAMES {
            return Err(io::Error::other(format!("it has more than {MAX_NAMES} names")));
        }
        Ok(())
    })?;
    if let Some(line) = first_skipped {
        let path = path.display();
        tracing::warn!(
            "plugin/hosts: {path}:{line}: this is not `ADDRESS NAME...`; \
                 entries skipped in the file: {skipped}"
        );
    }
    Ok(table.sorted())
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
