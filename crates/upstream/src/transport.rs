//! The sockets to upstreams, which all directives share, and one exchange over them.

mod connection;
mod connection_pool;
mod pool_settings;
mod tls;
mod udp;
mod waiting;

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use portolan_corefile::config::{self, Forward};
use portolan_wire::Answer;
use rustls::ClientConfig;

use self::connection_pool::ConnectionPool;
use self::pool_settings::PoolSettings;
pub(crate) use self::tls::TlsClient;
use self::udp::PortPool;
use crate::key::Key;
use crate::{Error, Fault, Reuse, lock};

#[derive(Clone, PartialEq)]
pub(crate) struct Endpoint {
    pub address: SocketAddr,
    pub tls: Option<TlsClient>,
}

/// How a question is put.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub tcp: bool,
    /// `None` is no EDNS.
    pub edns_size: Option<u16>,
    pub recursion_desired: bool,
    /// Whether the request's client subnet is sent. Its other options are, whenever EDNS is.
    pub subnet: bool,
    /// Whether it is one of a busy client's many queries.
    pub is_bulk: bool,
    /// Whether its lookup has asked this upstream before.
    pub is_retry: bool,
}

pub(crate) enum Heard {
    /// It may be truncated. Boxed, since it passes through many futures that would each hold it.
    Answer(Box<Answer>),
    /// The records do not parse. Some servers cut a reply off without saying so.
    Malformed,
    /// An error that EDNS may have caused: FORMERR, or any other with no OPT record (RFC 6891, 7).
    EdnsRefused,
}

pub(crate) type Outcome = Result<Heard, Fault>;

/// Carries a query to one upstream, and its reply back.
pub(crate) trait Exchange: Send + Sync + 'static {
    /// Waits for as long as the caller does.
    fn exchange(&self, key: &Key, style: Style) -> impl Future<Output = Outcome> + Send;
}

/// Lets every directive that names an upstream use the same sockets to it.
#[derive(Default)]
pub struct Sockets {
    ports: Registry<(SocketAddr, Option<IpAddr>), PortPool>,
    connections: Registry<PoolSettings, ConnectionPool>,
    tls: Registry<tls::Files, ClientConfig>,
}

impl Sockets {
    pub(crate) fn link(&self, endpoint: &Endpoint, config: &Forward) -> Link {
        let (address, source) = (endpoint.address, config.source_address);
        let ports = self
            .ports
            .find(&(address, source))
            .unwrap_or_else(|| self.ports.add((address, source), PortPool::new(address, source)));
        let connections = [false, true].map(|is_bulk| {
            let settings = PoolSettings::new(endpoint, config, is_bulk);
            let known = self.connections.find(&settings);
            known.unwrap_or_else(|| {
                self.connections.add(settings.clone(), ConnectionPool::new(settings))
            })
        });
        let stream = endpoint
            .tls
            .as_ref()
            .map_or("tcp", |tls| if tls.https.is_some() { "https" } else { "tcp-tls" });
        Link { ports, connections, stream, reuse: Default::default() }
    }

    /// Reads the files each time, so that a directive that is built anew gets their current text.
    pub fn tls_config(&self, tls: &config::Tls) -> Result<Arc<ClientConfig>, Error> {
        let files = tls::Files::read(tls)?;
        if let Some(known) = self.tls.find(&files) {
            return Ok(known);
        }
        let config = files.client_config()?;
        Ok(self.tls.add(files, config))
    }
}

/// Finds a value for as long as someone else holds it.
struct Registry<K, V>(Mutex<Vec<(K, Weak<V>)>>);

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V> Registry<K, V> {
    fn find(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.0)
            .iter()
            .filter(|(known, _)| known == key)
            .find_map(|(_, value)| value.upgrade())
    }

    fn add(&self, key: K, value: V) -> Arc<V> {
        let (value, mut entries) = (Arc::new(value), lock(&self.0));
        entries.retain(|(_, value)| value.strong_count() > 0);
        entries.push((key, Arc::downgrade(&value)));
        value
    }
}

/// One directive's use of the sockets to one upstream.
pub(crate) struct Link {
    ports: Arc<PortPool>,
    /// For quiet clients, and for bulk queries, so that a flood fills only its own.
    connections: [Arc<ConnectionPool>; 2],
    /// The `proto` label of its connections.
    stream: &'static str,
    /// For UDP, and for TCP or TLS.
    reuse: [ReuseCounter; 2],
}

/// Counts the queries that found a socket open, and those that opened one.
#[derive(Default)]
struct ReuseCounter {
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Link {
    /// A query that must make way among the quiet clients' goes on as a bulk one. A retry is likely
    /// to stall again, so it takes no other's place.
    async fn exchange_on_connection(&self, key: &Key, style: Style) -> Outcome {
        let is_bulk = style.is_bulk || style.is_retry && self.connections[0].is_crowded();
        for pool in &self.connections[usize::from(is_bulk)..] {
            if let Some(outcome) = pool.exchange(key, style, &self.reuse[1]).await {
                return outcome;
            }
        }
        Err(Fault::Closed)
    }

    pub fn reuse(&self) -> Vec<Reuse> {
        let names = ["udp", self.stream];
        let all = names.into_iter().zip(&self.reuse).map(|(proto, counter)| Reuse {
            proto,
            hits: counter.hits.load(Relaxed),
            misses: counter.misses.load(Relaxed),
        });
        all.filter(|reuse| reuse.hits + reuse.misses > 0).collect()
    }
}

impl Exchange for Link {
    async fn exchange(&self, key: &Key, style: Style) -> Outcome {
        if style.tcp {
            // Boxed, so that the many UDP lookups do not each reserve room for it.
            Box::pin(self.exchange_on_connection(key, style)).await
        } else {
            self.ports.exchange(key, style, &self.reuse[0]).await
        }
    }
}
