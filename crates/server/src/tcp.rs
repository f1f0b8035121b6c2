//! DNS over TCP and TLS. Queries are pipelined, and answered as each is ready (RFC 7766).
//!
//! An idle connection holds no buffer, so thousands cost little.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::FuturesUnordered;
use portolan_engine::{Batch, Client, Observer, Transfer, Transport};
use portolan_wire::{frame, split_message};
use tokio::io::ReadBuf;
use tokio::net::TcpStream;

use super::drain::Busy;
use super::relayed;
use super::shared::Shared;
use super::stream::{Stream, StreamReader};
use crate::connections::Slot;
use crate::held::Held;
use crate::observe::Observers;
use crate::observe::record;

/// How much is read at a time. A connection with this much unsent is not read until it drains.
const CHUNK: usize = 16 * 1024;

/// How long a connection is still read once its address is no longer served, for queries that were
/// already on their way.
const READ_GRACE: Duration = Duration::from_millis(100);

/// Serves one connection until it ends. Through a reload, it follows its local address from one
/// listener to the next.
pub async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    slot: Slot,
    mut shared: Arc<Shared>,
    _busy: Busy,
) {
    let local = stream.local_addr().unwrap_or(shared.address);
    let Some(mut stream) = Stream::accept(stream, &shared, &slot).await else { return };
    let (mut reader, mut writer) = stream.split();
    let mut connection = Connection::new(Client::new(peer, local.ip(), Transport::Tcp));
    let mut retired = pin!(shared.clone().successor(local));
    let mut evicted = pin!(slot.evicted());
    let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
    let mut stop_reading = None;
    let mut held = Held::new(&slot);

    while connection.has_work() {
        let timeouts = shared.service.load().timeouts;
        let (can_read, can_write) = (connection.can_read(), !connection.output.is_empty());
        let has_query = connection.has_query();
        let timeout = match connection.answered {
            _ if can_write => Some(timeouts.write),
            _ if !connection.waiting.is_empty() => None,
            0 => Some(timeouts.read),
            _ => Some(timeouts.idle),
        };
        let deadline = timeout.and_then(|timeout| connection.progressed.checked_add(timeout));
        let wake = deadline.into_iter().chain(stop_reading.filter(|_| connection.open)).min();
        wake.inspect(|&wake| timer.as_mut().reset(wake.into()));

        tokio::select! {
            biased;
            written = writer.write(&connection.output), if can_write => match written {
                Ok(len) => connection.sent(len),
                Err(_) => return,
            },
            () = tokio::task::yield_now(), if has_query && !can_write => {}
            Some((reply, transfer)) = connection.waiting.next() => {
                connection.finish(&reply);
                connection.transfers.extend(transfer.map(|transfer| *transfer));
            }
            successor = &mut retired, if stop_reading.is_none() => match successor {
                Some(successor) => {
                    shared = successor;
                    retired.set(shared.clone().successor(local));
                }
                None => stop_reading = Some(Instant::now() + READ_GRACE),
            },
            () = &mut timer, if wake.is_some() => {
                // On a busy machine, this task may not have run since a query arrived.
                if can_read {
                    read_some(&mut reader, &mut connection.input).now_or_never();
                }
                if wake != deadline {
                    connection.open = false;
                } else if !(can_read && connection.has_query()) {
                    return;
                }
            }
            read = read_some(&mut reader, &mut connection.input), if can_read => match read {
                Ok(len) => connection.open = len > 0,
                Err(_) => return,
            },
            () = &mut evicted => return,
        }
        if connection.answered == 0 && relayed::is_greeting(&connection.input) {
            if let Some(stream) = reader.plain() {
                Box::pin(relayed::serve(stream, &connection.input, &slot, shared)).await;
            }
            return;
        }
        if connection.answered == 0 && record::is_greeting(&connection.input) {
            if let Some(stream) = reader.plain() {
                Box::pin(record::receive(stream)).await;
            }
            return;
        }
        connection.answer_buffered(&shared, timeouts.max_tcp_queries);
        if !connection.output.is_empty()
            && let Ok(len) = writer.try_write(&connection.output)
        {
            connection.sent(len);
        }
        connection.continue_transfer();
        slot.touch(connection.progressed);
        let buffers = connection.input.capacity() + connection.output.capacity();
        if !held.resize(buffers + writer.encrypted_copy(connection.output.len())) {
            return;
        }
    }
}

