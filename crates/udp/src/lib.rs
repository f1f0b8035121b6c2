//! Batched datagrams with the right source address for Portolan.
//!
//! A socket bound to a wildcard address must answer from the address that was asked, or the client
//! discards the reply. An [`Inbox`] takes many datagrams in one system call and notes where each
//! was sent; an [`Outbox`] sends many, each from its own address. Linux only.

#![allow(unsafe_code, reason = "this crate is the safe face of recvmmsg and sendmmsg")]

mod address;
mod inbox;
mod outbox;
mod slice;
mod socket;

pub use address::ReturnPath;
pub use inbox::{Datagram, Inbox};
pub use outbox::{Outbox, SendFailures};
pub use slice::{prefer_default_slices, prefer_short_slices};
pub use socket::{BUFFER_BYTES, Socket};

/// One system call moves at most this many datagrams. A larger batch would save no noticeable
/// time, and would make its first datagram wait longer.
pub const BATCH: usize = 64;
