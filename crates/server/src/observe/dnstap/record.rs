//! One dnstap message in protobuf, as a data frame of Frame Streams. The tags are dnstap.proto's.

use std::net::{IpAddr, SocketAddr};
use std::time::{SystemTime, UNIX_EPOCH};

use portolan_engine::Transport;
use prost::encoding::{WireType, encode_key, encode_varint, fixed32, uint64};

/// `Message.Type`.
#[derive(Clone, Copy)]
pub enum Kind {
    ClientQuery = 5,
    ClientResponse = 6,
    ForwarderQuery = 7,
    ForwarderResponse = 8,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub identity: &'a str,
    pub version: &'a str,
    pub extra: &'a str,
    pub kind: Kind,
    pub transport: Option<Transport>,
    pub client: SocketAddr,
    /// Present in a forwarder's messages.
    pub upstream: Option<SocketAddr>,
    pub asked_at: SystemTime,
    pub answered_at: SystemTime,
    /// The query or the reply, as the kind says. It may be empty.
    pub message: &'a [u8],
}

impl Record<'_> {
    /// Derived code would need each field in an allocation of its own.
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        bytes(1, self.identity.as_bytes(), out);
        bytes(2, self.version.as_bytes(), out);
        bytes(3, self.extra.as_bytes(), out);

        // The message's length is known only once it is written, so it is appended and then moved ahead
        // of the message.
        encode_key(14, WireType::LengthDelimited, out);
        let body = out.len();
        self.write_message(out);
        let len = out.len() - body;
        encode_varint(len as u64, out);
        out[body..].rotate_left(len);

        // `Dnstap.Type` has the one value MESSAGE.
        uint64::encode(15, &1, out);
        let len = (out.len() - start - 4) as u32;
        out[start..][..4].copy_from_slice(&len.to_be_bytes());
    }

    fn write_message(&self, out: &mut Vec<u8>) {
        uint64::encode(1, &(self.kind as u64), out);
        let is_ipv4 = self.upstream.unwrap_or(self.client).is_ipv4();
        uint64::encode(2, if is_ipv4 { &1 } else { &2 }, out);
        match self.transport {
            Some(Transport::Udp) => uint64::encode(3, &1, out),
            Some(Transport::Tcp) => uint64::encode(3, &2, out),
            None => {}
        }
        // One family describes both addresses.
        if self.client.is_ipv4() == is_ipv4 {
            socket(4, self.client, out);
        }
        if let Some(upstream) = self.upstream {
            socket(5, upstream, out);
        }
        time(8, self.asked_at, out);
        if matches!(self.kind, Kind::ClientQuery | Kind::ForwarderQuery) {
            bytes(10, self.message, out);
        } else {
            time(12, self.answered_at, out);
            bytes(14, self.message, out);
        }
    }
}

/// An empty field is left out.
fn bytes(tag: u32, value: &[u8], out: &mut Vec<u8>) {
    if !value.is_empty() {
        encode_key(tag, WireType::LengthDelimited, out);
        encode_varint(value.len() as u64, out);
        out.extend_from_slice(value);
    }
}

/// The address has `tag`, and the port `tag + 2`.
fn socket(tag: u32, socket: SocketAddr, out: &mut Vec<u8>) {
    match socket.ip() {
        IpAddr::V4(v4) => bytes(tag, &v4.octets(), out),
        IpAddr::V6(v6) => bytes(tag, &v6.octets(), out),
    }
    uint64::encode(tag + 2, &socket.port().into(), out);
}

/// The seconds have `tag`, and the nanoseconds `tag + 1`.
fn time(tag: u32, time: SystemTime, out: &mut Vec<u8>) {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    uint64::encode(tag, &since.as_secs(), out);
    fixed32::encode(tag + 1, &since.subsec_nanos(), out);
}
