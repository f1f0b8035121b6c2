//! Accepts TCP connections up to a limit. At the limit, the client with the most connections loses its
//! idlest one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portolan_engine::Limit;
use portolan_upstream::ClientCounts;
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::lock;

/// The kernel caps it at `net.core.somaxconn`.
const BACKLOG: i32 = 4096;

/// What the kernel may hold for one connection in each direction, before it doubles the figure.
/// Left to itself, it would let every slow reader pin megabytes.
const SOCKET_BUFFER: usize = 64 * 1024;

/// The pause after a failed `accept`, in which an evicted connection can release its descriptor.
const ACCEPT_PAUSE: Duration = Duration::from_millis(5);

/// A connection of any kind, so that the code which uses it is compiled once.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

/// Binds with `SO_REUSEPORT`. `[::]` takes IPv4 too.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    bind(address, true)
}

/// Fails if any other socket has the port, so that every client reaches this process.
pub fn listen_alone(address: SocketAddr) -> io::Result<TcpListener> {
    bind(address, false)
}

/// Whether some socket listens there. The test binds without listening, so it takes no connection.
pub fn is_taken(address: SocketAddr) -> bool {
    let attempt =
        Socket::new(Domain::for_address(address), Type::STREAM, None).and_then(|socket| {
            socket.set_reuse_address(true)?;
            socket.bind(&address.into())
        });
    attempt.is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
}

fn bind(address: SocketAddr, shared: bool) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(shared)?;
    // Accepted sockets inherit these.
    socket.set_tcp_nodelay(true)?;
    socket.set_send_buffer_size(SOCKET_BUFFER)?;
    socket.set_recv_buffer_size(SOCKET_BUFFER)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

#[derive(Clone)]
pub struct Connections(Arc<Table>);

struct Table {
    limit: usize,
    /// The limit that an eviction is counted under, if it affects a DNS client.
    counts_as: Option<Limit>,
    began: Instant,
    next_id: AtomicU64,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    by_id: HashMap<u64, Arc<Activity>>,
    clients: ClientCounts,
}

struct Activity {
    client: IpAddr,
    /// When the connection was last active, in microseconds since the table was made.
    last: AtomicU64,
    evicted: Notify,
}

/// A connection's place in the table.
pub struct Slot {
    id: u64,
    activity: Arc<Activity>,
    table: Arc<Table>,
}

pub struct Peer {
    address: IpAddr,
    table: Arc<Table>,
}

impl Peer {
    /// How many connections it has open.
    pub fn connections(&self) -> usize {
        lock(&self.table.open).clients.of(self.address)
    }
}

impl Connections {
    pub fn new(limit: usize, counts_as: Option<Limit>) -> Self {
        Self(Arc::new(Table {
            limit,
            counts_as,
            began: Instant::now(),
            next_id: 0.into(),
            open: Mutex::default(),
        }))
    }

    pub async fn accept(&self, listener: &TcpListener) -> (TcpStream, SocketAddr, Slot) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => return (stream, peer, self.slot(peer.ip().to_canonical())),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) {
                        lock(&self.0.open).evict(self.0.counts_as);
                    }
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    fn slot(&self, client: IpAddr) -> Slot {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let activity = Arc::new(Activity { client, last: 0.into(), evicted: Notify::new() });
        let slot = Slot { id, activity, table: self.0.clone() };
        slot.touch(Instant::now());
        let mut open = lock(&self.0.open);
        open.clients.add(client);
        if open.by_id.len() >= self.0.limit {
            open.evict(self.0.counts_as);
        }
        open.by_id.insert(id, slot.activity.clone());
        drop(open);
        slot
    }
}

impl Open {
    fn evict(&mut self, counts_as: Option<Limit>) {
        let rank = |(id, activity): &(&u64, &Arc<Activity>)| {
            let idleness = Reverse((activity.last.load(Ordering::Relaxed), **id));
            (self.clients.of(activity.client), idleness)
        };
        let loser = self.by_id.iter().max_by_key(rank).map(|(&id, _)| id);
        if let Some(activity) = loser.and_then(|id| self.remove(id)) {
            activity.evicted.notify_one();
            counts_as.inspect(|limit| limit.hold_back(activity.client, Instant::now()));
        }
    }

    fn remove(&mut self, id: u64) -> Option<Arc<Activity>> {
        self.by_id.remove(&id).inspect(|activity| self.clients.remove(activity.client))
    }
}

impl Slot {
    pub fn touch(&self, now: Instant) {
        let micros = now.duration_since(self.table.began).as_micros();
        self.activity.last.store(micros as u64, Ordering::Relaxed);
    }

    pub fn peer(&self) -> Peer {
        Peer { address: self.activity.client, table: self.table.clone() }
    }

    /// Completes when the connection must close.
    pub async fn evicted(&self) {
        self.activity.evicted.notified().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.table.open).remove(self.id);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_crowd_from_one_client_evicts_only_its_own_connections() {
        let connections = Connections::new(10, None);
        let is_evicted = |slot: &Slot| slot.evicted().now_or_never().is_some();
        let quiet = [(); 2].map(|()| connections.slot([10, 0, 0, 1].into()));
        let crowd: Vec<_> = (0..20).map(|_| connections.slot([10, 0, 0, 2].into())).collect();
        let newcomer = connections.slot([10, 0, 0, 3].into());
        assert!(!quiet.iter().chain([&newcomer]).any(is_evicted));
        assert_eq!(crowd.iter().map(is_evicted).position(|evicted| !evicted), Some(13));
    }
}
