//! Makes a set from rules in any order.
//!
//! It sorts and packs them a run at a time, and then merges the runs. So it never holds much more
//! than twice the set.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::rule::Rules;
use crate::set::entries::{self, Entries};
use crate::set::{Key, NameSet};

/// Tests use short runs, so that small lists are merged too.
const RUN: usize = if cfg!(test) { 7 } else { 1 << 17 };
/// Long names end a run sooner.
const RUN_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Builder {
    runs: Vec<Box<[u8]>>,
    /// The entries of all runs, and their bytes.
    packed: (usize, usize),
    /// The bytes of all keys, before they are packed.
    key_bytes: usize,
    /// For each rule that is in no run yet: its bits, the length of its key, and the key.
    keys: Vec<u8>,
    /// For each of those: its key's first four bytes, which settle most comparisons, and its place.
    index: Vec<(u32, u32)>,
}

impl Builder {
    pub fn add(&mut self, key: &Key, rules: Rules) {
        let key = key.as_bytes();
        // RPZ lists each domain twice in a row, with and without a wildcard.
        if let Some(&(_, last)) = self.index.last().filter(|last| key_at(&self.keys, last.1) == key)
        {
            self.keys[last as usize] |= rules;
            return;
        }
        if self.index.len() == RUN || self.keys.len() >= RUN_BYTES {
            self.end_run();
        }
        let head = u32::from_be_bytes(std::array::from_fn(|at| *key.get(at).unwrap_or(&0)));
        self.index.push((head, self.keys.len() as u32));
        self.keys.extend([rules, key.len() as u8]);
        self.keys.extend(key);
        self.key_bytes += key.len();
    }

    /// It may count a name again if its rules are not on adjacent lines.
    pub fn len(&self) -> usize {
        self.packed.0 + self.index.len()
    }

    /// About the most memory that the set will take.
    pub fn bytes(&self) -> usize {
        let unpacked = self.keys.len() + self.index.len();
        self.packed.1 + unpacked + NameSet::overhead(self.len(), self.key_bytes)
    }

    fn end_run(&mut self) {
        let key = |&(_, at): &(u32, u32)| key_at(&self.keys, at);
        self.index.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a).cmp(key(b))));
        let mut run = Vec::with_capacity(self.keys.len() + self.index.len());
        let mut previous = &[][..];
        for place in &self.index {
            entries::push(&mut run, previous, key(place), self.keys[place.1 as usize]);
            previous = key(place);
        }
        self.packed = (self.len(), self.packed.1 + run.len());
        self.runs.push(run.into());
        self.keys.clear();
        self.index.clear();
    }

    pub fn finish(mut self) -> NameSet {
        self.end_run();
        (self.keys, self.index) = Default::default();
        let mut runs = Vec::from_iter(self.runs.iter().map(|run| Entries(run)));
        // The least key that is left in each run, with its rules and the run's place.
        let firsts = runs.iter_mut().enumerate().filter_map(|(run, entries)| {
            entries.next().map(|first| Reverse((first.rest.to_vec(), first.rules, run)))
        });
        let mut heads = BinaryHeap::from_iter(firsts);
        NameSet::from_sorted((self.len(), self.bytes()), |key| {
            key.clone_from(&heads.peek()?.0.0);
            let mut all = 0;
            while heads.peek().is_some_and(|least| least.0.0 == *key) {
                let Reverse((mut head, rules, run)) = heads.pop()?;
                all |= rules;
                if let Some(next) = runs[run].next() {
                    head.truncate(next.shared);
                    head.extend(next.rest);
                    heads.push(Reverse((head, next.rules, run)));
                }
            }
            Some(all)
        })
    }
}

fn key_at(keys: &[u8], at: u32) -> &[u8] {
    let at = at as usize;
    &keys[at + 2..][..keys[at + 1].into()]
}
