//! `health` serves the liveness probe, and delays shutdown by its lameduck period.

use std::time::Duration;

use super::Block;
use crate::line::Line;
use crate::values::{Host, HttpAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    /// The probe is served here.
    pub address: HttpAddress,
    /// After a signal to stop, the server keeps answering for this long.
    pub lameduck: Duration,
}

impl Default for Health {
    fn default() -> Self {
        Self { address: HttpAddress { host: Host::Any, port: 8080 }, lameduck: Duration::ZERO }
    }
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let health = block.health.get_or_insert_default();
    if let Some(address) = line.http_address() {
        health.address = address;
    }
    line.options(health, &[("lameduck", |health, line| health.lameduck = line.duration(..))]);
}
