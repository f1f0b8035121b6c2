//! What crosses the connection. Two versions meet in a rollout, so a field's tag is never reused.

use std::net::{IpAddr, SocketAddr};

use portolan_wire::frame;
use prost::Message;

/// Read as a DNS header, the greeting has the QR bit set, so any other server ignores it.
const GREETING: &[u8] = b"\0\0\x80portolan-relay-1 ";

/// The first bytes of a connection, framed as a DNS message. `service` is the name of the
/// replicas' Service, if the node knows it.
pub fn greeting(service: &str) -> Vec<u8> {
    let mut out = Vec::new();
    frame(&mut out, |out| out.extend(GREETING.iter().chain(service.as_bytes())));
    out
}

/// The Service that `message` names, if it is a greeting.
pub fn read_greeting(message: &[u8]) -> Option<&str> {
    str::from_utf8(message.strip_prefix(GREETING)?).ok()
}

#[derive(Clone, PartialEq, Message)]
pub struct Address {
    #[prost(bytes, tag = 1)]
    octets: Vec<u8>,
    #[prost(uint32, tag = 2)]
    port: u32,
}

impl Address {
    /// `None` unless it is a valid address.
    pub fn get(&self) -> Option<SocketAddr> {
        let v4 = <[u8; 4]>::try_from(&self.octets[..]).map(IpAddr::from);
        let ip = v4.or_else(|_| <[u8; 16]>::try_from(&self.octets[..]).map(IpAddr::from));
        Some((ip.ok()?, self.port.try_into().ok()?).into())
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        let octets = match address.ip() {
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        };
        Self { octets, port: address.port().into() }
    }
}

/// A client's query, from a node. One with no client is a ping, and gets a [`Status`].
#[derive(Clone, Message)]
pub struct Request {
    /// The response repeats this.
    #[prost(uint64, tag = 1)]
    pub id: u64,
    /// The DNS message, as the client sent it.
    #[prost(bytes, tag = 2)]
    pub query: Vec<u8>,
    #[prost(message, tag = 3)]
    pub client: Option<Address>,
    /// Whether it came over TCP, so that its reply may have any size.
    #[prost(bool, tag = 4)]
    pub is_stream: bool,
    /// How many seconds ago the node lost the API server, if that is why it asks.
    #[prost(uint64, optional, tag = 5)]
    pub cut_off_seconds: Option<u64>,
}

/// What a replica sends: a status, or else the end of one request.
#[derive(Clone, Message)]
pub struct Response {
    /// The request's id.
    #[prost(uint64, tag = 1)]
    pub id: u64,
    /// The DNS message for the client. It is empty if the client is to get none.
    #[prost(bytes, tag = 2)]
    pub reply: Vec<u8>,
    /// Whether any client would get this reply, so that the node may cache it.
    #[prost(bool, tag = 3)]
    pub is_shareable: bool,
    /// Whether the replica declined to answer, since its view of the cluster is no newer than the
    /// node's.
    #[prost(bool, tag = 4)]
    pub is_declined: bool,
    /// Present in the response to a greeting or a ping, and whenever it changes.
    #[prost(message, tag = 5)]
    pub status: Option<Status>,
}

/// What a server says of itself.
#[derive(Clone, PartialEq, Message)]
pub struct Status {
    /// Whether it is a replica that takes this node's requests.
    #[prost(bool, tag = 1)]
    pub is_accepted: bool,
    /// The present address of the Service that the greeting named, if the server knows it.
    #[prost(message, tag = 2)]
    pub service: Option<Address>,
}

impl From<Status> for Response {
    fn from(status: Status) -> Self {
        Self { status: Some(status), ..Self::default() }
    }
}
