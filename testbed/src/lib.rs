//! What the end-to-end suites and the benchmark share: a sandbox, a real control plane, other servers,
//! and the container image.

pub mod authority;
pub mod browser;
pub mod cluster;
mod command;
pub mod compare;
pub mod dig;
pub mod http;
pub mod image;
pub mod lookups;
pub mod network;
pub mod openssl;
pub mod process;
pub mod sandbox;
pub mod server;
pub mod tools;
pub mod unbound;
pub mod upstream;
pub mod volume;
pub mod wait;
pub mod workspace;
