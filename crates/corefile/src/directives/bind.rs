//! `bind` chooses the addresses that a block listens on. Without it, the block listens on all.

pub use portolan_host::interfaces::{Bind, BindTarget};
use portolan_host::is_host_name;

use super::Block;
use crate::line::Line;
use crate::values::parse_address;

const MAX_BIND_TARGETS: usize = 256;

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut bind = Bind { targets: bind_targets(line), except: Vec::new() };
    line.options(&mut bind, &[("except", |bind, line| bind.except.extend(bind_targets(line)))]);
    if bind.targets.len().max(bind.except.len()) > MAX_BIND_TARGETS {
        return line.conflict(format!("`bind` takes at most {MAX_BIND_TARGETS} addresses"));
    }
    block.binds.push(bind);
}

fn bind_targets(line: &mut Line<'_, '_>) -> Vec<BindTarget> {
    // Linux allows 15 bytes. A VLAN is named as in `eth0.100`.
    let is_interface =
        |text: &str| text.len() < 16 && text.split('.').next().is_some_and(is_host_name);
    line.each(|line| {
        line.value("an IP address or the name of an interface", |text| match parse_address(text) {
            Err(_) if is_interface(text) => Ok(BindTarget::Interface(text.into())),
            address => address.map(BindTarget::Address),
        })
    })
}
