//! The server's side of `portolan tail`: matching queries, copied to whoever listens.
//!
//! While nobody listens, a query costs one load of a counter that never changes. A worker never
//! waits for a listener: what does not fit its queue is counted, and the listener is told.

mod seen;

use std::cell::LazyCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use arc_swap::ArcSwap;
use portolan_admin::tail::{Line, Seen, Subscription};
use portolan_engine::{Ending, Outcome};
use portolan_wire::Rcode;
use tokio::sync::mpsc;

use crate::lock;

/// Each listener adds to the work for every query.
pub const MAX_LISTENERS: usize = 8;

/// Queries that may wait for one listener.
const QUEUE: usize = 1024;

/// The pause before each chunk. It bounds the main thread's work, which the probes share.
const PACE: Duration = Duration::from_millis(50);

/// A line is sent at least this often, so that each side notices when the other has gone.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The length of `LISTENERS`, which is cheaper to read.
static LISTENING: AtomicUsize = AtomicUsize::new(0);

static LISTENERS: LazyLock<ArcSwap<Vec<Arc<Listener>>>> = LazyLock::new(ArcSwap::default);

struct Listener {
    subscription: ArcSwap<Subscription>,
    queue: mpsc::Sender<Seen>,
    missed: AtomicU64,
}

/// Offers an outcome to the listeners, if there are any.
#[inline]
pub fn observe(outcome: &Outcome<'_>) {
    if LISTENING.load(Relaxed) > 0 {
        offer(outcome);
    }
}

#[cold]
fn offer(outcome: &Outcome<'_>) {
    let (query, has_failed) = match &outcome.ending {
        Ending::Answered(answered) => {
            (answered.query, answered.written.rcode != Rcode::NOERROR || answered.is_stale())
        }
        Ending::Dropped { query, .. } => (*query, true),
        Ending::Malformed(_) => return,
    };
    let meant = LazyCell::new(|| seen::meant(outcome));
    for listener in LISTENERS.load().iter() {
        let wanted = listener.subscription.load();
        let suffix = wanted.suffix.as_name();
        if (has_failed || !wanted.failed)
            && wanted.clients.includes(outcome.client.address.ip())
            && (query.question.name.is_within(suffix)
                || meant.as_ref().is_some_and(|meant| meant.as_name().is_within(suffix)))
        {
            match listener.queue.try_reserve() {
                Ok(place) => place.send(seen::seen(outcome, query, meant.as_ref())),
                Err(_) => _ = listener.missed.fetch_add(1, Relaxed),
            }
        }
    }
}

/// One listener's queries. It stops listening when it is dropped.
pub struct Feed {
    listener: Arc<Listener>,
    queue: mpsc::Receiver<Seen>,
}

/// Starts to listen, unless [`MAX_LISTENERS`] already do.
pub fn subscribe(subscription: Subscription) -> Option<Feed> {
    let (sender, queue) = mpsc::channel(QUEUE);
    let subscription = ArcSwap::from_pointee(subscription);
    let listener = Arc::new(Listener { subscription, queue: sender, missed: 0.into() });
    let has_room = edit(|all| {
        let has_room = all.len() < MAX_LISTENERS;
        all.extend(has_room.then(|| listener.clone()));
        has_room
    });
    has_room.then(|| Feed { listener, queue })
}

/// Replaces the subscription that has the same id, and says whether there was one.
pub fn update(subscription: Subscription) -> bool {
    let all = LISTENERS.load();
    let found = all.iter().find(|listener| listener.subscription.load().id == subscription.id);
    found.map(|listener| listener.subscription.store(Arc::new(subscription))).is_some()
}

fn edit<T>(change: impl FnOnce(&mut Vec<Arc<Listener>>) -> T) -> T {
    static EDITING: Mutex<()> = Mutex::new(());
    let _alone = lock(&EDITING);
    let mut all = Vec::clone(&LISTENERS.load());
    let result = change(&mut all);
    LISTENING.store(all.len(), Relaxed);
    LISTENERS.store(Arc::new(all));
    result
}

impl Feed {
    /// Waits for the next queries, and gives them as JSON, with one [`Line`] on each line.
    pub async fn next_chunk(&mut self) -> Vec<u8> {
        tokio::time::sleep(PACE).await;
        let mut queries = Vec::new();
        _ = tokio::time::timeout(HEARTBEAT, self.queue.recv_many(&mut queries, QUEUE)).await;
        let missed = self.listener.missed.swap(0, Relaxed);
        let last = (missed > 0 || queries.is_empty()).then_some(Line { query: None, missed });
        let mut chunk = Vec::new();
        for line in
            queries.into_iter().map(|seen| Line { query: Some(seen), missed: 0 }).chain(last)
        {
            _ = serde_json::to_writer(&mut chunk, &line);
            chunk.push(b'\n');
        }
        chunk
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        edit(|all| all.retain(|listener| !Arc::ptr_eq(listener, &self.listener)));
    }
}
