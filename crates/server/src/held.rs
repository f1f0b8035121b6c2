//! One budget for what stalled connections hold: unfinished handshakes, half-sent queries and
//! unread replies.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::connections::{Peer, Slot};

/// Past this total, a connection that stalls with more than [`SMALL_BUFFERS`] is closed.
const MAX_HELD: usize = 8 << 20;
const SMALL_BUFFERS: usize = 512;

/// Room past [`MAX_HELD`] for clients with few connections, so that other clients' stalls do not close
/// theirs.
const KEPT_FOR_QUIET_CLIENTS: usize = 4 << 20;
const FEW_CONNECTIONS: usize = 8;

static TOTAL: AtomicUsize = AtomicUsize::new(0);

/// One connection's part of the budget.
pub struct Held {
    bytes: usize,
    peer: Peer,
}

impl Held {
    pub fn new(slot: &Slot) -> Self {
        Self { bytes: 0, peer: slot.peer() }
    }

    /// Returns whether there is room. If not, the connection must close.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes < before {
            TOTAL.fetch_sub(before - bytes, Relaxed);
        }
        if bytes <= before {
            return true;
        }
        let total = TOTAL.fetch_add(bytes - before, Relaxed);
        total < MAX_HELD
            || bytes <= SMALL_BUFFERS
            || total < MAX_HELD + KEPT_FOR_QUIET_CLIENTS
                && self.peer.connections() <= FEW_CONNECTIONS
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.resize(0);
    }
}