async fn read_some(reader: &mut StreamReader<'_>, input: &mut Vec<u8>) -> io::Result<usize> {
    poll_fn(|context| {
        let mut space = [MaybeUninit::uninit(); CHUNK];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(reader.poll_read(context, &mut buffer))?;
        input.extend_from_slice(buffer.filled());
        Poll::Ready(Ok(buffer.filled().len()))
    })
    .await
}

/// The reply to a query that waited, or the zone transfer that it asked for.
type Finished = (Vec<u8>, Option<Box<Transfer>>);

struct Connection {
    client: Client,
    input: Vec<u8>,
    output: Vec<u8>,
    /// Bounded by the resolvers' own limit on work in flight.
    waiting: FuturesUnordered<BoxFuture<'static, Finished>>,
    /// Bounded by the engine's limit on transfers.
    transfers: VecDeque<Transfer>,
    /// Whether more queries may come.
    open: bool,
    answered: u64,
    /// When a whole query last came or all replies had left. A trickle of bytes does not count.
    progressed: Instant,
}

impl Connection {
    fn new(client: Client) -> Self {
        let (input, output, waiting, transfers) = Default::default();
        Self {
            client,
            input,
            output,
            waiting,
            transfers,
            open: true,
            answered: 0,
            progressed: Instant::now(),
        }
    }

    fn has_work(&self) -> bool {
        self.open || !self.output.is_empty() || !self.waiting.is_empty() || self.has_query()
    }

    fn has_query(&self) -> bool {
        split_message(&self.input).is_some()
    }

    fn can_read(&self) -> bool {
        self.open && self.output.len() < CHUNK && !self.has_query()
    }

    fn answer_buffered(&mut self, shared: &Shared, max_queries: Option<u64>) {
        if !self.has_query() || self.output.len() >= CHUNK {
            return;
        }
        self.progressed = Instant::now();
        let service = shared.service.load();
        let mut rest = &self.input[..];
        Observers::with_local_worker(|worker| {
            let mut batch = Batch::new(&service.pipeline, worker, self.progressed);
            while self.output.len() < CHUNK
                && let Some((message, after)) = split_message(rest)
            {
                let waiting =
                    frame(&mut self.output, |out| batch.handle(message, &self.client, out));
                self.waiting.extend(waiting.map(|query| {
                    let busy = shared.shell.begin_work();
                    query.reply_or_transfer().inspect(move |_| drop(busy)).boxed()
                }));
                self.answered += 1;
                rest = after;
                if max_queries.is_some_and(|max| self.answered >= max) {
                    (self.open, rest) = (false, &[]);
                }
            }
        });
        self.input = rest.to_vec();
    }

    fn finish(&mut self, reply: &[u8]) {
        if self.output.is_empty() {
            self.progressed = Instant::now();
        }
        frame(&mut self.output, |out| out.extend_from_slice(reply));
    }

    /// Writes a transfer's next message once the last has left, so a slow reader holds only one.
    fn continue_transfer(&mut self) {
        while self.output.is_empty()
            && let Some(transfer) = self.transfers.front_mut()
        {
            if transfer.may_block() {
                self.waiting
                    .extend(self.transfers.pop_front().map(|it| it.next_blocking().boxed()));
                continue;
            }
            match transfer.next() {
                Some(message) => self.finish(&message),
                None => _ = self.transfers.pop_front(),
            }
        }
    }

    fn sent(&mut self, len: usize) {
        self.output = self.output[len..].to_vec();
        if self.output.is_empty() {
            self.progressed = Instant::now();
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // No one will read these replies, but their queries are still to be counted and logged.
        if !self.waiting.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(std::mem::take(&mut self.waiting).count());
        }
    }
}
