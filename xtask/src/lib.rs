//! Portolan's end-to-end tests, benchmark and image builder, and the parts that they share.

pub mod bench;
pub mod chaos;
pub mod cluster;
pub mod compare;
pub mod corefiles;
pub mod dig;
pub mod e2e;
pub mod http;
pub mod image;
pub mod lookups;
pub mod process;
mod rig;
pub mod sandbox;
pub mod server;
pub mod tools;
pub mod upstream;
pub mod volume;
pub mod wait;
pub mod workspace;
