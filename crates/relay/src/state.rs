//! What a node's workers and its connection's task both see.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use portolan_upstream::{ClientCounts, lock};
use tokio::sync::oneshot;

use crate::message::{Request, Response};

/// The queries that may wait for a replica.
const MAX_WAITING: usize = 4096;

/// Past this many, only clients with fewer than [`FEW`] may add one.
const OPEN_TO_ALL: usize = 1024;
const FEW: usize = 32;

/// Why a node does not answer a query by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It has not read all of the cluster yet.
    Loading,
    /// It has lost the API server.
    Stale,
    /// The answer depends on who asks, and the client is no pod that it knows.
    Client,
    /// An upstream, or a zone's primary, fails from this node.
    Upstream,
    /// `pods verified` must know about another node's pod.
    PodName,
    /// It is a cache, and lacks the answer.
    CacheMiss,
    /// It stands in for the pod's server, which is not running.
    Standby,
}

impl Reason {
    pub const ALL: [Self; 7] = [
        Self::Loading,
        Self::Stale,
        Self::Client,
        Self::Upstream,
        Self::PodName,
        Self::CacheMiss,
        Self::Standby,
    ];

    /// The `reason` label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Loading => "loading",
            Self::Stale => "stale",
            Self::Client => "client",
            Self::Upstream => "upstream",
            Self::PodName => "pod_name",
            Self::CacheMiss => "cache_miss",
            Self::Standby => "standby",
        }
    }
}

#[derive(Default)]
pub(crate) struct State {
    /// The last attempt to connect failed, so no query waits for the next.
    pub is_down: AtomicBool,
    /// Whether the attempts to connect fail for a reason that may concern only this node.
    pub is_shut_out: AtomicBool,
    pub was_accepted: AtomicBool,
    /// A replica has just said that it is cut off too.
    pub is_declined: AtomicBool,
    /// Where the replicas' Service is, as far as is known.
    pub service: Mutex<Option<SocketAddr>>,
    pub relayed: [AtomicU64; Reason::ALL.len()],
    pub failures: AtomicU64,
    waiting: Mutex<ClientCounts>,
}

/// A query on its way. Dropping it tells whoever waits that no replica will answer.
pub(crate) struct Job {
    pub request: Request,
    pub done: oneshot::Sender<Response>,
    pub _room: Room,
}

/// One query's place among those that wait.
pub(crate) struct Room(Arc<State>, IpAddr);

impl Room {
    pub fn take(state: &Arc<State>, client: IpAddr) -> Option<Self> {
        let mut waiting = lock(&state.waiting);
        let limit = if waiting.of(client) < FEW { MAX_WAITING } else { OPEN_TO_ALL };
        (waiting.total() < limit).then(|| {
            waiting.add(client);
            Self(state.clone(), client)
        })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        lock(&self.0.waiting).remove(self.1);
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_busy_client_leaves_room_for_others_and_the_total_is_bounded() {
        let state = Arc::<State>::default();
        let take = |client: u32| Room::take(&state, Ipv4Addr::from_bits(client).into());
        let busy: Vec<_> = (0..10_000).filter_map(|_| take(0)).collect();
        assert_eq!(busy.len(), OPEN_TO_ALL);
        let others: Vec<_> = (1..10_000).filter_map(take).collect();
        assert_eq!(busy.len() + others.len(), MAX_WAITING);
        drop((busy, others));
        assert!(take(0).is_some());
    }
}
