//! The types that cross a server's private port. The server and the commands share nothing else.
//!
//! A cluster runs two versions during an upgrade, so a field that is added needs a default.

pub mod flush;
pub mod loopback;
pub mod selection;
pub mod tail;
pub mod top;
pub mod uses;

/// The media type of every body, in both directions.
pub const JSON: &str = "application/json";
