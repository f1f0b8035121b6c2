//! NodeLocal DNSCache's iptables rules, in both of iptables' back ends.
//!
//! Its NOTRACK rules stay when it is killed, and would keep queries from the central replicas
//! while we are down, so they go. Its ACCEPT rules let queries through a node's firewall, so we
//! write the same ones. Either program then recognises, and removes, those of the other.

mod decode;
mod edit;
mod legacy;
mod opening;

use std::io;
use std::net::IpAddr;

use self::decode::Target;
use self::edit::{Chain, Edit};
use self::opening::Opening;
use crate::family::Family;
use crate::nftables::{self, Batch};

/// Removes the NOTRACK rules for these addresses, and lets their queries through the firewall.
pub fn adopt_node_cache_rules(addresses: &[IpAddr]) -> io::Result<()> {
    addresses.iter().try_for_each(|&address| change(address, true))
}

/// Removes all of the rules for these addresses.
pub fn remove_node_cache_rules(addresses: &[IpAddr]) -> io::Result<()> {
    addresses.iter().try_for_each(|&address| change(address, false))
}

fn change(address: IpAddr, open: bool) -> io::Result<()> {
    for chain in [Chain::Prerouting, Chain::Output] {
        apply(&Edit { table: "raw", chain, target: Target::Notrack, address, wanted: &[] })?;
    }
    for chain in [Chain::Input, Chain::Output] {
        let openings = Opening::both(address, chain == Chain::Input);
        let wanted = if open { &openings[..] } else { &[] };
        apply(&Edit { table: "filter", chain, target: Target::Accept, address, wanted })?;
    }
    Ok(())
}

fn apply(edit: &Edit) -> io::Result<()> {
    let in_legacy = legacy::apply(edit);
    apply_in_nftables(edit).and(in_legacy)
}

fn apply_in_nftables(edit: &Edit) -> io::Result<()> {
    let family = Family::of(edit.address);
    let chain = match edit.chain {
        Chain::Prerouting => "PREROUTING",
        Chain::Input => "INPUT",
        Chain::Output => "OUTPUT",
    };
    let concerns = |rule: &[u8]| edit.concerns(decode::from_nftables(rule, edit.address));
    let present = nftables::list(family, edit.table, chain, concerns)?;
    let Some(present) = present.filter(|present| present.len() != edit.wanted.len()) else {
        return Ok(());
    };
    let mut batch = Batch::new(family, edit.table);
    present.iter().for_each(|rule| batch.delete(chain, rule));
    edit.wanted.iter().for_each(|opening| batch.prepend(chain, opening.for_nftables()));
    batch.commit(&nftables::open()?)
}
