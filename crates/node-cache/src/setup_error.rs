//! The counts behind `coredns_nodecache_setup_errors_total`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The values of the label `errortype`, in the order of [`SetupError`].
const NAMES: [&str; 5] =
    ["iptables", "iptables_lock", "interface_add", "interface_check", "configmap"];

/// Set only in NodeLocal DNSCache's place.
static TOTALS: OnceLock<[AtomicU64; NAMES.len()]> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum SetupError {
    Iptables,
    IptablesLock,
    InterfaceAdd,
    InterfaceCheck,
    ConfigMap,
}

pub(super) fn enable() {
    TOTALS.get_or_init(Default::default);
}

impl SetupError {
    pub fn count(self) {
        if let Some(totals) = TOTALS.get() {
            totals[self as usize].fetch_add(1, Relaxed);
        }
    }

    pub fn totals() -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.into_iter().zip(TOTALS.get().into_iter().flatten().map(|total| total.load(Relaxed)))
    }
}
