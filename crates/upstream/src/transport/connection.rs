//! One TCP, TLS or HTTPS connection to an upstream (RFC 7766, RFC 7858).

mod https;

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use portolan_doh::{Driver, Session};
use portolan_wire::{Name, Query, Type, frame, split_message};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::pool_settings::PoolSettings;
use super::waiting::Waiting;
use super::{Endpoint, Outcome, Style};
use crate::key::Key;
use crate::{Fault, Task, lock};

/// Queries that wait to be written to one connection. Later ones wait for room.
const QUEUE: usize = 256;

/// Queries that may be unanswered on one connection before it is given up.
const MAX_OWED: usize = 1 << 14;

/// For TCP's and TLS's handshakes together. It outlasts an attempt, so that a distant server's
/// connection is there for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

static IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

/// The connections that are open to all upstreams.
pub(super) fn count() -> usize {
    IN_PROCESS.load(Relaxed)
}

/// What a connection tells its pool.
pub(super) trait ConnectionEvents: Send + Sync {
    /// The connection has got all the replies that it was owed.
    fn note_idle(&self);

    /// The handshake has ended, well or badly.
    fn note_connected(&self);

    /// A reply has overtaken an earlier query's.
    fn note_overtaking(&self);
}

/// Closes when it is dropped.
pub(super) struct Connection {
    pub opened: Instant,
    queue: mpsc::Sender<Vec<u8>>,
    shared: Arc<Shared>,
    _task: Task,
}

#[derive(Default)]
struct Shared {
    waiting: Waiting,
    /// Whether its handshake has ended.
    is_connected: AtomicBool,
    has_answered: AtomicBool,
    is_displaced: AtomicBool,
    /// Since when it has owed a reply and given none.
    silent_since: Mutex<Option<Instant>>,
    /// Replies that are still to come, also for queries that no longer wait. Until they have
    /// come, the upstream may be busy with them.
    depth: AtomicUsize,
}

impl Connection {
    pub fn open(settings: PoolSettings, pool: Weak<dyn ConnectionEvents>) -> Arc<Self> {
        let (queue, frames) = mpsc::channel(QUEUE);
        let shared = Arc::new(Shared::default());
        IN_PROCESS.fetch_add(1, Relaxed);
        let relay =
            Relay { shared: Arc::clone(&shared), pool, settings, frames, owed: VecDeque::new() };
        let task = Task(tokio::spawn(relay.serve()));
        Arc::new(Self { opened: Instant::now(), queue, shared, _task: task })
    }

    pub fn is_open(&self) -> bool {
        !self.queue.is_closed()
    }

    pub fn is_connecting(&self) -> bool {
        !self.shared.is_connected.load(Relaxed)
    }

    pub fn has_answered(&self) -> bool {
        self.shared.has_answered.load(Relaxed)
    }

    pub fn depth(&self) -> usize {
        self.shared.depth.load(Relaxed)
    }

    pub fn silent_since(&self) -> Option<Instant> {
        *lock(&self.shared.silent_since)
    }

    /// Fails its pending queries, so that it closes and another connection can open.
    pub fn displace(&self) {
        self.shared.is_displaced.store(true, Relaxed);
        self.shared.waiting.fail_all(&Fault::Closed);
    }

    pub fn is_displaced(&self) -> bool {
        self.shared.is_displaced.load(Relaxed)
    }

    /// Counts the query that the caller is about to send.
    pub fn reserve(&self) {
        self.shared.depth.fetch_add(1, Relaxed);
    }

    pub async fn exchange(&self, key: &Key, style: Style) -> Outcome {
        let mut framed = Vec::new();
        let mut ticket = frame(&mut framed, |out| self.shared.waiting.enter(key, style, out))?;
        match self.queue.send(framed).await {
            Ok(()) => ticket.outcome().await,
            Err(_) => ticket.outcome.try_recv().unwrap_or(Err(Fault::Closed)),
        }
    }

