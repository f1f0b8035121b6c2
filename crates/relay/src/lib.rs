//! Carries a query from a node's server to a central replica, with its client's address.
//!
//! A node keeps at most one TCP connection, to the DNS port of the replicas' Service. It opens
//! with a [`greeting`], which a replica accepts only from its own node servers. [`Request`]s and
//! [`Response`]s follow, in any order. It is TCP so that the source address, which is all that a
//! replica trusts, cannot be forged.

mod central;
mod connection;
mod dial;
mod link;
mod message;
mod state;

pub use central::{Central, Relayed};
pub use connection::Connection;
pub use dial::{Directory, Locate};
pub use message::{Address, Request, Response, Status, greeting, read_greeting};
pub use state::Reason;
