//! The record of which workload uses which name. It has no socket, thread or clock.
//!
//! A worker counts its queries in a [`Table`]. Every few seconds the [`Collector`] empties the
//! tables: it finds each client's workload, tells uses from steps of searches, and adds them to the
//! [`Ledger`], which stays within its budget. Times are seconds since 1970.

mod budget;
mod collector;
mod entry;
mod file;
mod flooders;
mod history;
mod ledger;
mod namespaces;
mod pair;
mod search;
mod shelf;
mod steps;
mod surroundings;
mod table;

pub use collector::Collector;
pub use entry::{Asked, Conclusion, Ruling};
pub use file::{FileError, Lineage, SavedRecord};
pub use ledger::{Ledger, LedgerCopy};
pub use namespaces::NamespaceCounts;
pub use search::SearchPaths;
pub use surroundings::Surroundings;
pub use table::Table;

#[cfg(test)]
mod tests;
