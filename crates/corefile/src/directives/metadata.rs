//! `metadata` gives `log`, `template` and `view` labels that describe a query and its client.

use super::Block;
use crate::line::Line;
use crate::values::Zones;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// Queries for names in these zones have labels.
    pub zones: Zones,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    block.metadata = Some(Metadata { zones: line.zones_or_block() });
}
