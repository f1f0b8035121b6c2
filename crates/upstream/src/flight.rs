//! The lookups under way: one for each question, and a bounded number in all.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::oneshot;

use crate::key::Key;
use crate::{Failure, Fetched, lock};

/// Queries that may wait on one `forward` with no `max_concurrent`: 20,000 misses a second at
/// 100 ms each. Each directive has its own, so a dead stub domain cannot starve other names.
const DEFAULT_LIMIT: usize = 2048;

/// Queries that may wait in the whole process, whatever the configuration says.
const PROCESS_LIMIT: usize = 8192;

/// One stalled name that many pods want must leave room for other names.
const QUESTION_LIMIT: usize = 1024;

static IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

/// The flights of one `forward` directive.
pub(crate) struct Flights {
    limit: usize,
    board: Mutex<Board>,
    rejects: AtomicU64,
}

#[derive(Default)]
struct Board {
    flights: HashMap<Key, Flight>,
    load: usize,
}

struct Flight {
    began: Instant,
    clients: Vec<oneshot::Sender<Fetched>>,
}

pub(crate) struct Seat {
    pub began: Instant,
    /// Set for the first to ask, who must then do the lookup.
    pub pilot: Option<Pilot>,
}

/// The duty to end a flight. If it is dropped, the clients learn that too.
pub(crate) struct Pilot {
    flights: Arc<Flights>,
    pub key: Key,
    outcome: Option<Fetched>,
}

impl Flights {
    pub fn new(max_concurrent: Option<usize>) -> Arc<Self> {
        let limit = max_concurrent.unwrap_or(DEFAULT_LIMIT);
        Arc::new(Self { limit, board: Mutex::default(), rejects: AtomicU64::new(0) })
    }

    pub fn load(&self) -> usize {
        lock(&self.board).load
    }

    pub fn rejects(&self) -> u64 {
        self.rejects.load(Relaxed)
    }

    /// Adds a client to the flight for `key`, which is made if there is none.
    pub fn join(
        self: &Arc<Self>,
        key: Key,
        client: oneshot::Sender<Fetched>,
        now: Instant,
    ) -> Result<Seat, Failure> {
        let refuse = |limit, what| {
            self.rejects.fetch_add(1, Relaxed);
            Err(Failure::Overloaded { limit, what })
        };
        let Board { flights, load } = &mut *lock(&self.board);
        if *load >= self.limit {
            return refuse(self.limit, "these upstreams; `max_concurrent` sets the limit");
        }
        if IN_PROCESS.load(Relaxed) >= PROCESS_LIMIT {
            return refuse(PROCESS_LIMIT, "upstreams in this process");
        }
        let seat = match flights.entry(key) {
            Entry::Occupied(flight) if flight.get().clients.len() >= QUESTION_LIMIT => {
                return refuse(QUESTION_LIMIT, "this question");
            }
            Entry::Occupied(mut flight) => {
                flight.get_mut().clients.push(client);
                Seat { began: flight.get().began, pilot: None }
            }
            Entry::Vacant(place) => {
                let key = place.key().clone();
                place.insert(Flight { began: now, clients: vec![client] });
                let pilot = Pilot { flights: Arc::clone(self), key, outcome: None };
                Seat { began: now, pilot: Some(pilot) }
            }
        };
        *load += 1;
        IN_PROCESS.fetch_add(1, Relaxed);
        Ok(seat)
    }

    /// When the flight for `key` began, if there is one.
    pub fn began(&self, key: &Key) -> Option<Instant> {
        lock(&self.board).flights.get(key).map(|flight| flight.began)
    }
}

impl Pilot {
    pub fn land(mut self, outcome: Fetched) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Pilot {
    fn drop(&mut self) {
        let mut board = lock(&self.flights.board);
        let Some(Flight { clients, .. }) = board.flights.remove(&self.key) else { return };
        board.load -= clients.len();
        drop(board);
        IN_PROCESS.fetch_sub(clients.len(), Relaxed);
        let outcome = self.outcome.take().unwrap_or_else(|| Failure::Abandoned.into());
        for client in clients {
            _ = client.send(outcome.clone());
        }
    }
}
