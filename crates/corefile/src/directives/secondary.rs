//! `secondary` serves zones that it copies from another server.

use std::net::SocketAddr;

use super::{Block, KeyChoice};
use crate::line::{Line, Options};
use crate::values::{Zones, parse_server};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Secondary {
    /// These zones are copied.
    pub zones: Zones,
    /// These servers have them. Earlier ones are preferred.
    pub primaries: Vec<SocketAddr>,
    /// Requests are signed with this key, and replies must be.
    pub key: Option<KeyChoice>,
    /// A name with no records in these zones goes on to the next directive.
    pub fallthrough: Zones,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Secondary> = &[
        ("transfer", |secondary, line| {
            if !line.keyword("from") {
                return line.abandon(
                    "write `transfer from ADDRESS...`; the `transfer` directive passes a zone on",
                );
            }
            secondary.primaries.extend(line.each(|line| line.value("an IP address", parse_server)));
        }),
        ("key", |secondary, line| secondary.key = KeyChoice::read(line)),
        ("fallthrough", |secondary, line| secondary.fallthrough = line.zones_or_root()),
    ];
    let mut secondary = Secondary { zones: line.zones_or_block(), ..Secondary::default() };
    line.options(&mut secondary, OPTIONS);
    if secondary.primaries.is_empty() {
        line.conflict("`secondary` needs `transfer from ADDRESS...` in its braces");
    }
    block.secondary.push(secondary);
}
