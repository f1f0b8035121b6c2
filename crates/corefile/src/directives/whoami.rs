//! `whoami` tells each client its own address and port.

use super::Block;
use crate::line::Line;

pub(super) fn read(block: &mut Block, _: &mut Line<'_, '_>) {
    block.whoami = true;
}
