//! When a node's server hands a query to the central replicas. See docs/reference/node.md.

mod attempt;
mod cache;
mod sharing;

use std::sync::Arc;
use std::time::{Duration, Instant};

use portolan_cluster::Currency;
use portolan_relay::{Central, Reason};

pub(crate) use self::attempt::Attempt;
pub(crate) use self::cache::RelayCache;
pub(crate) use self::sharing::treats_clients_alike;
use crate::doubt::Doubt;

/// A watch that is merely being renewed is back within this time. With the 24 s that a dead
/// connection can go unnoticed, a node relays within 30 s of being cut off.
const GRACE: Duration = Duration::from_secs(3);

/// What a node's server does by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeMode {
    /// It answers all that it is sure of.
    #[default]
    Full,
    /// It answers from what the replicas have said.
    Cache,
    /// It answers nothing.
    Standby,
}

/// A node's way to the central replicas.
#[derive(Clone)]
pub struct Relay {
    pub central: Arc<Central>,
    /// What is relayed.
    pub mode: NodeMode,
}

impl Relay {
    /// The reason to relay every query, if there is one. Any answer may depend on the cluster,
    /// through an alias, a view or a search path, so no query is exempt.
    #[inline]
    pub(crate) fn doubt(&self, currency: Currency, now: Instant) -> Option<Doubt> {
        match currency {
            Currency::Current => None,
            Currency::Loading => Some(Doubt::new(Reason::Loading)),
            Currency::CutOff(since) => {
                let span = now.saturating_duration_since(since);
                (span >= GRACE && !self.central.is_cut_off_too())
                    .then(|| Doubt { cut_off_for: Some(span), ..Doubt::new(Reason::Stale) })
            }
        }
    }
}

/// Whether a replica knows the cluster better than a node that has been cut off for `span`.
pub fn is_newer(replica: Currency, span: Duration) -> bool {
    /// Two servers may notice one outage this far apart.
    const SAME_OUTAGE: Duration = Duration::from_secs(30);
    match replica {
        Currency::Current => true,
        Currency::Loading => false,
        Currency::CutOff(since) => since.elapsed() + SAME_OUTAGE < span,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_was_cut_off_much_later_is_still_newer() {
        let [short, long] = [10, 600].map(Duration::from_secs);
        assert!(is_newer(Currency::Current, short));
        assert!(!is_newer(Currency::CutOff(Instant::now()), short));
        assert!(is_newer(Currency::CutOff(Instant::now()), long));
        assert!(!is_newer(Currency::Loading, long));
    }
}
