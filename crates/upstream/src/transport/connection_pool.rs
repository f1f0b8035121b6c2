//! The TCP or TLS connections to one upstream, and which of them a query takes.
//!
//! CoreDNS answers one query at a time on each connection, so a slow name delays all behind it.
//! Unbound answers them side by side, but takes only ten connections for each thread. The pool
//! therefore gives each query a connection to itself, until it has seen one reply overtake another.
//! When stalled names hold all the connections, one of them makes way for each new query.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::connection::{self, Connection, ConnectionEvents};
use super::pool_settings::PoolSettings;
use super::{Outcome, ReuseCounter, Style};
use crate::key::Key;
use crate::{Fault, lock};

/// Connections that are opened without hesitation, however many the process has.
const FEW: usize = 4;

/// Connections to one upstream: enough for 500 names a second that take a second each.
const MAX_CONNECTIONS: usize = 512;

/// Connections to all upstreams together.
const PROCESS_LIMIT: usize = 1024;

/// The part of [`PROCESS_LIMIT`] that bulk queries may not use.
const KEPT_FOR_QUIET_CLIENTS: usize = 256;

/// Handshakes under way with one upstream. Hundreds at once would share its CPU, and all be late.
/// Each stalled name costs a connection, so this must keep up with 200 a second at 150 ms each.
const MAX_CONNECTING: usize = 32;

/// A connection that has owed a reply for this long may be closed to make room for another.
const STALLED_AFTER: Duration = Duration::from_millis(250);

/// Nearly every reply that will come at all comes sooner than this.
const FAIR_CHANCE: Duration = Duration::from_secs(1);

/// Queries on one connection to an upstream that answers them side by side.
const MAX_DEPTH: usize = 128;

/// How long a query waits for a free connection before it opens another. A near upstream frees one
/// much sooner, so a burst does not open a connection for each query.
const GROW_AFTER: Duration = Duration::from_millis(5);

/// Between tests of whether replies can overtake each other.
const TEST_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct ConnectionPool {
    settings: PoolSettings,
    state: Mutex<State>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    /// The oldest come first and are taken first, so that the rest fall idle and expire.
    connections: Vec<Arc<Connection>>,
    /// Whether a reply has overtaken another. It is forgotten when the last connection closes.
    is_pipelining: bool,
    tested: Option<Instant>,
}

impl State {
    /// The index of the stalled connection to close. If none has waited [`FAIR_CHANCE`], it is the
    /// last to stall, so that an upstream that is only slow still gets to answer the others.
    fn to_displace(&self) -> Option<usize> {
        let now = Instant::now();
        let silences = self.connections.iter().enumerate().filter_map(|(place, connection)| {
            let since = connection.silent_since().filter(|_| connection.depth() > 0)?;
            Some((now.saturating_duration_since(since), place))
        });
        let stalled = silences.filter(|&(silence, _)| silence >= STALLED_AFTER);
        let longest = stalled.clone().max().filter(|&(silence, _)| silence >= FAIR_CHANCE);
        longest.or_else(|| stalled.min()).map(|(_, place)| place)
    }
}

impl ConnectionPool {
    pub fn new(settings: PoolSettings) -> Self {
        Self { settings, state: Mutex::default(), freed: Notify::new() }
    }

    /// `None` if the query had to make way for another, which a bulk query never does.
    pub async fn exchange(
        self: &Arc<Self>,
        key: &Key,
        style: Style,
        reuse: &ReuseCounter,
    ) -> Option<Outcome> {
        loop {
            let connection = self.acquire(reuse).await;
            let outcome = connection.exchange(key, style).await;
            if outcome.is_err() && connection.is_displaced() {
                return None;
            }
            // Servers close connections that are old or have served enough. That is no fault.
            if matches!(outcome, Ok(_) | Err(Fault::Status(_) | Fault::Malformed))
                || !connection.has_answered()
            {
                return Some(outcome);
            }
        }
    }

