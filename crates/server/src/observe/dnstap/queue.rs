//! The frames that wait for one receiver.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::{Notify, watch};

use crate::lock;

/// The usual size of the queue: about the 10,000 messages that CoreDNS queues.
const USUAL_BYTES: usize = 2 << 20;

/// The largest size of the queue. The sender holds as much again while it writes.
const MAX_BYTES: usize = 16 << 20;

static DROPPED: AtomicU64 = AtomicU64::new(0);

pub fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

pub struct Queue {
    limit: usize,
    /// It is locked only to copy or swap bytes.
    waiting: Mutex<Frames>,
    filled: Notify,
    closed: watch::Sender<bool>,
}

#[derive(Default)]
pub struct Frames {
    pub bytes: Vec<u8>,
    count: u64,
}

impl Frames {
    /// Forgets frames that were sent, and keeps the room that a steady flow of them needs.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(USUAL_BYTES / 8);
        self.count = 0;
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        DROPPED.fetch_add(self.count, Relaxed);
    }
}

impl Queue {
    pub fn new(multiple: usize) -> Self {
        Self {
            limit: USUAL_BYTES.saturating_mul(multiple).min(MAX_BYTES),
            waiting: Mutex::default(),
            filled: Notify::new(),
            closed: watch::Sender::new(false),
        }
    }

    /// Adds `count` frames, or drops them if there is no room.
    pub fn push(&self, frames: &[u8], count: u64) {
        let mut waiting = lock(&self.waiting);
        if waiting.bytes.len() + frames.len() > self.limit {
            DROPPED.fetch_add(count, Relaxed);
            return;
        }
        let was_empty = waiting.bytes.is_empty();
        waiting.bytes.extend_from_slice(frames);
        waiting.count += count;
        drop(waiting);
        if was_empty {
            self.filled.notify_one();
        }
    }

    /// Waits for frames, and swaps them with `empty`. Returns false once no more will come.
    pub async fn take(&self, empty: &mut Frames) -> bool {
        loop {
            let is_closed = *self.closed.borrow();
            std::mem::swap(&mut *lock(&self.waiting), empty);
            if empty.count > 0 || is_closed {
                return empty.count > 0;
            }
            tokio::select! {
                () = self.filled.notified() => {}
                () = self.closed() => {}
            }
        }
    }

    pub fn close(&self) {
        self.closed.send_replace(true);
    }

    pub async fn closed(&self) {
        _ = self.closed.subscribe().wait_for(|&is_closed| is_closed).await;
    }
}
