//! The record itself: each workload's pairs, within a budget.

use std::sync::Arc;

use foldhash::HashMap;
use portolan_admin::uses::{OTHER_NAMES, Question, Use, Workload};

use crate::budget::{Cut, cuts, split_key};
use crate::pair::{Pair, name_of};
use crate::shelf::{CLOSED_FOR, Shelf};

/// The key of the clients for which there was no room.
pub(crate) const OTHERS: &str = "/Address/(others)";

pub struct Ledger {
    shelves: HashMap<Arc<str>, Shelf>,
    bytes: usize,
    budget: usize,
    /// No new address is taken until then, since some have just been given up.
    closed_until: u32,
    scratch: Vec<u8>,
}

/// The ledger at one moment. It shares the pairs that have not changed since.
#[derive(Default)]
pub struct LedgerCopy(pub(crate) Vec<(Arc<str>, PackedPairs)>);

type PackedPairs = Vec<Arc<[u8]>>;

impl Ledger {
    pub fn new(budget: usize) -> Self {
        Self { shelves: HashMap::default(), bytes: 0, budget, closed_until: 0, scratch: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds to the pairs of the workload with this key. Returns false if the name is refused.
    pub(crate) fn add(&mut self, key: &str, pair: &Pair<'_>, now: u32) -> bool {
        let has_name = self.put(key, pair, now);
        if self.bytes > self.budget {
            self.make_room(now);
        }
        has_name
    }

    fn put(&mut self, key: &str, pair: &Pair<'_>, now: u32) -> bool {
        let shelf = match self.shelves.get_mut(key) {
            Some(shelf) => {
                self.bytes -= shelf.bytes();
                shelf
            }
            None if now < self.closed_until && key.starts_with('/') && key != OTHERS => {
                self.put(OTHERS, &pair.nameless(), now);
                return false;
            }
            None => self.shelves.entry(key.into()).or_default(),
        };
        let has_name = shelf.add(pair, now, &mut self.scratch);
        self.bytes += shelf.bytes();
        has_name
    }

    /// Frees an eighth of the budget. Those who take most first get longer periods and fewer pods
    /// and addresses, and lose names only if that is not enough.
    #[cold]
    fn make_room(&mut self, now: u32) {
        let target = self.budget - self.budget / 8;
        for (key, _) in cuts(self.shelves.iter(), target) {
            if let Some(shelf) = self.shelves.get_mut(&key).filter(|shelf| !shelf.is_coarse) {
                shelf.is_coarse = true;
                shelf.age(now);
            }
        }
        for (key, cut) in cuts(self.shelves.iter(), target) {
            match cut {
                Cut::To(allowance) => {
                    self.shelves.entry(key).and_modify(|shelf| shelf.shrink_to(allowance, now));
                }
                Cut::Whole { keeps_namespace } => self.give_up(&key, keeps_namespace, now),
            }
        }
        self.recount();
    }

    fn give_up(&mut self, key: &str, keeps_namespace: bool, now: u32) {
        let heir = match split_key(key) {
            [namespace, _, _] if keeps_namespace && !namespace.is_empty() => {
                format!("{namespace}/Pod/{}", Workload::OTHERS)
            }
            _ => OTHERS.to_owned(),
        };
        if key.starts_with('/') {
            self.closed_until = now.saturating_add(CLOSED_FOR);
        }
        let lost = self.shelves.remove(key).unwrap_or_default();
        let heir = self.shelves.entry(heir.into()).or_default();
        for pair in lost.pairs.iter().filter_map(|packed| Pair::read(packed)) {
            heir.add(&pair.nameless(), now, &mut self.scratch);
        }
    }

    fn recount(&mut self) {
        self.shelves.retain(|_, shelf| !shelf.pairs.is_empty());
        self.shelves.shrink_to_fit();
        self.bytes = self.shelves.values().map(Shelf::bytes).sum();
    }

    /// Forgets what is over a week old. Call it every hour or so.
    pub fn age(&mut self, now: u32) {
        let has_room = self.bytes < self.budget / 2;
        for shelf in self.shelves.values_mut() {
            shelf.is_coarse &= !has_room;
            shelf.age(now);
        }
        self.recount();
    }

    pub fn copy(&self) -> LedgerCopy {
        let pairs = |shelf: &Shelf| shelf.pairs.iter().cloned().collect();
        LedgerCopy(self.shelves.iter().map(|(key, shelf)| (key.clone(), pairs(shelf))).collect())
    }

    pub fn workloads(&self) -> Vec<Arc<str>> {
        self.shelves.keys().cloned().collect()
    }

    /// Takes what one of [`Self::workloads`] has used since the last call. The uses have no periods.
    pub fn take_unlogged(&mut self, key: &str) -> impl Iterator<Item = Use> + use<> {
        let mut taken = Vec::new();
        if let Some(shelf) = self.shelves.get_mut(key) {
            self.bytes -= shelf.bytes();
            shelf.rewrite(|packed, out| {
                let Some(pair) = Pair::read(packed).filter(|it| !it.unlogged.is_empty()) else {
                    return false;
                };
                taken.push(packed.clone());
                if !pair.history.is_empty() {
                    Pair { unlogged: &[], ..pair }.write(out);
                }
                true
            });
            self.bytes += shelf.bytes();
        }
        let workload = workload(key);
        taken.into_iter().filter_map(move |packed| {
            let pair = Pair::read(&packed)?;
            Some(Use { periods: Vec::new(), ..pair.to_use(&workload, pair.unlogged) })
        })
    }
}

impl LedgerCopy {
    /// The uses of the workloads that `question` includes, which it has yet to select from.
    pub fn uses(&self, question: &Question) -> impl Iterator<Item = Use> {
        let workloads = self.0.iter().map(|(key, pairs)| (workload(key), pairs));
        let included =
            workloads.filter(|(workload, _)| question.services || question.includes(workload));
        included.flat_map(|(workload, pairs)| {
            let pairs = pairs.iter().filter_map(|packed| Pair::read(packed));
            pairs.map(move |pair| pair.to_use(&workload, pair.history))
        })
    }

    /// The workloads that have lost names, each with the time of the latest such lookup.
    pub fn losses(&self) -> impl Iterator<Item = (Workload, u64)> {
        self.0.iter().filter_map(|(key, pairs)| {
            let lost = pairs.iter().find(|packed| name_of(packed) == OTHER_NAMES.as_bytes())?;
            Some((workload(key), Pair::read(lost)?.last.into()))
        })
    }
}

fn workload(key: &str) -> Workload {
    let [namespace, kind, name] = split_key(key);
    Workload::new(namespace, kind, name)
}
