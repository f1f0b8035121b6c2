//! `autopath` follows a client's search list on the server.

use std::path::PathBuf;

use super::Block;
use crate::line::{Line, Options};
use crate::values::Zones;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Autopath {
    /// It applies to names in these zones.
    pub zones: Zones,
    /// The search list comes from here.
    pub search: SearchPath,
}

/// Where `autopath` gets a search list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SearchPath {
    /// It reads this file, in the format of resolv.conf.
    File(PathBuf),
    /// It uses the asking pod's list. The block has `kubernetes`.
    Kubernetes {
        /// Every node has the search domains of this file.
        node_resolv_conf: Option<PathBuf>,
    },
}

const OPTIONS: &Options<Option<PathBuf>> = &[("node_resolv_conf", |path, line| {
    *path = line.value("the path of a resolv.conf", |text| Ok(text.into()));
})];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let (zones, source) = line.rest.split_at(line.rest.len().saturating_sub(1));
    line.rest = zones;
    let zones = line.zones_or_block();
    line.rest = source;
    let mut search = line.value("`@kubernetes` or the path of a resolv.conf", |text| match text {
        "@kubernetes" => Ok(SearchPath::Kubernetes { node_resolv_conf: None }),
        _ if text.is_empty() || text.starts_with('@') => Err(String::new()),
        _ => Ok(SearchPath::File(text.into())),
    });
    if let Some(SearchPath::Kubernetes { node_resolv_conf }) = &mut search {
        line.options(node_resolv_conf, OPTIONS);
    }
    block.autopath = search.map(|search| Autopath { zones, search });
}
