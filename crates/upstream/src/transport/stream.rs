//! Pooled, pipelined TCP and TLS connections to one upstream (RFC 7766, RFC 7858).

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portolan_corefile::config::Forward;
use portolan_wire::{frame, split_message};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Outcome, Style, Waiting};
use crate::key::Key;
use crate::upstream::Endpoint;
use crate::{Fault, Task, lock};

/// Some servers answer a connection's queries one at a time, so one connection is too few.
const POOL: usize = 4;

/// Queries that wait to be written to one connection. Later ones wait for room.
const QUEUE: usize = 128;

/// For TCP's and TLS's handshakes together. It outlasts an attempt, so that a distant server's
/// connection is there for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Streams {
    endpoint: Endpoint,
    config: Arc<Forward>,
    pool: Mutex<Vec<Arc<Connection>>>,
}

struct Connection {
    queue: mpsc::Sender<Vec<u8>>,
    line: Arc<Line>,
    opened: Instant,
    _task: Task,
}

#[derive(Default)]
struct Line {
    waiting: Waiting,
    has_answered: AtomicBool,
}

impl Streams {
    pub fn new(endpoint: Endpoint, config: Arc<Forward>) -> Self {
        Self { endpoint, config, pool: Mutex::default() }
    }

    pub async fn exchange(&self, key: &Key, style: Style) -> Outcome {
        loop {
            let connection = self.pick();
            let mut framed = Vec::new();
            let mut ticket =
                frame(&mut framed, |out| connection.line.waiting.enter(key, style, out))?;
            let outcome = match connection.queue.send(framed).await {
                Ok(()) => ticket.outcome().await,
                Err(_) => ticket.outcome.try_recv().unwrap_or(Err(Fault::Closed)),
            };
            // Servers close connections that are old or have served enough. That is no fault.
            if outcome.is_ok() || !connection.line.has_answered.load(Relaxed) {
                return outcome;
            }
        }
    }

    /// An idle connection, or else a new one, or else the least busy.
    fn pick(&self) -> Arc<Connection> {
        let mut pool = lock(&self.pool);
        // One that is too old closes when its last query lets go of it.
        let is_young =
            |opened: Instant| self.config.max_age.is_none_or(|age| opened.elapsed() < age);
        pool.retain(|connection| !connection.queue.is_closed() && is_young(connection.opened));
        let limit = self.config.max_idle_conns.map_or(POOL, |limit| limit.clamp(1, POOL));
        if let Some(best) = pool.iter().min_by_key(|connection| connection.line.waiting.len())
            && (pool.len() >= limit || best.line.waiting.len() == 0)
        {
            return Arc::clone(best);
        }
        let (queue, frames) = mpsc::channel(QUEUE);
        let line = Arc::new(Line::default());
        let serve =
            Arc::clone(&line).serve(self.endpoint.clone(), Arc::clone(&self.config), frames);
        let connection = Arc::new(Connection {
            queue,
            line,
            opened: Instant::now(),
            _task: Task(tokio::spawn(serve)),
        });
        pool.push(Arc::clone(&connection));
        connection
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

impl Line {
    async fn serve(
        self: Arc<Self>,
        endpoint: Endpoint,
        config: Arc<Forward>,
        mut frames: mpsc::Receiver<Vec<u8>>,
    ) {
        let fault = match timeout(CONNECT_TIMEOUT, connect(&endpoint, config.source_address)).await
        {
            Ok(Ok(stream)) => {
                self.relay(stream, &config, &mut frames).await.unwrap_or_else(Fault::from)
            }
            Ok(Err(error)) => error.into(),
            Err(_) => Fault::Timeout,
        };
        // In this order, no query can enter and be left waiting.
        frames.close();
        self.waiting.fail_all(&fault);
    }

    /// Runs until the connection is closed, idle for `expire`, or silent while it owes a reply.
    async fn relay(
        &self,
        mut stream: Box<dyn Stream>,
        config: &Forward,
        frames: &mut mpsc::Receiver<Vec<u8>>,
    ) -> io::Result<Fault> {
        let (mut inbox, mut batch) = (Vec::new(), Vec::new());
        let (mut owed, mut quiet_since) = (0, Instant::now());
        loop {
            let expecting = owed > 0 || !self.has_answered.load(Relaxed);
            let allowed = if expecting { config.read_timeout } else { config.expire };
            inbox.reserve(1024);
            tokio::select! {
                biased;
                read = stream.read_buf(&mut inbox) => {
                    if read? == 0 {
                        return Ok(Fault::Closed);
                    }
                    let replies = self.deliver_frames(&mut inbox);
                    if replies > 0 {
                        (owed, quiet_since) = (owed - replies.min(owed), Instant::now());
                    }
                }
                count @ 1.. = frames.recv_many(&mut batch, QUEUE) => {
                    if owed == 0 {
                        quiet_since = Instant::now();
                    }
                    owed += count;
                    let bytes = std::mem::take(&mut batch).concat();
                    let write = async { stream.write_all(&bytes).await.and(stream.flush().await) };
                    timeout(config.read_timeout, write).await??;
                }
                () = sleep_until(quiet_since + allowed) => return Ok(Fault::Timeout),
            }
        }
    }

    /// Takes the whole messages out of `inbox`, and counts them.
    fn deliver_frames(&self, inbox: &mut Vec<u8>) -> usize {
        let (mut rest, mut count) = (&inbox[..], 0);
        while let Some((message, tail)) = split_message(rest) {
            if self.waiting.deliver(message) {
                self.has_answered.store(true, Relaxed);
            }
            (rest, count) = (tail, count + 1);
        }
        inbox.drain(..inbox.len() - rest.len());
        count
    }
}

async fn connect(endpoint: &Endpoint, source: Option<IpAddr>) -> io::Result<Box<dyn Stream>> {
    let socket =
        if endpoint.address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(source) = source {
        socket.bind(SocketAddr::new(source, 0))?;
    }
    let stream: TcpStream = socket.connect(endpoint.address).await?;
    stream.set_nodelay(true)?;
    Ok(match &endpoint.tls {
        Some(tls) => Box::new(tls.connect(stream).await?),
        None => Box::new(stream),
    })
}
