//! Reads and writes DNS messages for Portolan.
//!
//! A [`Query`] borrows the bytes that it came in. Whoever answers it adds records to an
//! [`Answer`], which holds them uncompressed so that they are easy to edit and to keep.
//! [`Query::write_reply`] then compresses them and fits them to the client's size.
//! Once its buffers have grown, none of this allocates.

mod answer;
mod codes;
mod compress;
mod extended_error;
mod name;
mod options;
mod query;
mod reader;
mod record;
mod reply;
mod stream;
pub mod text;
mod transfer;
mod tsig;
mod writer;

pub use answer::{Answer, Mark, Shuffle};
pub use codes::{Class, Rcode, Type, UnknownMnemonic};
pub use extended_error::ExtendedError;
pub use name::{Labels, Name, NameBuf, NameError};
pub use options::{Options, Subnet};
pub use query::{Edns, Query, Question, Rejection};
pub use reader::Malformed;
pub use record::{Record, Section};
pub use reply::Reply;
pub use stream::{frame, split_message};
pub use transfer::{ixfr_serial, reply_rcode};
pub use tsig::Tsig;
pub use writer::Written;

/// The port that clients ask.
pub const DNS_PORT: u16 = 53;

/// A message holds at most this many bytes, over any transport.
pub const MAX_MESSAGE: usize = 65_535;

/// Every client can take this many bytes over UDP (RFC 1035, 4.2.1).
pub const MIN_UDP_SIZE: u16 = 512;

/// Our OPT records offer this UDP size. It fits the smallest IPv6 packet, so nothing is fragmented.
pub const ADVERTISED_SIZE: u16 = 1232;

const HEADER_LEN: usize = 12;

/// `extend_from_slice`, without a call to `memcpy` for nothing or for an IPv4 address.
#[inline]
fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    match bytes {
        [] => {}
        &[a, b, c, d] => out.extend_from_slice(&[a, b, c, d]),
        _ => out.extend_from_slice(bytes),
    }
}

/// Bits of the header's second word.
mod flag {
    pub const RESPONSE: u16 = 0x8000;
    pub const AUTHORITATIVE: u16 = 0x0400;
    pub const TRUNCATED: u16 = 0x0200;
    pub const RECURSION_DESIRED: u16 = 0x0100;
    pub const RECURSION_AVAILABLE: u16 = 0x0080;
    pub const AUTHENTIC_DATA: u16 = 0x0020;
    pub const CHECKING_DISABLED: u16 = 0x0010;
    pub const OPCODE: u16 = 0x7800;
    pub const RCODE: u16 = 0x000f;
    /// In the TTL field of the OPT record.
    pub const DNSSEC_OK: u32 = 0x8000;
}
