//! `k8s_external` answers with the external addresses of Services.

use super::Block;
use super::kubernetes::MAX_CLUSTER_TTL;
use crate::line::{Line, Options};
use crate::values::{Zones, parse_label};

/// The settings of `k8s_external`. Its block always has a `kubernetes` directive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct K8sExternal {
    /// It answers for names in these zones.
    pub zones: Zones,
    /// The zone's own name server is named under this label.
    pub apex: String,
    /// Its records have this TTL, in seconds.
    pub ttl: u32,
    /// Headless Services are answered with their endpoints.
    pub headless: bool,
    /// An unknown name in these zones goes on to the next directive.
    pub fallthrough: Zones,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<K8sExternal> = &[
        ("apex", |external, line| {
            external.apex = line.value("an apex", parse_label).unwrap_or_default()
        }),
        ("ttl", |external, line| external.ttl = line.number(0..=MAX_CLUSTER_TTL)),
        ("headless", |external, _| external.headless = true),
        ("fallthrough", |external, line| external.fallthrough = line.zones_or_root()),
    ];
    let external = block.k8s_external.get_or_insert_with(|| K8sExternal {
        zones: Zones::default(),
        apex: "dns".into(),
        ttl: 5,
        headless: false,
        fallthrough: Zones::default(),
    });
    external.zones = line.zones_or_block();
    line.options(external, OPTIONS);
}
