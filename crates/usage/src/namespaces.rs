//! Totals by the client's namespace, for the metrics.

use std::collections::BTreeMap;

use portolan_admin::uses::Workload;

/// Further namespaces are counted together, which bounds the number of series.
const MAX_NAMESPACES: usize = 500;

/// A namespace that has been silent for this many seconds gives up its place.
const IDLE: u32 = 3600;

/// Queries, unless it says otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NamespaceCounts {
    pub queries: u64,
    /// Those that were only steps of searches.
    pub steps: u64,
    /// NXDOMAIN for an address. Names of other types are often asked only to see if they exist.
    pub missing: u64,
    /// How many of `missing`, here or on another server, proved to be steps.
    pub retracted: u64,
    pub errors: u64,
    pub stale: u64,
    pub waits: u64,
    pub wait_micros: u64,
    last: u32,
}

/// The key is empty for clients that are no known pod.
#[derive(Default)]
pub(crate) struct Namespaces(pub BTreeMap<String, NamespaceCounts>);

impl Namespaces {
    pub fn count(&mut self, namespace: &str, now: u32, add: impl FnOnce(&mut NamespaceCounts)) {
        let is_full = self.0.len() >= MAX_NAMESPACES;
        let counts = match self.0.get_mut(namespace) {
            Some(counts) => counts,
            None => {
                self.0.entry(if is_full { Workload::OTHERS } else { namespace }.into()).or_default()
            }
        };
        counts.last = now;
        add(counts);
    }

    pub fn forget_idle(&mut self, now: u32) {
        self.0.retain(|_, counts| counts.last.saturating_add(IDLE) > now);
    }
}
