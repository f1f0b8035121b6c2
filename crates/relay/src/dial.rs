//! Finds a replica that accepts this node.
//!
//! Only Services' addresses are dialled. A replica's own address may pass to a tenant's pod, which
//! could then answer in its place.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use portolan_upstream::lock;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{interval, timeout};

use crate::connection::Connection;
use crate::message::{Response, Status, greeting};
use crate::state::State;

/// Each connection to a Service may reach another replica, so a frozen one costs only this long.
const STAGGER: Duration = Duration::from_millis(100);
const ATTEMPTS: usize = 8;

/// A query that has waited this long can still be answered before musl asks again.
const TIMEOUT: Duration = Duration::from_millis(1500);

/// Gives the Service's address, if this node's own view of the cluster has it.
pub type Locate = Box<dyn Fn() -> Option<IpAddr> + Send + Sync>;

/// Where a node looks for the central replicas.
pub struct Directory {
    /// The name of their Service, or nothing if only `fixed` is given.
    pub service: String,
    /// The port of that Service.
    pub port: u16,
    /// Its address when this container started.
    pub first_address: Option<IpAddr>,
    /// Addresses that were given directly, and not as a Service.
    pub fixed: Vec<SocketAddr>,
    /// Servers that may know where a Service that has moved is now.
    pub informants: Vec<SocketAddr>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("their Service has no known address; check that it exists")]
    NoAddress,
    #[error("nothing answers at {0}; check that policies allow TCP from the node servers")]
    Silent(SocketAddr),
    #[error("{0}: {1}; check that a replica is ready")]
    Network(SocketAddr, io::Error),
    #[error(
        "{0} does not know this pod as a node server; check its --node-servers, and that it sees \
         the pod's own address"
    )]
    Refused(SocketAddr),
}

impl Failure {
    /// How long this failure may last before it is taken to be this node's fault, and not the
    /// replicas'.
    pub fn patience(&self) -> Option<Duration> {
        match self {
            Self::Refused(_) => Some(Duration::from_secs(2)),
            // By then Kubernetes has taken dead replicas out of the Service, which then refuses.
            Self::NoAddress | Self::Silent(_) => Some(Duration::from_secs(60)),
            Self::Network(..) => None,
        }
    }
}

pub(crate) struct Dialler<'a> {
    pub directory: Directory,
    pub locate: Locate,
    pub state: &'a State,
}

impl Dialler<'_> {
    pub async fn dial(&self) -> Result<Connection, Failure> {
        if let Some(ip) = (self.locate)() {
            self.move_to(ip);
        }
        let service = *lock(&self.state.service);
        let addresses: Vec<_> = service.iter().chain(&self.directory.fixed).copied().collect();
        // While no query waits, many nodes must not crowd the replicas.
        let attempts = if self.state.is_down.load(Relaxed) { 2 } else { ATTEMPTS };
        self.race(&addresses, attempts).await
    }

    /// Asks where the Service is now. An informant that is a replica gives a connection too.
    pub async fn ask_informants(&self) -> Option<Connection> {
        for &informant in &self.directory.informants {
            if let Ok(connection) = self.race(&[informant], 1).await {
                return Some(connection);
            }
        }
        None
    }

    pub fn learn(&self, status: &Status) {
        if let Some(address) = status.service.as_ref().and_then(|address| address.get()) {
            self.move_to(address.ip());
        }
    }

    fn move_to(&self, ip: IpAddr) {
        *lock(&self.state.service) = Some((ip, self.directory.port).into());
    }

    /// Tries the addresses in turn, without waiting for an earlier attempt to end.
    async fn race(&self, addresses: &[SocketAddr], attempts: usize) -> Result<Connection, Failure> {
        let first = *addresses.first().ok_or(Failure::NoAddress)?;
        let skipped = rand::random_range(0..addresses.len());
        let mut next = addresses.iter().copied().cycle().skip(skipped).take(attempts).peekable();
        let mut failure = Failure::Silent(first);
        let race = async {
            let (mut attempts, mut ticks) = (FuturesUnordered::new(), interval(STAGGER));
            loop {
                tokio::select! {
                    _ = ticks.tick(), if next.peek().is_some() => {
                        attempts.extend(next.next().map(|address| self.greet(address)));
                    }
                    Some(outcome) = attempts.next() => match outcome {
                        Ok(connection) => return Some(connection),
                        // The next attempt may reach a replica that is alive, or has heard of this pod.
                        Err(cause) => {
                            failure = cause;
                            ticks.reset_immediately();
                        }
                    },
                    else => return None,
                }
            }
        };
        let connection = timeout(TIMEOUT, race).await.ok().flatten();
        connection.ok_or(failure)
    }

    async fn greet(&self, address: SocketAddr) -> Result<Connection, Failure> {
        let exchange = async {
            let mut stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            stream.write_all(&greeting(&self.directory.service)).await?;
            let mut connection = Connection::new(stream, &[]);
            loop {
                match connection.receive::<Response>()? {
                    Some(response) => return Ok((connection, response.status.unwrap_or_default())),
                    None => connection.exchange(true).await?,
                }
            }
        };
        let (connection, status) =
            exchange.await.map_err(|error| Failure::Network(address, error))?;
        self.learn(&status);
        status.is_accepted.then_some(connection).ok_or(Failure::Refused(address))
    }
}
