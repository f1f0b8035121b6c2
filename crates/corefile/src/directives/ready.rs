//! `ready` serves the readiness probe.

use super::Block;
use crate::line::{Line, Options};
use crate::values::{Host, HttpAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ready {
    /// The probe is served here.
    pub address: HttpAddress,
}

impl Default for Ready {
    fn default() -> Self {
        Self { address: HttpAddress { host: Host::Any, port: 8181 } }
    }
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    // The modes act alike, since losing the API server does not stop the server answering.
    const OPTIONS: &Options<()> =
        &[("monitor", |(), line| _ = line.choice(&[("until-ready", ()), ("continuously", ())]))];
    block.ready =
        Some(line.http_address().map_or_else(Ready::default, |address| Ready { address }));
    line.options(&mut (), OPTIONS);
}
