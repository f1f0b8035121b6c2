//! A generated cluster, the questions that its pods ask, and clients that check every reply.
//!
//! This is a crate of its own so that it is optimised even when `xtask` is not.

pub mod check;
pub mod cluster;
pub mod feed;
pub mod flood;
pub mod questions;
pub mod responder;
pub mod tcp;
pub mod udp;
pub mod zone;

mod flight;
mod objects;
mod sender;

pub use flight::{PATIENCE, Tally};
pub use sender::clients;
