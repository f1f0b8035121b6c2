//! The cluster on disk, for a start without the API server. See docs/development/formats.md.

mod address;
mod claimant;
mod directory;
mod file;
mod listener;
mod lists;
mod policy;
mod record;
mod writer;

use std::time::SystemTime;

pub use crate::identity::Identity;
pub(crate) use directory::Directory;
pub use file::{Unreadable, read, write};
pub(crate) use writer::SnapshotWriter;

/// What a snapshot holds, and how old it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub identity: Identity,
    /// The settings that decided which objects it holds.
    pub scope: String,
    /// When its content was last known to be current, to the second.
    pub current_at: SystemTime,
}
