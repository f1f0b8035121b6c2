//! What makes a node's server hand a query to the central replicas.

use std::sync::Arc;
use std::time::Duration;

use portolan_relay::Reason;
use portolan_upstream::Cache;

/// Why a run gave no answer that the node is sure of.
#[derive(Clone)]
pub struct Doubt {
    pub reason: Reason,
    /// For [`Reason::Stale`], how long the node has been cut off.
    pub cut_off_for: Option<Duration>,
    /// The node has an old answer, which is better than a long wait or an error.
    pub has_fallback: bool,
    /// The run had charged the query to `ratelimit`.
    pub is_admitted: bool,
    /// The cache that keeps the reply, if the reply is the same for every client.
    pub cache: Option<Arc<Cache>>,
}

impl Doubt {
    pub fn new(reason: Reason) -> Self {
        Self { reason, cut_off_for: None, has_fallback: false, is_admitted: false, cache: None }
    }
}
