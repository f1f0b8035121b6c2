//! A zone transfer that `transfer` has allowed, from its query to its messages.

mod cluster_records;
mod cluster_zone;
mod room;

use std::sync::Arc;
use std::time::{Duration, Instant};

use portolan_wire::{Answer, Query, Rcode};
use portolan_zone::{Outgoing, Session, Zone};
use tokio::task::spawn_blocking;

pub use self::cluster_records::Lister;
pub use self::cluster_zone::ClusterZone;
use self::room::Place;
pub use self::room::Recipient;

/// A transfer keeps its version of the zone in memory, so a slow reader may not take for ever.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Transfers of a file's zone share one version. Each transfer of the cluster's zone may hold its
/// own copy.
const CLUSTER_WEIGHT: usize = 64;

/// Where a transfer's records come from.
pub enum Content {
    Zone(Arc<Zone>),
    Cluster(Arc<ClusterZone>),
}

/// A transfer whose zone may have yet to get its serial.
pub struct PendingTransfer {
    content: Content,
    /// The serial that an IXFR query says its sender has.
    pub known_serial: Option<u32>,
    session: Option<Session>,
    place: Place,
}

/// Iterates over the messages of a zone transfer.
pub struct Transfer {
    messages: Outgoing,
    session: Option<Session>,
    deadline: Instant,
    may_block: bool,
    _place: Place,
}

fn failure() -> Answer {
    let mut answer = Answer::default();
    answer.rcode = Rcode::SERVFAIL;
    answer
}

fn signed(mut message: Vec<u8>, session: &mut Option<Session>) -> Vec<u8> {
    session.iter_mut().for_each(|session| session.sign(&mut message, 0));
    message
}

impl PendingTransfer {
    /// Returns `None` if too many are under way. `session` signs the messages.
    pub fn new(content: Content, to: Recipient, session: Option<Session>) -> Option<Box<Self>> {
        let weight = if matches!(content, Content::Cluster(_)) { CLUSTER_WEIGHT } else { 1 };
        let place = Place::take(to, weight)?;
        Some(Box::new(Self { content, known_serial: None, session, place }))
    }

    /// The error is the reply to send in place of the transfer.
    pub async fn begin(self, query: &Query<'_>) -> Result<Box<Transfer>, Vec<u8>> {
        let Self { content, known_serial, mut session, place } = self;
        let may_block = matches!(content, Content::Cluster(_));
        let source = match content {
            Content::Zone(zone) => Some(zone.into_source()),
            Content::Cluster(zone) => spawn_blocking(move || zone.records()).await.ok().flatten(),
        };
        let Some(source) = source else {
            let mut reply = Vec::new();
            query.write_reply(&failure(), &mut reply);
            return Err(signed(reply, &mut session));
        };
        let messages = Outgoing::new(source, query, known_serial);
        let deadline = Instant::now() + TIMEOUT;
        Ok(Box::new(Transfer { messages, session, deadline, may_block, _place: place }))
    }
}

impl Transfer {
    /// Tells whether one message may take a walk over much of the cluster, which would hold up the
    /// queries on an async thread.
    pub fn may_block(&self) -> bool {
        self.may_block
    }

    /// Writes the next message on a blocking thread, and gives the transfer back unless it has ended.
    pub async fn next_blocking(mut self) -> (Vec<u8>, Option<Box<Self>>) {
        let written = spawn_blocking(move || Some((self.next()?, Some(Box::new(self))))).await;
        written.ok().flatten().unwrap_or_default()
    }
}

impl Iterator for Transfer {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let is_late = Instant::now() > self.deadline;
        let message = if is_late { self.messages.abort(&failure()) } else { self.messages.next() };
        Some(signed(message?, &mut self.session))
    }
}
