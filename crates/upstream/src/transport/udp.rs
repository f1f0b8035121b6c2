//! A rotating pool of source ports for one upstream.

use std::cell::RefCell;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use portolan_wire::MAX_MESSAGE;
use socket2::{Domain, SockRef, Socket, Type};
use tokio::io::Interest;
use tokio::net::UdpSocket;

use super::waiting::Waiting;
use super::{Outcome, ReuseCounter, Style};
use crate::key::Key;
use crate::{Task, lock};

/// Each port is an entry in the node's conntrack table, so there is not one for every query.
const POOL: usize = 256;

/// The most ports in a pool, once the process has so many sockets. Small pools go on growing after
/// large ones stop, so that two busy upstreams cannot leave a third with none.
const POOL_LIMITS: [(usize, usize); 2] = [(CROWDED, 2), (512, 16)];

/// From this many sockets on, a new one closes as soon as no query waits on it.
const CROWDED: usize = 1024;

/// Seconds for which a port takes new queries. The spread keeps ports from changing all at once.
const LIFE: Range<f32> = 20.0..40.0;

static IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Takes a reply of any size, whatever we advertised, and is shared by every socket.
    static DATAGRAM: RefCell<Vec<u8>> = RefCell::new(vec![0; MAX_MESSAGE]);
}

type Pool = Mutex<Vec<Arc<Port>>>;

pub(super) struct PortPool {
    upstream: SocketAddr,
    source: Option<IpAddr>,
    life: Range<f32>,
    pool: Arc<Pool>,
}

/// Closes once it has left the pool and its last query is over.
struct Port {
    shared: Arc<Shared>,
    is_transient: bool,
    _reader: Task,
}

/// The socket is connected, so the kernel drops other senders' datagrams and reports ICMP errors.
struct Shared {
    socket: UdpSocket,
    waiting: Waiting,
}

impl PortPool {
    pub fn new(upstream: SocketAddr, source: Option<IpAddr>) -> Self {
        Self { upstream, source, life: LIFE, pool: Arc::default() }
    }

    pub async fn exchange(&self, key: &Key, style: Style, reuse: &ReuseCounter) -> Outcome {
        let lease = Lease { port: self.pick(reuse)?, pool: &self.pool };
        let port = &lease.port;
        let mut ticket = {
            let mut message = Vec::with_capacity(key.as_bytes().len() + 24);
            let ticket = port.shared.waiting.enter(key, style, &mut message)?;
            match SockRef::from(&port.shared.socket).send(&message) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(error.into()),
                // The error may belong to an earlier query on this port.
                Err(error) => port.shared.waiting.fail_all(&error.into()),
                Ok(_) => {}
            }
            ticket
        };
        ticket.outcome().await
    }

    fn pick(&self, reuse: &ReuseCounter) -> io::Result<Arc<Port>> {
        let mut pool = lock(&self.pool);
        let open = IN_PROCESS.load(Relaxed);
        let limit = POOL_LIMITS.iter().find(|(from, _)| open >= *from).map_or(POOL, |&(_, n)| n);
        if pool.len() < limit && rand::random_range(0..POOL) >= pool.len() {
            match self.open(open >= CROWDED) {
                Ok(port) => {
                    reuse.misses.fetch_add(1, Relaxed);
                    pool.push(Arc::clone(&port));
                    return Ok(port);
                }
                Err(error) if pool.is_empty() => return Err(error),
                // Out of descriptors, most likely. The ports that we have will do.
                Err(_) => {}
            }
        }
        reuse.hits.fetch_add(1, Relaxed);
        Ok(Arc::clone(&pool[rand::random_range(0..pool.len())]))
    }

    /// The kernel draws the port at random.
    fn open(&self, is_transient: bool) -> io::Result<Arc<Port>> {
        let socket =
            Socket::new(Domain::for_address(self.upstream), Type::DGRAM.nonblocking(), None)?;
        if let Some(source) = self.source {
            socket.bind(&SocketAddr::new(source, 0).into())?;
        }
        socket.connect(&self.upstream.into())?;
        let socket = UdpSocket::from_std(socket.into())?;
        IN_PROCESS.fetch_add(1, Relaxed);
        let shared = Arc::new(Shared { socket, waiting: Waiting::default() });
        let life = Duration::from_secs_f32(rand::random_range(self.life.clone()));
        let reader = tokio::spawn(Arc::clone(&shared).serve(life, Arc::downgrade(&self.pool)));
        Ok(Arc::new(Port { shared, is_transient, _reader: Task(reader) }))
    }
}

/// One query's use of a port.
struct Lease<'a> {
    port: Arc<Port>,
    pool: &'a Pool,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.port.is_transient && self.port.shared.waiting.len() == 0 {
            lock(self.pool).retain(|port| !Arc::ptr_eq(port, &self.port));
        }
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, life: Duration, pool: Weak<Pool>) {
        let retire = async {
            tokio::time::sleep(life).await;
            if let Some(pool) = pool.upgrade() {
                lock(&pool).retain(|port| !Arc::ptr_eq(&port.shared, &self));
            }
        };
        tokio::join!(self.read(), retire);
    }

    async fn read(&self) {
        let receive = || {
            DATAGRAM.with_borrow_mut(|datagram| {
                let len = io::Read::read(&mut &*SockRef::from(&self.socket), datagram)?;
                // With no reply left to wait for, another read would only find the socket empty.
                // Whatever it does hold is read when the next datagram comes.
                if self.waiting.deliver(&datagram[..len]) && self.waiting.is_answered() {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Ok(())
            })
        };
        loop {
            let received = self.socket.async_io(Interest::READABLE | Interest::ERROR, receive);
            if let Err(error) = received.await {
                self.waiting.fail_all(&error.into());
                // A runtime that is shutting down fails every call at once.
                tokio::task::yield_now().await;
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        IN_PROCESS.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use portolan_wire::{Answer, Name, Query};

    use super::*;
    use crate::Request;
    use crate::transport::Heard;

    #[tokio::test]
    async fn a_retired_port_still_takes_its_reply_and_then_closes() {
        let upstream = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let ports =
            PortPool { life: 0.0..0.001, ..PortPool::new(upstream.local_addr().unwrap(), None) };
        let key = Key::new(Request::new(Name::ROOT, portolan_wire::Type::A));
        let reply_late = async {
            let (mut query, mut reply) = ([0; 512], Vec::new());
            let (len, port) = upstream.recv_from(&mut query).await.unwrap();
            while !lock(&ports.pool).is_empty() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            Query::parse(&query[..len]).unwrap().write_reply(&Answer::default(), &mut reply);
            upstream.send_to(&reply, port).await.unwrap();
        };
        let test = async {
            let style = Style {
                tcp: false,
                edns_size: None,
                recursion_desired: true,
                subnet: false,
                is_bulk: false,
                is_retry: false,
            };
            let reuse = ReuseCounter::default();
            let (heard, ()) = tokio::join!(ports.exchange(&key, style, &reuse), reply_late);
            assert!(matches!(heard, Ok(Heard::Answer(_))));
            while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), test).await.unwrap();
    }
}
