//! `reload` watches the Corefile for changes.

use std::time::Duration;

use super::Block;
use crate::line::Line;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reload {
    /// The Corefile is checked for changes this often.
    pub interval: Duration,
    /// A random time within this range shifts the interval. It is at most half of `interval`.
    pub jitter: Duration,
}

impl Default for Reload {
    fn default() -> Self {
        Self { interval: Duration::from_secs(30), jitter: Duration::from_secs(15) }
    }
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut reload = Reload::default();
    if line.has_more() {
        reload.interval = line.duration(2 * SECOND..);
    }
    if line.has_more() {
        reload.jitter = line.duration(..);
        if !reload.jitter.is_zero() && reload.jitter < SECOND {
            line.refuse("the jitter must be 0, or at least 1s");
        }
    }
    reload.jitter = reload.jitter.min(reload.interval / 2);
    block.reload = Some(reload);
}