    /// Sends a query that any server answers at once, to see whether it gets past those before it.
    pub fn test_overtaking(&self) {
        let Ok(place) = self.queue.try_reserve() else { return };
        let query =
            Query { recursion_desired: false, ..Query::new(rand::random(), Name::ROOT, Type::NS) };
        let mut framed = Vec::new();
        frame(&mut framed, |out| query.write(out));
        self.reserve();
        place.send(framed);
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

enum Channel {
    Stream(Box<dyn Stream>),
    Https(Session, Driver),
}

/// The task that owns the socket.
struct Relay {
    shared: Arc<Shared>,
    pool: Weak<dyn ConnectionEvents>,
    settings: PoolSettings,
    frames: mpsc::Receiver<Vec<u8>>,
    /// The ids of the queries that were written and not answered, in that order.
    owed: VecDeque<[u8; 2]>,
}

impl Relay {
    async fn serve(mut self) {
        let connecting = connect(&self.settings.endpoint, self.settings.source);
        let connected = Box::pin(timeout(CONNECT_TIMEOUT, connecting)).await;
        self.shared.is_connected.store(true, Relaxed);
        self.pool.upgrade().inspect(|pool| pool.note_connected());
        let fault = match connected {
            Ok(Ok(Channel::Stream(stream))) => self.relay(stream).await.unwrap_or_else(Fault::from),
            Ok(Ok(Channel::Https(session, driver))) => {
                Box::pin(self.relay_https(&session, driver)).await
            }
            Ok(Err(error)) => error.into(),
            Err(_) => Fault::Timeout,
        };
        // Closing the queue first means that no query can enter and be left waiting.
        self.frames.close();
        self.shared.waiting.fail_all(&fault);
    }

    /// Runs until the connection is closed, idle for `expire`, or silent while it owes a reply.
    async fn relay(&mut self, mut stream: Box<dyn Stream>) -> io::Result<Fault> {
        let PoolSettings { read_timeout, expire, .. } = self.settings;
        let (mut inbox, mut batch) = (Vec::new(), Vec::new());
        let mut quiet_since = Instant::now();
        while self.owed.len() <= MAX_OWED {
            let is_expecting = !self.owed.is_empty() || !self.shared.has_answered.load(Relaxed);
            let allowed = if is_expecting { read_timeout } else { expire };
            *lock(&self.shared.silent_since) = (!self.owed.is_empty()).then_some(quiet_since);
            inbox.reserve(1024);
            tokio::select! {
                biased;
                read = stream.read_buf(&mut inbox) => {
                    if read? == 0 {
                        return Ok(Fault::Closed);
                    }
                    if self.deliver_frames(&mut inbox) {
                        quiet_since = Instant::now();
                    }
                }
                1.. = self.frames.recv_many(&mut batch, QUEUE) => {
                    if self.owed.is_empty() {
                        quiet_since = Instant::now();
                    }
                    // The id follows the two bytes of the length.
                    self.owed.extend(batch.iter().map(|framed| [framed[2], framed[3]]));
                    let bytes = std::mem::take(&mut batch).concat();
                    let write = async { stream.write_all(&bytes).await.and(stream.flush().await) };
                    timeout(read_timeout, write).await??;
                }
                () = sleep_until(quiet_since + allowed) => break,
            }
        }
        Ok(Fault::Timeout)
    }

    /// Takes the whole messages out of `inbox`, and says whether any was owed.
    fn deliver_frames(&mut self, inbox: &mut Vec<u8>) -> bool {
        let (mut rest, owed_before) = (&inbox[..], self.owed.len());
        while let Some((message, tail)) = split_message(rest) {
            // The connection is free by the time that the waiter runs.
            if let Some(place) = self.owed.iter().position(|id| message.starts_with(id)) {
                self.owed.remove(place);
                self.note_reply(place > 0);
            }
            if self.shared.waiting.deliver(message) {
                self.shared.has_answered.store(true, Relaxed);
            }
            rest = tail;
        }
        inbox.drain(..inbox.len() - rest.len());
        self.owed.len() < owed_before
    }

    fn note_reply(&self, overtook: bool) {
        let is_idle = self.shared.depth.fetch_sub(1, Relaxed) == 1;
        let Some(pool) = self.pool.upgrade() else { return };
        if overtook {
            pool.note_overtaking();
        }
        if is_idle {
            pool.note_idle();
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        IN_PROCESS.fetch_sub(1, Relaxed);
    }
}

async fn connect(endpoint: &Endpoint, source: Option<IpAddr>) -> io::Result<Channel> {
    let socket =
        if endpoint.address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(source) = source {
        socket.bind(SocketAddr::new(source, 0))?;
    }
    let stream: TcpStream = socket.connect(endpoint.address).await?;
    stream.set_nodelay(true)?;
    let Some(tls) = &endpoint.tls else { return Ok(Channel::Stream(Box::new(stream))) };
    let stream = tls.connect(stream).await?;
    let Some(https) = &tls.https else { return Ok(Channel::Stream(Box::new(stream))) };
    let (session, driver) = Session::open(stream, https.clone()).await?;
    Ok(Channel::Https(session, driver))
}
