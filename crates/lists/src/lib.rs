//! Lists of names, as people publish them: hosts files, plain names, Adblock's rules and RPZ.
//!
//! [`parse`] turns a text into a [`NameSet`]. A [`List`] holds the last good one, and [`Lists`]
//! keeps each list up to date with its file or address.

mod builder;
mod download;
mod follower;
mod list;
mod lists;
mod rule;
mod saved;
mod set;
mod source;
#[cfg(test)]
mod tests;
mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use download::Resolver;
pub use follower::{Followed, ListSettings};
pub use list::{List, ListStatus};
pub use lists::Lists;
pub use set::NameSet;
pub use source::{Source, Spec};
pub use text::{Parsed, parse};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
