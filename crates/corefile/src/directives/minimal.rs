//! `minimal` leaves the authority and additional sections out of answers.

use super::Block;
use crate::line::Line;

pub(super) fn read(block: &mut Block, _: &mut Line<'_, '_>) {
    block.minimal = true;
}
