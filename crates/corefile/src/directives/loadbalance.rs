//! `loadbalance` shuffles the addresses in each answer.

use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use super::Block;
use crate::line::{Line, Options};
use crate::values::parse_network;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loadbalance {
    /// Addresses in these networks come first, in this order.
    pub prefer: Vec<IpNet>,
    /// If set, the first address is drawn by weight.
    pub weighted: Option<Weighted>,
}

/// The settings of the policy `weighted`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Weighted {
    /// The weights are read from this file.
    pub path: PathBuf,
    /// It is checked for changes this often. With `None`, it is read once.
    pub reload: Option<Duration>,
}

const ROUND_ROBIN: &Options<Loadbalance> = &[("prefer", |loadbalance, line| {
    loadbalance.prefer.extend(line.each(|line| line.value("a network", parse_network)));
})];

const WEIGHTED: &Options<Weighted> =
    &[("reload", |weighted, line| weighted.reload = line.period())];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let loadbalance = block.loadbalance.get_or_insert_default();
    if line.has_more() && line.choice(&[("round_robin", false), ("weighted", true)]) == Some(true) {
        let mut weighted = Weighted { path: line.path(), reload: Some(Duration::from_secs(30)) };
        line.options(&mut weighted, WEIGHTED);
        if loadbalance.weighted.replace(weighted).is_some() {
            line.conflict("this block has `weighted` already; merge the two files");
        }
    } else {
        line.options(loadbalance, ROUND_ROBIN);
    }
    if loadbalance.weighted.is_some() && !loadbalance.prefer.is_empty() {
        line.conflict("`weighted` and `prefer` both choose the first address; keep one");
    }
}
