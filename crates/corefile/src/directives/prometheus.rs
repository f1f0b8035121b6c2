//! `prometheus` serves the metrics.

use std::path::PathBuf;

use super::Block;
use crate::line::{Line, Options};
use crate::values::{Host, HttpAddress};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prometheus {
    /// The metrics are served here.
    pub address: HttpAddress,
    /// If set, they are served over TLS, as this file of web configuration says.
    pub tls: Option<PathBuf>,
}

impl Default for Prometheus {
    fn default() -> Self {
        Self {
            address: HttpAddress { host: Host::Name("localhost".into()), port: 9153 },
            tls: None,
        }
    }
}

const OPTIONS: &Options<Prometheus> = &[
    ("tls", |prometheus, line| prometheus.tls = Some(line.path_as_written())),
    ("runtime_metrics", |_, line| {
        line.notice("`runtime_metrics` adds nothing, since Portolan has no Go runtime");
    }),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let prometheus = block.prometheus.insert(Prometheus::default());
    if let Some(address) = line.http_address() {
        prometheus.address = address;
    }
    line.options(prometheus, OPTIONS);
}
