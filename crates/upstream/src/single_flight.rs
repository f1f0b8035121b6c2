//! One lookup in flight for each question, with a leader that does it and waiters that share it.

mod room;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use tokio::sync::oneshot;

use self::room::{Place, Room, Waiter};
use crate::key::Key;
use crate::{Failure, Fetched, lock};

/// Lookups of one `forward` with no `max_concurrent`: 20,000 misses a second at 100 ms each.
/// Each directive has its own, so a dead stub domain cannot starve other names.
const DEFAULT_LIMIT: usize = 2048;

static IN_PROCESS: LazyLock<Arc<Mutex<Room>>> = LazyLock::new(Arc::default);

/// Who wants an answer.
#[derive(Clone, Copy, Debug)]
pub struct Asker {
    /// Room for lookups is shared fairly among these addresses.
    pub address: IpAddr,
    /// Whether it asked over a connection.
    pub used_tcp: bool,
}

impl Asker {
    /// The server itself, whose refreshes together count as one client.
    pub const SERVER: Self =
        Self { address: IpAddr::V4(std::net::Ipv4Addr::UNSPECIFIED), used_tcp: false };
}

/// What the waiters of one lookup have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct LookupKey {
    pub key: Key,
    /// UDP and TCP clients share no lookup. A blocked TCP port must not fail a UDP client, and a
    /// truncated answer is of little use to a TCP client.
    pub client_used_tcp: bool,
    /// Its client already had many lookups in flight. It takes other connections than a quiet
    /// client's, and no quiet client waits on it.
    pub is_bulk: bool,
}

/// The lookups of one `forward` directive.
pub(crate) struct SingleFlight {
    group: u64,
    limit: usize,
    room: Arc<Mutex<Room>>,
}

pub(crate) struct Joined {
    /// When the lookup began.
    pub began: Instant,
    /// Set for the first to ask, who must then do the lookup.
    pub leader: Option<Leader>,
}

/// The obligation to finish a lookup. If it is dropped, the waiters are told so.
pub(crate) struct Leader {
    room: Arc<Mutex<Room>>,
    place: Place,
    /// Tells this lookup from a later one for the same question.
    serial: u64,
    pub client: IpAddr,
    evicted: oneshot::Receiver<Failure>,
    outcome: Option<Fetched>,
}

impl SingleFlight {
    pub fn new(max_concurrent: Option<usize>) -> Self {
        Self::within(Arc::clone(&IN_PROCESS), max_concurrent)
    }

    fn within(room: Arc<Mutex<Room>>, max_concurrent: Option<usize>) -> Self {
        static GROUPS: AtomicU64 = AtomicU64::new(0);
        let limit = max_concurrent.unwrap_or(DEFAULT_LIMIT);
        Self { group: GROUPS.fetch_add(1, Relaxed), limit, room }
    }

    /// The queries that wait now, and how many have been refused or evicted.
    pub fn load_and_rejects(&self) -> (usize, u64) {
        lock(&self.room).load_and_rejects(self.group)
    }

    /// Adds a waiter to the lookup for `key`, which is made if there is none.
    pub fn join(
        &self,
        key: Key,
        asker: Asker,
        reply: oneshot::Sender<Fetched>,
        now: Instant,
    ) -> Result<Joined, Failure> {
        let mut room = lock(&self.room);
        let place = room.place(self.group, key, asker);
        self.add(&mut room, place, asker, reply, now)
    }

    fn add(
        &self,
        room: &mut Room,
        place: Place,
        asker: Asker,
        reply: oneshot::Sender<Fetched>,
        now: Instant,
    ) -> Result<Joined, Failure> {
        room.make_way(&place, asker.address, self.limit)?;
        let waiter = Waiter { client: asker.address, reply };
        let (began, new) = room.add(&place, waiter, now);
        let leader = new.map(|(serial, evicted)| Leader {
            room: Arc::clone(&self.room),
            place,
            serial,
            client: asker.address,
            evicted,
            outcome: None,
        });
        Ok(Joined { began, leader })
    }

    /// Begins a lookup that no query waits for yet, unless there is one for `key` or no room is
    /// spare. It is never counted as refused.
    pub fn begin_spare(&self, key: Key, asker: Asker, now: Instant) -> Option<Leader> {
        let mut room = lock(&self.room);
        let place = room.place(self.group, key, asker);
        if room.began(&place).is_some() || !room.has_spare(self.group, asker.address, self.limit) {
            return None;
        }
        self.add(&mut room, place, asker, oneshot::channel().0, now).ok()?.leader
    }

    /// When the lookup that `asker` would join began, if there is one.
    pub fn began(&self, key: &Key, asker: Asker) -> Option<Instant> {
        let room = lock(&self.room);
        room.began(&room.place(self.group, key.clone(), asker))
    }
}

impl Drop for SingleFlight {
    fn drop(&mut self) {
        lock(&self.room).forget(self.group);
    }
}

impl Leader {
    pub fn lookup(&self) -> &LookupKey {
        &self.place.lookup
    }

    /// Whether another query has joined the one that began the lookup.
    pub fn is_shared(&self) -> bool {
        lock(&self.room).waiters_of(&self.place) > 1
    }

    /// Does `work`, unless the lookup must first make way for a lighter client's.
    /// The caller pins `work`, since each move into a future would take its size again.
    pub async fn unless_evicted<T>(
        &mut self,
        work: Pin<&mut impl Future<Output = T>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            failure = &mut self.evicted => Err(failure.unwrap_or(Failure::Abandoned)),
            done = work => Ok(done),
        }
    }

    /// Gives `outcome` to every waiter.
    pub fn finish(mut self, outcome: Fetched) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        let waiters = lock(&self.room).finish(&self.place, self.serial);
        let outcome = self.outcome.take().unwrap_or_else(|| Failure::Abandoned.into());
        for waiter in waiters {
            _ = waiter.reply.send(outcome.clone());
        }
    }
}
