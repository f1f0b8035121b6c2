//! Reads Corefiles into Portolan's configuration.

pub mod config;
