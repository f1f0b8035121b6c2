//! What the Corefile's views have to do with an answer.

use std::net::IpAddr;

use portolan_corefile::config::Block;
use portolan_engine::Hop;
use portolan_wire::Name;

use super::finding::{Cause, Finding, listed};
use crate::present::bare;

/// Names the view of each lookup that had one.
pub fn taken(blocks: &[Block], hops: &[Hop]) -> Vec<Finding> {
    let finding = |hop: &Hop| {
        let (view, name) = (&blocks[hop.block].view.as_ref()?.name, bare(hop.name.as_name()));
        Some(Cause::View.because(format!("The view {view} takes the query for {name}.")))
    };
    hops.iter().filter_map(finding).collect()
}

/// The finding for a query that no block took, if views are the reason.
pub fn none_takes(blocks: &[Block], name: Name<'_>, from: IpAddr) -> Option<Finding> {
    let covering = blocks.iter().filter(|block| block.zones().covers(name));
    let views: Vec<_> =
        covering.filter_map(|block| Some(block.view.as_ref()?.name.clone())).collect();
    (!views.is_empty()).then(|| {
        let reason = format!(
            "From {from}, the query passes none of the views for its zone: {}.",
            listed(&views)
        );
        Cause::NoView
            .because(reason)
            .cure("Add a block with no `view` after them. To ask as a pod, add --pod NAME.")
    })
}
