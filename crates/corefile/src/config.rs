//! The typed configuration. Flags and Corefiles both produce it.
//!
//! Every default is filled in: a directive that names no zones holds its block's. Names are in
//! lower case. Paths are as written, and are not opened until the server starts.

mod answers;
mod cache;
mod forward;
mod kubernetes;
mod logging;
mod process;
mod rewrite;
mod template;

use portolan_wire::{Name, NameBuf};
use regex::Regex;

pub use answers::*;
pub use cache::*;
pub use forward::*;
pub use kubernetes::*;
pub use logging::*;
pub use process::*;
pub use rewrite::*;
pub use template::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub blocks: Vec<Block>,
}

/// A server block. Directives that may be repeated are kept in the order written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub keys: Vec<Key>,
    /// With none, the block listens on every address of both IP families.
    pub binds: Vec<Bind>,
    /// The number of UDP sockets for each IP family, and so of workers, if the Corefile names one.
    pub multisocket: Option<usize>,
    pub timeouts: Timeouts,
    pub reload: Option<Reload>,
    pub health: Option<Health>,
    pub ready: Option<Ready>,
    pub prometheus: Option<Prometheus>,
    pub errors: Option<Errors>,

    /// The most that a client's EDNS buffer size counts for.
    pub bufsize: Option<u16>,
    /// The first rule whose names cover the query decides, by its classes, whether a line is written.
    pub log: Vec<Log>,
    pub dns64: Option<Dns64>,
    pub any: bool,
    pub chaos: Option<Chaos>,
    pub loadbalance: Option<Loadbalance>,
    pub rewrite: Vec<Rewrite>,
    pub autopath: Option<Autopath>,
    pub acl: Vec<Acl>,
    pub cache: Option<Cache>,
    pub template: Vec<Template>,
    pub hosts: Option<Hosts>,
    pub k8s_external: Option<K8sExternal>,
    pub kubernetes: Option<Kubernetes>,
    /// The `loop` directive. It probes the zone of the block's first key.
    pub detect_loops: bool,
    pub forward: Vec<Forward>,
}

impl Block {
    /// The zones of the keys, each once.
    pub fn zones(&self) -> Zones {
        self.keys.iter().map(|key| key.zone.clone()).collect()
    }

    /// The directives that a query can pass through, as `coredns_plugin_enabled` names them.
    pub fn enabled(&self) -> impl Iterator<Item = &'static str> {
        [
            ("bufsize", self.bufsize.is_some()),
            ("prometheus", self.prometheus.is_some()),
            ("errors", self.errors.is_some()),
            ("log", !self.log.is_empty()),
            ("dns64", self.dns64.is_some()),
            ("any", self.any),
            ("chaos", self.chaos.is_some()),
            ("loadbalance", self.loadbalance.is_some()),
            ("rewrite", !self.rewrite.is_empty()),
            ("autopath", self.autopath.is_some()),
            ("acl", !self.acl.is_empty()),
            ("cache", self.cache.is_some()),
            ("template", !self.template.is_empty()),
            ("hosts", self.hosts.is_some()),
            ("k8s_external", self.k8s_external.is_some()),
            ("kubernetes", self.kubernetes.is_some()),
            ("loop", self.detect_loops),
            ("forward", !self.forward.is_empty()),
        ]
        .into_iter()
        .filter_map(|(name, enabled)| enabled.then_some(name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub zone: NameBuf,
    pub port: u16,
}

/// The zones that a directive or an option applies to. An empty list matches nothing, so an
/// option that is off, such as `fallthrough`, is empty, and one that names no zones holds the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Zones(pub Vec<NameBuf>);

impl Zones {
    pub fn root() -> Self {
        Self(vec![NameBuf::ROOT])
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Name<'_>> {
        self.0.iter().map(NameBuf::as_name)
    }

    /// Whether `name` is one of the zones, or below one.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        self.iter().any(|zone| name.is_within(zone))
    }

    /// The longest zone that covers `name`.
    #[inline]
    pub fn closest(&self, name: Name<'_>) -> Option<Name<'_>> {
        self.iter().filter(|&zone| name.is_within(zone)).max_by_key(|zone| zone.as_bytes().len())
    }
}

/// Keeps the first of equal zones.
impl FromIterator<NameBuf> for Zones {
    fn from_iter<I: IntoIterator<Item = NameBuf>>(zones: I) -> Self {
        let mut seen = std::collections::HashSet::new();
        Self(zones.into_iter().filter(|zone| seen.insert(zone.clone())).collect())
    }
}

/// A compiled regular expression. Two are equal if they were written alike.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// As written in the Corefile.
    pub text: String,
    pub regex: Regex,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}
