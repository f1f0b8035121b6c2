//! `local` answers for `localhost` and for the reverse zones that no upstream should hear of.

use super::Block;
use crate::line::{Line, Options};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    /// Every name whose first label is `localhost` has the loopback addresses.
    pub localhost_prefix: bool,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Local> = &[("localhost_prefix", |local, line| {
        local.localhost_prefix = line.choice(&[("on", true), ("off", false)]).unwrap_or(true);
    })];
    line.options(block.local.get_or_insert(Local { localhost_prefix: true }), OPTIONS);
}
