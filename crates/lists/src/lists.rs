//! The lists of a process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::runtime::Handle;

use crate::follower::{Followed, ListSettings};
use crate::lock;
use crate::source::Spec;

/// A server waits this long for a list's first version. A publisher that is down must not keep
/// the cluster's DNS from starting.
const PATIENCE: Duration = Duration::from_secs(60);

/// Blocks and reloads that declare the same list share it.
#[derive(Default)]
pub struct Lists {
    settings: ListSettings,
    open: Mutex<BTreeMap<Spec, Weak<Followed>>>,
}

impl Lists {
    pub fn new(settings: ListSettings) -> Self {
        Self { settings, open: Mutex::default() }
    }

    /// Blocks while it reads a file or a saved copy. An address loads in the background.
    pub fn open(&self, spec: &Spec, runtime: &Handle) -> Arc<Followed> {
        let known = lock(&self.open).get(spec).and_then(Weak::upgrade);
        known.unwrap_or_else(|| {
            let list = Followed::start(spec.clone(), self.settings.clone(), runtime);
            let mut open = lock(&self.open);
            open.retain(|_, list| list.strong_count() > 0);
            open.insert(spec.clone(), Arc::downgrade(&list));
            list
        })
    }
}

impl Followed {
    pub fn is_loaded(&self) -> bool {
        self.list.status().names.is_some()
    }

    /// Tells whether it has never loaded, and is still worth waiting for.
    pub fn is_awaited(&self) -> bool {
        !self.is_loaded() && self.opened_at.elapsed() < PATIENCE
    }
}
