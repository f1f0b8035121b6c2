//! Where a `kubernetes` directive gets its state.

use std::net::IpAddr;
use std::time::UNIX_EPOCH;

use portolan_cluster::{Cluster, Currency, Progress};
use portolan_records::{AddressOwner, Pinned, State, StateReader};

/// A cluster's state, as the pipeline reads it.
pub trait Source: Send + Sync {
    /// Gives the state as it is at any moment.
    fn reader(&self) -> &StateReader;

    /// Tells how complete that state is.
    fn progress(&self) -> Progress;

    /// Tells whether it is as current as the API server's.
    fn currency(&self) -> Currency {
        Currency::Current
    }

    /// Tells whether the state may yet change, so that a new pod is worth waiting for.
    fn is_live(&self) -> bool {
        true
    }

    /// Gives the node whose pods are the only ones in that state, if there is one.
    fn node(&self) -> Option<&str> {
        None
    }
}

impl Source for Cluster {
    fn reader(&self) -> &StateReader {
        Cluster::reader(self)
    }

    fn progress(&self) -> Progress {
        Cluster::progress(self)
    }

    fn currency(&self) -> Currency {
        Cluster::currency(self)
    }

    fn node(&self) -> Option<&str> {
        Cluster::node(self)
    }
}

/// A store that its owner has already filled.
impl Source for StateReader {
    fn reader(&self) -> &StateReader {
        self
    }

    fn progress(&self) -> Progress {
        Progress::Synced
    }

    fn is_live(&self) -> bool {
        false
    }
}

/// Names one of a configuration's clusters, by its place among them.
#[derive(Clone, Copy)]
pub(crate) struct SourceId(pub usize);

/// A cluster as one batch of queries sees it.
pub(crate) struct PinnedCluster {
    pub progress: Progress,
    /// Every watch is open.
    pub is_current: bool,
    pub currency: Currency,
    pub state: Pinned,
}

impl PinnedCluster {
    #[inline]
    pub fn new(source: &dyn Source) -> Self {
        // Progress is read first: the state is then at least as complete as it says.
        let progress = source.progress();
        let currency = source.currency();
        Self {
            progress,
            is_current: currency == Currency::Current,
            currency,
            state: source.reader().pin(),
        }
    }

    /// A snapshot identifies no one: since it was written, any address may have passed to another pod.
    #[inline]
    pub fn owner_of(&self, address: IpAddr) -> AddressOwner<'_> {
        match self.progress {
            Progress::Synced => current_owner(&self.state, address),
            Progress::Waiting | Progress::Restored => AddressOwner::Unknown,
        }
    }
}

/// Seconds that a terminating pod may outlive its deadline: the kubelet allows two more after a
/// `preStop` hook, and clocks differ.
const KILL_DELAY: u64 = 5;

/// Whose `address` is at this moment. The object of a killed pod stays if its node is cut off.
#[inline]
pub fn current_owner(state: &State, address: IpAddr) -> AddressOwner<'_> {
    state.living_owner_of(address, |deadline| {
        UNIX_EPOCH.elapsed().is_ok_and(|now| now.as_secs() > u64::from(deadline) + KILL_DELAY)
    })
}
