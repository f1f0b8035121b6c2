//! The binary, through real sockets on loopback.

mod support;

mod aliases;
mod lifecycle;
mod limits;
mod metrics;
mod top;
mod transport;
