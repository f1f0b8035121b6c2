//! `dns64` makes AAAA records from A records (RFC 6147).

use std::net::Ipv6Addr;

use ipnet::Ipv6Net;

use super::Block;
use crate::line::{Line, Options};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dns64 {
    /// IPv4 addresses are embedded in this prefix. Its length is a multiple of 8, from 32 to 96.
    pub prefix: Ipv6Net,
    /// Even a name that has AAAA records gets translated ones.
    pub translate_all: bool,
    /// Clients that ask over IPv4 get translated answers too.
    pub allow_ipv4: bool,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const WELL_KNOWN: Ipv6Net =
        Ipv6Net::new_assert(Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);
    const OPTIONS: &Options<Dns64> = &[
        ("prefix", prefix),
        ("translate_all", |dns64, _| dns64.translate_all = true),
        ("allow_ipv4", |dns64, _| dns64.allow_ipv4 = true),
    ];
    let default = Dns64 { prefix: WELL_KNOWN, translate_all: false, allow_ipv4: false };
    let dns64 = block.dns64.get_or_insert(default);
    if line.has_more() {
        prefix(dns64, line);
    }
    line.options(dns64, OPTIONS);
}

fn prefix(dns64: &mut Dns64, line: &mut Line<'_, '_>) {
    let prefix = line.value("an IPv6 prefix", |text| {
        let prefix: Ipv6Net = text.parse().map_err(|_| String::new())?;
        match prefix.prefix_len() {
            len @ 32..=96 if len % 8 == 0 => Ok(prefix.trunc()),
            _ => Err("its length must be a multiple of 8, from 32 to 96".into()),
        }
    });
    dns64.prefix = prefix.unwrap_or(dns64.prefix);
}
