//! Brings the tables up to date with the store's changes, on whichever thread runs it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::index::Index;
use super::objects::{Changes, Objects};
use super::rules::GatewayRules;
use super::table::Table;

/// What a store shares with its rebuilds.
#[derive(Default)]
pub(crate) struct Builder {
    /// Whichever rebuild runs next takes all of these, so changes are never applied out of order.
    pending: Mutex<Changes>,
    built: Mutex<Built>,
}

#[derive(Default)]
struct Built {
    objects: Objects,
    indexes: Vec<Index>,
    is_reporting: bool,
}

/// The work of updating the tables of `k8s_gateway`.
pub struct Rebuild {
    pub(crate) builder: Arc<Builder>,
    pub(crate) awaited: u32,
    /// A later rebuild has a higher one.
    pub(crate) serial: u64,
}

/// The tables that a [`Rebuild`] made.
pub struct Tables {
    pub(crate) tables: Arc<[Table]>,
    /// The claims that are newly refused.
    pub(crate) refusals: Vec<String>,
    pub(crate) awaited: u32,
    pub(crate) serial: u64,
}

impl Builder {
    pub fn new(rules: &[GatewayRules]) -> Self {
        let built = Built {
            objects: Objects::new(rules.iter().any(|rules| rules.in_cluster)),
            indexes: rules.iter().cloned().map(Index::new).collect(),
            is_reporting: false,
        };
        Self { pending: Mutex::default(), built: built.into() }
    }

    /// Never waits for a rebuild to end.
    pub fn pending(&self) -> MutexGuard<'_, Changes> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rebuild {
    /// Updates the tables, once any rebuild that is under way has ended.
    pub fn run(self) -> Tables {
        let mut built = self.builder.built.lock().expect("no earlier rebuild has panicked");
        let Built { objects, indexes, is_reporting } = &mut *built;
        let changes = std::mem::take(&mut *self.builder.pending());
        let mut affected = objects.apply(changes);
        // While a list is missing, a claim may seem to fail that will not.
        if !*is_reporting && self.awaited == 0 {
            *is_reporting = true;
            affected.changed.extend(objects.all());
        }
        let mut refusals = Vec::new();
        for index in indexes.iter_mut() {
            index.update(objects, &affected, is_reporting.then_some(&mut refusals));
        }
        refusals.sort();
        refusals.dedup();
        let tables = indexes.iter().map(|index| index.table.clone()).collect();
        Tables { tables, refusals, awaited: self.awaited, serial: self.serial }
    }
}
