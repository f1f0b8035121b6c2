//! A zone transfer that `transfer` has allowed, from its query to its messages.

mod cluster_zone;

use std::sync::Arc;

use portolan_wire::{Answer, Query, Rcode};
use portolan_zone::{Outgoing, Zone};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;

pub use self::cluster_zone::{ClusterZone, Lister};

/// Transfers that may be under way. Each keeps its version of the zone in memory until it ends.
static ROOM: Semaphore = Semaphore::const_new(1024);

/// A cluster's zone may be another for each transfer, so there is room for only 16 of those.
const CLUSTER_SHARE: u32 = 64;

/// Where a transfer's records come from.
pub enum Content {
    Zone(Arc<Zone>),
    Cluster(Arc<ClusterZone>),
}

/// A transfer whose zone may have yet to be listed.
pub struct PendingTransfer {
    content: Content,
    /// The serial that an IXFR query says its sender has.
    pub known_serial: Option<u32>,
    permit: SemaphorePermit<'static>,
}

/// This iterates over the messages of a zone transfer.
pub struct Transfer {
    messages: Outgoing,
    _permit: SemaphorePermit<'static>,
}

impl PendingTransfer {
    /// Returns `None` if too many are under way.
    pub fn new(content: Content) -> Option<Box<Self>> {
        let share = if matches!(content, Content::Cluster(_)) { CLUSTER_SHARE } else { 1 };
        let permit = ROOM.try_acquire_many(share).ok()?;
        Some(Box::new(Self { content, known_serial: None, permit }))
    }

    /// The error is the reply to send in place of the transfer.
    pub async fn begin(self, query: &Query<'_>) -> Result<Box<Transfer>, Vec<u8>> {
        let zone = match self.content {
            Content::Zone(zone) => Some(zone),
            Content::Cluster(zone) => spawn_blocking(move || zone.current()).await.ok().flatten(),
        };
        let Some(zone) = zone else {
            let (mut answer, mut reply) = (Answer::default(), Vec::new());
            answer.rcode = Rcode::SERVFAIL;
            query.write_reply(&answer, &mut reply);
            return Err(reply);
        };
        let messages = Outgoing::new(zone, query, self.known_serial);
        Ok(Box::new(Transfer { messages, _permit: self.permit }))
    }
}

impl Iterator for Transfer {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        self.messages.next()
    }
}
