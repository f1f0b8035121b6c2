//! An immutable set of rules, by name.
//!
//! The keys are sorted, and each is stored as its difference from the one before. Every
//! [`BLOCK`]th is whole, for a binary search. A filter spares most lookups that search.

mod filter;
mod key;

use std::cmp::Ordering;

use portolan_wire::Name;

use self::filter::Filter;
pub(crate) use self::key::Key;
use crate::rule::{Rules, Scope, Verdict};

const BLOCK: usize = 32;

/// The names of one version of a list.
pub struct NameSet {
    /// For each key: its rules, how many bytes it shares, how many follow, and those bytes.
    entries: Box<[u8]>,
    /// Where each block begins in `entries`.
    blocks: Box<[u32]>,
    filter: Filter,
    len: usize,
}

impl NameSet {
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
        let is_not_past = |&at: &u32| entries_from(at).next().is_some_and(|first| first.2 <= key);
        let block = self.blocks.partition_point(is_not_past).checked_sub(1)?;
        // How much of `key` the entry before has. That entry is less than `key`.
        let mut matched = 0;
        for (rules, shared, rest) in entries_from(self.blocks[block]).take(BLOCK) {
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

struct Entries<'a>(&'a [u8]);

impl<'a> Iterator for Entries<'a> {
    type Item = (Rules, usize, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (&[rules, shared, len], after) = self.0.split_first_chunk()?;
        let rest;
        (rest, self.0) = after.split_at_checked(len.into())?;
        Some((rules, shared.into(), rest))
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// Gathers rules in any order.
#[derive(Default)]
pub(crate) struct Builder {
    /// For each rule: its bits, the length of its key, and the key.
    keys: Vec<u8>,
    /// For each rule: its key's first four bytes, which settle most comparisons, and its place.
    index: Vec<(u32, u32)>,
}

impl Builder {
    pub fn add(&mut self, key: &Key, rules: Rules) {
        let key = key.as_bytes();
        // RPZ lists each domain twice in a row, with and without a wildcard.
        if let Some(&(_, last)) = self.index.last().filter(|last| self.key_at(last.1) == key) {
            self.keys[last as usize] |= rules;
            return;
        }
        let head = u32::from_be_bytes(std::array::from_fn(|at| *key.get(at).unwrap_or(&0)));
        self.index.push((head, self.keys.len() as u32));
        self.keys.extend([rules, key.len() as u8]);
        self.keys.extend(key);
    }

    /// Counts a name again if its rules are not on adjacent lines.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn bytes(&self) -> usize {
        self.keys.len()
    }

    pub fn finish(mut self) -> NameSet {
        let mut index = std::mem::take(&mut self.index);
        index.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| self.key_at(a.1).cmp(self.key_at(b.1)))
        });
        // Pages that are never written cost nothing, and growing might copy the whole.
        let mut entries = Vec::with_capacity(self.keys.len() + index.len());
        let (mut blocks, mut filter) = (Vec::new(), Filter::with_room_for(index.len()));
        let (mut previous, mut len): (&[u8], _) = (&[], 0);
        for same in index.chunk_by(|a, b| self.key_at(a.1) == self.key_at(b.1)) {
            if len % BLOCK == 0 {
                blocks.push(entries.len() as u32);
                previous = &[];
            }
            let key = self.key_at(same[0].1);
            let rules = same.iter().fold(0, |rules, &(_, at)| rules | self.keys[at as usize]);
            let shared = common_prefix(previous, key);
            entries.extend([rules, shared as u8, (key.len() - shared) as u8]);
            entries.extend(&key[shared..]);
            filter.insert(key);
            (previous, len) = (key, len + 1);
        }
        drop((index, self));
        NameSet { entries: entries.into(), blocks: blocks.into(), filter, len }
    }

    fn key_at(&self, at: u32) -> &[u8] {
        let at = at as usize;
        &self.keys[at + 2..][..self.keys[at + 1].into()]
    }
}
