//! One heavy sender's socket: what it has lost, and how long it is kept.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portolan_udp::Socket;
use tracing::{info, warn};

use crate::drain::Busy;
use crate::lock;
use crate::shared::{Shared, serving};

/// A pause of the server can make any client look heavy, so a backlog alone is soon forgotten.
const KEPT_AFTER_BACKLOG: Duration = Duration::from_secs(5);

/// Finding a flooder can cost others a few queries, so one that pauses keeps its queue.
const KEPT_AFTER_DROPS: Duration = Duration::from_secs(60);

pub struct Queue {
    pub id: u64,
    pub socket: Arc<Socket>,
    /// The sender's address. Its port is ignored.
    pub sender: SocketAddr,
    /// The address that the sender asks.
    pub local: SocketAddr,
    pub listener: Arc<Shared>,
    had_backlog: AtomicBool,
    is_closing: AtomicBool,
    history: Mutex<History>,
    _busy: Busy,
}

struct History {
    /// The kernel's count at the last review. It wraps.
    counter: u32,
    drops: u64,
    kept_until: Instant,
}

impl Queue {
    /// `shared` is any socket on the port, whose options the queue's own gets too.
    pub fn open(
        id: u64,
        sender: SocketAddr,
        local: SocketAddr,
        shared: &Socket,
        listener: &Arc<Shared>,
    ) -> io::Result<Self> {
        let socket = shared.for_sender(sender, local)?;
        Ok(Self {
            history: History::new(socket.drops().unwrap_or(0), Instant::now()).into(),
            id,
            socket: socket.into(),
            sender,
            local,
            listener: listener.clone(),
            had_backlog: false.into(),
            is_closing: false.into(),
            _busy: listener.shell.begin_work(),
        })
    }

    /// The listener that serves this queue's address from now on, if it is another than before.
    pub fn successor(&self, listeners: &[Arc<Shared>]) -> Option<Arc<Shared>> {
        let next = serving(listeners, self.local)?;
        let has_family = next.address.is_ipv6() || self.local.ip().to_canonical().is_ipv4();
        let is_new = !Arc::ptr_eq(&next, &self.listener);
        (is_new && has_family && !next.is_tls() && !self.is_closing()).then_some(next)
    }

    /// Passes the flood's history to the queue that takes this one's place, and starts to close.
    pub fn hand_to(&self, successor: &Self) {
        let (mut ours, mut theirs) = (lock(&self.history), lock(&successor.history));
        theirs.drops += std::mem::take(&mut ours.drops);
        theirs.kept_until = theirs.kept_until.max(ours.kept_until);
        self.close();
    }

    fn close(&self) {
        self.socket.retire();
        self.is_closing.store(true, SeqCst);
    }

    pub fn note_backlog(&self) {
        self.had_backlog.store(true, SeqCst);
    }

    pub fn drops(&self) -> u64 {
        lock(&self.history).drops
    }

    /// Whether it takes no more datagrams, and only has to be emptied.
    pub fn is_closing(&self) -> bool {
        self.is_closing.load(SeqCst)
    }

    /// Logs a flood's beginning, and starts to close once the sender is calm or the listener gone.
    pub fn review(&self, now: Instant) {
        let (mut history, sender) = (lock(&self.history), self.sender.ip().to_canonical());
        if self.is_closing() {
            return;
        }
        let (earlier, counter) = (history.drops, self.socket.drops().unwrap_or(history.counter));
        let is_calm = history.update(counter, self.had_backlog.swap(false, SeqCst), now);
        if earlier == 0 && history.drops > 0 {
            warn!(
                "{sender} is flooding {}: it sends more UDP queries than the server can answer. \
                 Only its own are dropped. `portolan top` names its pod",
                self.local
            );
        }
        if is_calm && history.drops > 0 {
            info!("{sender} has stopped flooding, after losing {} queries", history.drops);
        }
        if is_calm || self.listener.is_retired() {
            self.close();
        }
    }
}

impl History {
    fn new(counter: u32, now: Instant) -> Self {
        Self { counter, drops: 0, kept_until: now + KEPT_AFTER_BACKLOG }
    }

    /// Returns whether the sender has been calm for long enough.
    fn update(&mut self, counter: u32, had_backlog: bool, now: Instant) -> bool {
        let dropped = counter.wrapping_sub(std::mem::replace(&mut self.counter, counter));
        self.drops += u64::from(dropped);
        if dropped > 0 {
            self.kept_until = now + KEPT_AFTER_DROPS;
        } else if had_backlog {
            self.kept_until = self.kept_until.max(now + KEPT_AFTER_BACKLOG);
        }
        now >= self.kept_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_outlasts_a_backlog_briefly_and_a_flood_by_a_minute() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut history = History::new(u32::MAX, start);
        assert!(!history.update(u32::MAX, true, at(4)) && !history.update(u32::MAX, false, at(8)));
        assert!(history.update(u32::MAX, false, at(9)));

        let mut history = History::new(u32::MAX, start);
        assert!(!history.update(2, true, at(1)) && !history.update(2, true, at(2)));
        assert!(!history.update(2, false, at(60)) && history.update(2, false, at(61)));
        assert_eq!(history.drops, 3);
    }
}
