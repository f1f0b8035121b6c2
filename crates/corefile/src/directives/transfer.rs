//! `transfer` lets other servers copy the block's zones.

use std::net::{IpAddr, SocketAddr};

use super::{Block, KeyChoice};
use crate::line::{Line, Options};
use crate::values::{Zones, parse_address, parse_server};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transfer {
    /// These zones, and those below them, may be transferred.
    pub zones: Zones,
    /// These servers may transfer them, from any port, and are notified of changes.
    pub to: Vec<SocketAddr>,
    /// Any other client may transfer them too.
    pub to_anyone: bool,
    /// Notifications are sent from this address.
    pub source: Option<IpAddr>,
    /// Requests must be signed with this key, and notifications are.
    pub key: Option<KeyChoice>,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Transfer> = &[
        ("to", |transfer, line| {
            let listed = line.each(|line| {
                let is_anyone = line.keyword("*");
                transfer.to_anyone |= is_anyone;
                (!is_anyone).then(|| line.value("an IP address or `*`", parse_server))?
            });
            transfer.to.extend(listed);
        }),
        ("key", |transfer, line| transfer.key = KeyChoice::read(line)),
        ("source", |transfer, line| transfer.source = line.value("an IP address", parse_address)),
    ];
    let mut transfer = Transfer { zones: line.zones_or_block(), ..Transfer::default() };
    line.options(&mut transfer, OPTIONS);
    if transfer.to.is_empty() && !transfer.to_anyone {
        line.conflict("`transfer` needs `to ADDRESS...` in its braces");
    }
    block.transfer.push(transfer);
}
