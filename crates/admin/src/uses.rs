//! The record of which workload uses which name: what `portolan uses` asks, and what it gets.
//!
//! A server, a log and the example all give [`Use`]s. [`Question::select`] filters one,
//! [`UsesReport::merge`] adds up the servers, and [`UsesReport::finish`] makes the sum ready to show.
//!
//! Times are seconds since 1970. Names are zone-file text, in lower case, with no final dot.
//! A cluster runs two versions during an upgrade, so every field has a default.

mod counts;
mod line;
mod pair;
mod question;
mod report;
mod workload;

pub use counts::{Counts, Lookups, Outcomes, Period, Wait};
pub use line::LogLine;
pub use pair::{Decision, Given, Pod, Use, Verdict};
pub use question::{Question, Target};
pub use report::{Departure, KnownService, Loss, Role, Server, UsesReport};
pub use workload::{Service, Workload};

/// Where a [`Question`] is posted. The reply is a [`UsesReport`].
pub const PATH: &str = "/uses";

/// How many seconds a server remembers.
pub const RETENTION: u64 = 7 * 24 * 3600;

/// A server's reply stays within about this many bytes. See [`Server::omitted`].
pub const MAX_REPLY: usize = 64 << 20;

/// Stands for the names that a workload has lost from a full record. No real name has a space.
pub const OTHER_NAMES: &str = pair::OTHER_NAMES;

#[cfg(test)]
mod tests;
