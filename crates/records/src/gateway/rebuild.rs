//! Builds the tables from a copy of the objects, so that any thread can do it.

use std::sync::Arc;

use foldhash::HashMap;

use super::claim::Claim;
use super::judge::judge;
use super::rules::GatewayRules;
use super::table::Table;
use crate::{Namespace, Object};

/// The most refused claims that are reported.
const MOST_REFUSALS: usize = 100;

/// This holds all that the tables of `k8s_gateway` are made from, as it was at one moment.
pub struct Rebuild {
    pub(crate) rules: Vec<GatewayRules>,
    /// In order of kind and key.
    pub(crate) objects: Vec<Arc<Object>>,
    pub(crate) namespaces: Box<dyn Iterator<Item = Namespace> + Send>,
    pub(crate) awaited: u32,
    /// A later rebuild has a higher one.
    pub(crate) serial: u64,
}

/// These are the tables that a [`Rebuild`] made.
pub struct Tables {
    pub(crate) tables: Arc<[Table]>,
    pub(crate) refusals: Vec<String>,
    pub(crate) awaited: u32,
    pub(crate) serial: u64,
}

impl Rebuild {
    /// Builds the tables. The time that this takes grows with the number of objects.
    pub fn run(self) -> Tables {
        let claimants = self.objects.iter().filter_map(|object| match &**object {
            Object::Claimant(claimant) => Some(&**claimant),
            _ => None,
        });
        let claimants = Vec::from_iter(claimants);
        let labels = HashMap::from_iter(self.namespaces.map(|one| (one.name, one.labels)));
        let mut refusals = Vec::new();
        let table = |rules| {
            let claims = judge(rules, &claimants, &|namespace, key| {
                Some(labels.get(namespace)?.iter().find(|label| label.0 == key)?.1.as_str())
            });
            let refused = claims.iter().filter(|claim| claim.is_refused()).take(MOST_REFUSALS);
            refusals.extend(refused.map(Claim::to_string));
            Table::new(rules, &claims)
        };
        let tables = self.rules.iter().map(table).collect();
        refusals.dedup();
        Tables { tables, refusals, awaited: self.awaited, serial: self.serial }
    }
}
