//! An immutable set of rules, by name.
//!
//! The keys are sorted, and each is stored as its difference from the one before. Every
//! [`BLOCK`]th is whole, for a binary search. A filter spares most lookups that search.

pub mod entries;
mod filter;
mod key;

use std::cmp::Ordering;

use portolan_wire::Name;

use self::entries::{Entries, Entry, common_prefix};
use self::filter::Filter;
pub(crate) use self::key::Key;
use crate::rule::{Rules, Scope, Verdict};

const BLOCK: usize = 32;

/// The names of one version of a list.
pub struct NameSet {
    entries: Box<[u8]>,
    /// Where each block begins in `entries`.
    blocks: Box<[u32]>,
    filter: Filter,
    len: usize,
}

impl NameSet {
    /// What a set takes beyond its keys' differences: the filter, and each block's place and first
    /// key.
    pub(crate) fn overhead(keys: usize, key_bytes: usize) -> usize {
        keys + (keys * size_of::<u32>() + key_bytes) / BLOCK
    }

    #[cfg(test)]
    pub(crate) fn bytes(&self) -> usize {
        self.entries.len() + size_of_val(&*self.blocks) + self.len
    }

    /// `next` writes each key in ascending order, and returns its rules. `estimate` is at least
    /// their number, with the bytes that they take as entries.
    pub(crate) fn from_sorted(
        estimate: (usize, usize),
        mut next: impl FnMut(&mut Vec<u8>) -> Option<Rules>,
    ) -> Self {
        // Pages that are never written cost nothing, and growing might copy the whole.
        let mut entries = Vec::with_capacity(estimate.1);
        let (mut blocks, mut filter) = (Vec::new(), Filter::with_room_for(estimate.0));
        let (mut previous, mut key, mut len) = (Vec::new(), Vec::new(), 0);
        while let Some(rules) = next(&mut key) {
            if len % BLOCK == 0 {
                blocks.push(entries.len() as u32);
                previous.clear();
            }
            entries::push(&mut entries, &previous, &key, rules);
            filter.insert(&key);
            std::mem::swap(&mut previous, &mut key);
            len += 1;
        }
        Self { entries: entries.into(), blocks: blocks.into(), filter, len }
    }

    /// Tells whether the list covers the name, in any letter case. It allocates nothing.
    pub fn contains(&self, name: Name<'_>) -> bool {
        let wire = name.as_bytes();
        let (mut starts, mut count, mut at) = ([0; 128], 0, 0);
        while wire[at] != 0 {
            starts[count] = at as u8;
            (count, at) = (count + 1, at + 1 + usize::from(wire[at]));
        }
        let (mut key, mut verdict) = (Key::root(), Verdict::default());
        for start in starts[..count].iter().rev().map(|&start| usize::from(start)) {
            if !key.descend(&wire[start + 1..][..wire[start].into()]) {
                break;
            }
            if self.filter.may_hold(key.as_bytes()) {
                let scope = if start == 0 { Scope::Name } else { Scope::Below };
                verdict.add(self.find(key.as_bytes()).unwrap_or(0), scope);
            }
        }
        verdict.is_listed()
    }

    /// Counts the names that have a rule.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(never)]
    fn find(&self, key: &[u8]) -> Option<Rules> {
        let entries_from = |at: u32| Entries(&self.entries[at as usize..]);
        let is_not_past =
            |&at: &u32| entries_from(at).next().is_some_and(|first| first.rest <= key);
        let block = self.blocks.partition_point(is_not_past).checked_sub(1)?;
        // How much of `key` the entry before has. That entry is less than `key`.
        let mut matched = 0;
        for Entry { rules, shared, rest } in entries_from(self.blocks[block]).take(BLOCK) {
            match shared.cmp(&matched) {
                Ordering::Less => break,
                Ordering::Equal if *rest == key[matched..] => return Some(rules),
                Ordering::Equal if *rest > key[matched..] => break,
                Ordering::Equal => matched += common_prefix(rest, &key[matched..]),
                Ordering::Greater => {}
            }
        }
        None
    }
}
