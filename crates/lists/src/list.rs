//! The last good version of a list.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use arc_swap::ArcSwapOption;
use portolan_wire::Name;

use crate::lock;
use crate::set::NameSet;
use crate::text::Parsed;

/// Its names may be replaced at any moment. The default has never loaded.
#[derive(Default)]
pub struct List {
    names: ArcSwapOption<NameSet>,
    status: Mutex<ListStatus>,
}

/// What a list holds, and how the last attempt to update it went.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListStatus {
    /// How many names it has, or `None` if it has never loaded.
    pub names: Option<usize>,
    /// The lines of this version that were not understood.
    pub skipped: usize,
    /// When this version was last known to be the source's.
    pub current_at: Option<SystemTime>,
    /// Why the last attempt failed, if it did.
    pub failure: Option<String>,
}

impl List {
    /// Tells whether the list covers the name, in any letter case, or `None` if it has never
    /// loaded. It takes no lock and allocates nothing.
    #[inline]
    pub fn contains(&self, name: Name<'_>) -> Option<bool> {
        self.names.load().as_ref().map(|names| names.contains(name))
    }

    pub fn status(&self) -> ListStatus {
        lock(&self.status).clone()
    }

    pub(crate) fn replace(&self, Parsed { names, skipped, .. }: Parsed, at: Option<SystemTime>) {
        let count = Some(names.len());
        self.names.store(Some(Arc::new(names)));
        self.update(|status| {
            *status = ListStatus { names: count, skipped, current_at: at, failure: None }
        });
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut ListStatus) -> T) -> T {
        change(&mut lock(&self.status))
    }
}