    /// Whether a further query would need another's place.
    pub fn is_crowded(&self) -> bool {
        let state = lock(&self.state);
        let mut open = state.connections.iter().filter(|connection| connection.is_open());
        !state.is_pipelining
            && self.is_full(open.clone().count())
            && open.all(|connection| connection.depth() > 0)
    }

    fn is_full(&self, count: usize) -> bool {
        let kept = if self.settings.is_bulk { KEPT_FOR_QUIET_CLIENTS } else { 0 };
        count >= MAX_CONNECTIONS || connection::count() + kept >= PROCESS_LIMIT
    }

    async fn acquire(self: &Arc<Self>, reuse: &ReuseCounter) -> Arc<Connection> {
        let deadline = Instant::now() + GROW_AFTER;
        let mut has_waited = false;
        loop {
            let freed = self.freed.notified();
            if let Some(connection) = self.reserve(has_waited, reuse) {
                if has_waited {
                    // What freed a connection for this query may have freed one for the next too.
                    self.freed.notify_one();
                }
                return connection;
            }
            if has_waited {
                freed.await;
            } else {
                has_waited =
                    timeout_at(deadline, freed).await.is_err() || Instant::now() >= deadline;
            }
        }
    }

    /// A connection with the query counted on it, or `None` if the query should wait for one.
    fn reserve(
        self: &Arc<Self>,
        has_waited: bool,
        reuse: &ReuseCounter,
    ) -> Option<Arc<Connection>> {
        let state = &mut *lock(&self.state);
        // One that is too old closes when its last query lets go of it.
        let is_young =
            |opened: Instant| self.settings.max_age.is_none_or(|age| opened.elapsed() < age);
        state.connections.retain(|connection| connection.is_open() && is_young(connection.opened));
        state.is_pipelining &= !state.connections.is_empty();

        let count = state.connections.len();
        let idle = state.connections.iter().find(|connection| connection.depth() == 0);
        let least_busy = || state.connections.iter().min_by_key(|connection| connection.depth());
        let is_full = self.is_full(count);
        let mut displaced = None;
        let chosen = if idle.is_some() || count < FEW {
            idle
        } else if state.is_pipelining {
            // One that has never answered may still be in the upstream's backlog.
            let has_room = |c: &&Arc<Connection>| c.has_answered() && c.depth() < MAX_DEPTH;
            let proven = state.connections.iter().filter(has_room).take(FEW);
            proven
                .min_by_key(|c| c.depth())
                .or(least_busy().filter(|c| is_full || c.depth() < MAX_DEPTH))
        } else if has_waited {
            displaced = (is_full && !self.settings.is_bulk).then(|| state.to_displace()).flatten();
            least_busy().filter(|_| is_full && displaced.is_none())
        } else {
            if state.tested.is_none_or(|tested| tested.elapsed() >= TEST_INTERVAL) {
                state.tested = Some(Instant::now());
                state.connections[0].test_overtaking();
            }
            return None;
        };
        let connecting = || state.connections.iter().filter(|c| c.is_connecting()).count();
        if chosen.is_none() && connecting() >= MAX_CONNECTING {
            return None;
        }
        let counter = if chosen.is_some() { &reuse.hits } else { &reuse.misses };
        counter.fetch_add(1, Relaxed);
        let connection = chosen.cloned().unwrap_or_else(|| {
            if let Some(place) = displaced {
                state.connections.remove(place).displace();
            }
            let connection = Connection::open(self.settings.clone(), Arc::<Self>::downgrade(self));
            state.connections.push(Arc::clone(&connection));
            connection
        });
        connection.reserve();
        Some(connection)
    }
}

impl ConnectionEvents for ConnectionPool {
    fn note_idle(&self) {
        if let Some(limit) = self.settings.max_idle {
            let mut idle = 0;
            lock(&self.state).connections.retain(|connection| {
                idle += usize::from(connection.depth() == 0);
                connection.depth() > 0 || idle <= limit
            });
        }
        self.freed.notify_one();
    }

    fn note_connected(&self) {
        self.freed.notify_one();
    }

    fn note_overtaking(&self) {
        if !std::mem::replace(&mut lock(&self.state).is_pipelining, true) {
            self.freed.notify_waiters();
        }
    }
}
