//! The DNS server for Kubernetes. The library exists for the binary and its tests, and promises
//! no stable interface.

mod addresses;
pub mod cli;
pub mod metrics;
pub mod output;
pub mod pipeline;
pub mod server;
pub mod top;
