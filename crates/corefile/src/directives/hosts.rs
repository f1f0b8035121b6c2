//! `hosts` answers from a file in the format of /etc/hosts.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use portolan_wire::NameBuf;

use super::Block;
use crate::line::{Line, Options};
use crate::values::{Zones, parse_address};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hosts {
    /// The names are read from this file.
    pub path: PathBuf,
    /// It answers for names in these zones.
    pub zones: Zones,
    /// These addresses and names are written in the directive's braces.
    pub inline: Vec<(IpAddr, NameBuf)>,
    /// Its records have this TTL, in seconds.
    pub ttl: u32,
    /// It makes no PTR records.
    pub no_reverse: bool,
    /// The file is checked for changes this often. With `None`, it is read once.
    pub reload: Option<Duration>,
    /// An unknown name in these zones goes on to the next directive.
    pub fallthrough: Zones,
    /// A query of a type other than A, AAAA and PTR goes on to the next directive too.
    pub fallthrough_unsupported: bool,
}

/// Reads the first word of a line of a hosts file. An IPv6 scope is dropped, since DNS cannot carry
/// it.
pub fn hosts_address(word: &str) -> Option<IpAddr> {
    parse_address(word.split('%').next()?).ok()
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Hosts> = &[
        ("ttl", |hosts, line| hosts.ttl = line.number(1..=65535)),
        ("no_reverse", |hosts, _| hosts.no_reverse = true),
        ("reload", |hosts, line| hosts.reload = line.period()),
        ("fallthrough", |hosts, line| hosts.fallthrough = line.zones_or_root()),
        ("fallthrough_unsupported", |hosts, _| hosts.fallthrough_unsupported = true),
    ];
    let mut hosts = Hosts {
        path: if line.has_more() { line.path() } else { "/etc/hosts".into() },
        zones: line.zones_or_block(),
        inline: Vec::new(),
        ttl: 3600,
        no_reverse: false,
        reload: Some(Duration::from_secs(5)),
        fallthrough: Zones::default(),
        fallthrough_unsupported: false,
    };
    let parent = line.name;
    line.lines(|line| match hosts_address(&line.name.text) {
        Some(address) => {
            hosts.inline.extend(line.each(Line::domain).into_iter().map(|name| (address, name)));
        }
        None if line.name.text.contains(['.', ':']) => {
            line.abandon(format!("{} is not an IP address; write `ADDRESS NAME...`", line.name));
        }
        None => line.option(parent, &mut hosts, OPTIONS),
    });
    if hosts.fallthrough_unsupported && hosts.fallthrough.0.is_empty() {
        line.conflict("`fallthrough_unsupported` needs `fallthrough` too");
    }
    block.hosts.push(hosts);
}
