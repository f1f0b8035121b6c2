//! Reads, serves and transfers the zones of `file`, `auto` and `secondary`.
//!
//! Records from a file or from a primary go through a [`Builder`] into an immutable [`Zone`], which
//! answers questions and allocates nothing to do so. A [`LiveZone`] holds the latest good one.
//! [`BlockZones`] keeps a server block's zones up to date, and notifies their secondaries.

mod builder;
mod dnssec;
mod file;
mod folder;
mod live;
mod lookup;
mod soa;
mod transfer;
mod tsig;
mod upkeep;
mod watched;
mod zone;

pub use builder::Builder;
pub use file::{Fault, Loaded, parse, read};
pub use folder::{Folder, zone_files};
pub use live::{LiveZone, ZoneSet};
pub use lookup::Verdict;
pub use soa::{Soa, is_newer};
pub use transfer::{Incoming, Outgoing, RecordSource, Secondary};
pub use tsig::{Session, Signature};
pub use upkeep::{BlockZones, GeneratedZone, OpenZones};
pub use watched::WatchedFile;
pub use zone::Zone;

/// No writer here leaves its value half changed, so a poisoned lock is still good.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
