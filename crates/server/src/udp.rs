//! A UDP worker: receive a batch, answer it, send it.

mod backlog;
#[cfg(test)]
mod fast_path;
mod heavy;
mod queue;

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use portolan_engine::{Batch, Client, Transport, Waiting, Worker};
use portolan_udp::{Datagram, Inbox, Outbox, ReturnPath, SendFailures, Socket};

use self::backlog::Backlog;
use super::pulse::Pulse;
use super::shared::Shared;
use super::udp_errors::{RECEIVE, SEND};
use crate::observe::Observers;
use crate::observe::origins::OriginCounter;

pub use heavy::HeavySenders;

/// A question has at most 271 bytes, and padding brings it to 468. A query that is cut here gets
/// FORMERR.
const MAX_QUERY: usize = 4096;

/// After this many failed receives in a row, the fault is more than a brief shortage of memory.
const PERSISTENT_FAILURES: u64 = 10;

pub fn spawn(
    socket: Arc<Socket>,
    shared: Arc<Shared>,
    pulse: Arc<Pulse>,
    heavy_senders: Arc<HeavySenders>,
) -> io::Result<JoinHandle<()>> {
    let busy = shared.shell.begin_work();
    thread::Builder::new().name("udp".into()).spawn(move || {
        portolan_udp::prefer_short_slices();
        let mut worker = UdpWorker { pulse, heavy_senders, ..UdpWorker::new() };
        while worker.serve_batch(&socket, &shared).is_continue() {}
        drop(busy);
    })
}

/// What one thread keeps from each batch to the next.
struct UdpWorker {
    inbox: Inbox,
    outbox: Outbox,
    worker: Worker<Observers>,
    waiting: Vec<(ReturnPath, Waiting<Observers>)>,
    backlog: Backlog,
    failed_in_a_row: u64,
    pulse: Arc<Pulse>,
    heavy_senders: Arc<HeavySenders>,
    origins: OriginCounter,
}

impl UdpWorker {
    fn new() -> Self {
        Self {
            inbox: Inbox::new(MAX_QUERY),
            outbox: Outbox::default(),
            worker: Worker::default(),
            waiting: Vec::new(),
            backlog: Backlog::new(Instant::now()),
            failed_in_a_row: 0,
            pulse: Arc::default(),
            heavy_senders: Arc::default(),
            origins: OriginCounter::default(),
        }
    }

    /// Waits for datagrams and answers them. It breaks once the listener has retired and has none.
    fn serve_batch(&mut self, socket: &Arc<Socket>, shared: &Arc<Shared>) -> ControlFlow<()> {
        let Self { inbox, backlog, failed_in_a_row, .. } = self;
        match inbox.receive(socket) {
            Ok(_) => *failed_in_a_row = 0,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                *failed_in_a_row += 1;
                back_off(error, *failed_in_a_row, shared);
            }
        }
        if inbox.datagrams().next().is_none() && shared.is_retired() {
            return ControlFlow::Break(());
        }
        let now = Instant::now();
        if let Some(path) = backlog.heavy_sender(inbox, now) {
            self.heavy_senders.separate(path, socket, shared);
        }
        self.answer_batch(socket, shared, now);
        ControlFlow::Continue(())
    }

    /// Answers the datagrams in the inbox, which came from `socket`.
    fn answer_batch(&mut self, socket: &Arc<Socket>, shared: &Shared, now: Instant) {
        let Self { inbox, outbox, worker, waiting, pulse, origins, .. } = self;
        pulse.begin_batch();
        let service = shared.service.load();
        let mut batch = Batch::new(&service.pipeline, worker, now);
        for Datagram { path, bytes, hop_limit } in inbox.datagrams() {
            let local = path.local.unwrap_or(shared.address.ip());
            let client = Client::new(path.peer, local, Transport::Udp);
            if let Some(hop_limit) = hop_limit {
                origins.count(hop_limit, || batch.is_on_own_node(client.address.ip()), now);
            }
            if let Some(query) = outbox.push(socket, path, |out| batch.handle(bytes, &client, out))
            {
                waiting.push((path, query));
            }
        }
        // Send the local answers first: handing a miss to the runtime can cost a system call.
        outbox.send(socket);
        if let Some(SendFailures { count, last }) = outbox.take_failures() {
            SEND.add(count, shared.address, &last);
        }
        let mut replies = waiting
            .drain(..)
            .map(|(path, query)| answer_later(socket.clone(), path, query, shared));
        // Spawning a task is expensive, so the misses of a batch share one.
        match replies.len() {
            0 => {}
            1 => _ = replies.next().map(|reply| shared.shell.runtime.spawn(reply)),
            _ => _ = shared.shell.runtime.spawn(FuturesUnordered::from_iter(replies).count()),
        }
        pulse.end_batch();
    }
}

/// Reports a failed receive, and sleeps so that the worker does not spin on it.
#[cold]
fn back_off(error: io::Error, failed_in_a_row: u64, shared: &Shared) {
    RECEIVE.add(1, shared.address, &error);
    if failed_in_a_row < PERSISTENT_FAILURES {
        thread::sleep(Duration::from_millis(1));
    } else {
        shared.receive_fault.report(error);
        thread::sleep(Duration::from_millis(100));
    }
}

fn answer_later(
    socket: Arc<Socket>,
    path: ReturnPath,
    query: Waiting<Observers>,
    shared: &Shared,
) -> impl Future<Output = ()> + use<> {
    let busy = shared.shell.begin_work();
    let address = shared.address;
    async move {
        let reply = query.reply().await;
        if !reply.is_empty()
            && let Err(error) = socket.send(path, &reply)
        {
            SEND.add(1, address, &error);
        }
        drop(busy);
    }
}
