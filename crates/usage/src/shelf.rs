//! The pairs of one workload.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use portolan_admin::uses::OTHER_NAMES;

use crate::history::Grain;
use crate::pair::{Pair, name_of};

/// What a pair and a workload take beyond their packed bytes: headers, slack and slots of tables.
const PAIR_OVERHEAD: usize = 64;
const SHELF_OVERHEAD: usize = 320;

/// For how many seconds a workload that has lost names gets no new ones. It bounds a flood's work.
pub const CLOSED_FOR: u32 = 60;

/// A name that is asked again after this many seconds is in regular use.
const REGULAR_AFTER: u32 = 60;

/// What is greater is kept longer.
pub type Worth = (bool, bool, u32);

#[derive(Default)]
pub struct Shelf {
    hasher: RandomState,
    /// Shared, so that a report or a file is made from a copy that costs next to nothing.
    pub pairs: HashTable<Arc<[u8]>>,
    pair_bytes: usize,
    closed_until: u32,
    pub is_coarse: bool,
}

impl Shelf {
    pub fn bytes(&self) -> usize {
        self.pair_bytes + SHELF_OVERHEAD
    }

    /// Returns false if it takes the pair's counts without its name. `scratch` is working space.
    pub fn add(&mut self, new: &Pair<'_>, now: u32, scratch: &mut Vec<u8>) -> bool {
        let grain = Grain { now, is_coarse: self.is_coarse };
        let (name, hasher) = (new.name.as_bytes(), &self.hasher);
        let hash = hasher.hash_one(name);
        scratch.clear();
        match self.pairs.find_entry(hash, |packed| name_of(packed) == name) {
            Ok(mut entry) => {
                Pair::read(entry.get()).unwrap_or_default().write_sum(Some(new), grain, scratch);
                if !replace(entry.get_mut(), scratch, &mut self.pair_bytes) {
                    entry.remove();
                }
            }
            Err(_) if now < self.closed_until && new.name != OTHER_NAMES => {
                self.add(&new.nameless(), now, scratch);
                return false;
            }
            Err(_) => {
                new.clone().write_sum(None, grain, scratch);
                if !scratch.is_empty() {
                    self.pair_bytes += cost(scratch);
                    let rehash = |packed: &Arc<[u8]>| hasher.hash_one(name_of(packed));
                    self.pairs.insert_unique(hash, scratch[..].into(), rehash);
                }
            }
        }
        true
    }

    /// Packs anew each pair for which `write` says so. One for which it writes nothing is removed.
    pub fn rewrite(&mut self, mut write: impl FnMut(&Arc<[u8]>, &mut Vec<u8>) -> bool) {
        let mut scratch = Vec::new();
        self.pairs.retain(|packed| {
            scratch.clear();
            !write(packed, &mut scratch) || replace(packed, &scratch, &mut self.pair_bytes)
        });
        self.pairs.shrink_to_fit(|packed| self.hasher.hash_one(name_of(packed)));
    }

    /// Joins old periods, and forgets what is over a week old.
    pub fn age(&mut self, now: u32) {
        let grain = Grain { now, is_coarse: self.is_coarse };
        self.rewrite(|packed, out| {
            Pair::read(packed).unwrap_or_default().write_sum(None, grain, out);
            true
        });
    }

    /// Gives up names, the least worthy first, until it takes about `allowance` bytes.
    pub fn shrink_to(&mut self, allowance: usize, now: u32) {
        let named = self.pairs.iter().filter(|it| name_of(it) != OTHER_NAMES.as_bytes());
        let mut ranked = Vec::from_iter(named.map(|packed| (worth(packed), packed.clone())));
        ranked.sort_unstable_by_key(|(worth, _)| *worth);
        let mut scratch = Vec::new();
        for (_, packed) in ranked {
            if self.bytes() <= allowance {
                break;
            }
            let hash = self.hasher.hash_one(name_of(&packed));
            if let Ok(entry) = self.pairs.find_entry(hash, |it| Arc::ptr_eq(it, &packed)) {
                entry.remove();
                self.pair_bytes -= cost(&packed);
            }
            self.add(&Pair::read(&packed).unwrap_or_default().nameless(), now, &mut scratch);
            self.closed_until = now.saturating_add(CLOSED_FOR);
        }
        self.rewrite(|_, _| false);
    }

    /// That of its best pair.
    pub fn worth(&self) -> Worth {
        self.pairs.iter().map(|packed| worth(packed)).max().unwrap_or_default()
    }
}

/// Names in regular use come first, then those that exist. Of the rest the older are kept, so that
/// a flood displaces only itself.
fn worth(packed: &[u8]) -> Worth {
    let pair = Pair::read(packed).unwrap_or_default();
    let is_regular = pair.last.saturating_sub(pair.first) >= REGULAR_AFTER;
    (is_regular, pair.last_found.is_some(), if is_regular { pair.last } else { !pair.first })
}

fn cost(packed: &[u8]) -> usize {
    packed.len() + PAIR_OVERHEAD
}

/// Returns false if `new` is empty, and the pair is to be removed.
fn replace(packed: &mut Arc<[u8]>, new: &[u8], bytes: &mut usize) -> bool {
    *bytes -= cost(packed);
    match Arc::get_mut(packed) {
        _ if new.is_empty() => return false,
        Some(old) if old.len() == new.len() => old.copy_from_slice(new),
        _ => *packed = new.into(),
    }
    *bytes += cost(new);
    true
}
