//! Who asks, and over which transport.

use std::net::{IpAddr, SocketAddr};
use std::ops::Index;

use portolan_wire::Query;
use portolan_zone::Signature;

/// How a query reached the server.
///
/// It has no `==` on purpose. Code that depends on the transport must `match` on it, so that the
/// compiler lists every place where a new one needs a decision.
#[derive(Clone, Copy, Debug)]
pub enum Transport {
    /// One datagram for each message.
    Udp,
    /// A connection, with a length ahead of each message.
    Tcp,
}

impl Transport {
    /// The name in logs, and in the `proto` label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Udp => "udp",
            Self::Tcp => "tcp",
        }
    }

    /// Whether a reply of any size can be sent.
    #[inline]
    pub fn is_stream(self) -> bool {
        match self {
            Self::Udp => false,
            Self::Tcp => true,
        }
    }
}

/// Holds one value for each [`Transport`].
#[derive(Default)]
pub struct PerTransport<T> {
    udp: T,
    tcp: T,
}

impl<T> PerTransport<T> {
    /// Gives each transport with its value.
    pub fn iter(&self) -> impl Iterator<Item = (Transport, &T)> {
        let Self { udp, tcp } = self;
        [(Transport::Udp, udp), (Transport::Tcp, tcp)].into_iter()
    }
}

impl<T> Index<Transport> for PerTransport<T> {
    type Output = T;

    #[inline]
    fn index(&self, transport: Transport) -> &T {
        match transport {
            Transport::Udp => &self.udp,
            Transport::Tcp => &self.tcp,
        }
    }
}

/// Who asked, and how. IPv4 addresses are never in their mapped IPv6 form.
#[derive(Clone, Copy, Debug)]
pub struct Client {
    /// The address and port that the query came from.
    pub address: SocketAddr,
    /// Our address that was asked.
    pub local: IpAddr,
    pub transport: Transport,
}

impl Client {
    /// Takes the addresses as a socket reports them.
    #[inline]
    pub fn new(address: SocketAddr, local: IpAddr, transport: Transport) -> Self {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        Self { address, local: local.to_canonical(), transport }
    }
}

/// A query, with all that is known of how it came.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub query: Query<'a>,
    pub client: &'a Client,
    /// Present if it is signed and the listener has keys, even if the signature is bad.
    pub signature: Option<&'a Signature>,
    /// The message's length in bytes.
    pub size: usize,
    /// Whether an earlier run has charged it to `ratelimit`.
    pub is_admitted: bool,
    /// When it came, if that was before the current batch.
    pub waiting_since: Option<std::time::Instant>,
}
