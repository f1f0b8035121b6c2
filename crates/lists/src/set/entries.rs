//! Sorted keys, each stored as its difference from the one before.

use crate::rule::Rules;

pub struct Entry<'a> {
    pub rules: Rules,
    /// How many bytes its key shares with the one before.
    pub shared: usize,
    pub rest: &'a [u8],
}

/// Reads from the start of an entry.
pub struct Entries<'a>(pub &'a [u8]);

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let (&[rules, shared, len], after) = self.0.split_first_chunk()?;
        let rest;
        (rest, self.0) = after.split_at_checked(len.into())?;
        Some(Entry { rules, shared: shared.into(), rest })
    }
}

/// Adds an entry. With an empty `previous`, its key is stored whole.
pub fn push(entries: &mut Vec<u8>, previous: &[u8], key: &[u8], rules: Rules) {
    let shared = common_prefix(previous, key);
    entries.extend([rules, shared as u8, (key.len() - shared) as u8]);
    entries.extend(&key[shared..]);
}

pub fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
