//! `cancel` limits how long upstreams are tried for one query.

use std::time::Duration;

use super::Block;
use crate::line::Line;

/// CoreDNS's default.
const DEFAULT: Duration = Duration::from_millis(5001);

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let written = line.has_more().then(|| line.duration(Duration::from_nanos(1)..));
    block.cancel = Some(written.unwrap_or(DEFAULT));
}
