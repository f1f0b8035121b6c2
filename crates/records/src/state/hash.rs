//! Hashes and compares names in any letter case, without copying them.

use std::hash::{BuildHasher, RandomState};

/// Seeded at random, so that nobody can choose names that collide.
#[derive(Clone, Copy)]
pub(crate) struct NameHasher([u64; 2]);

impl Default for NameHasher {
    fn default() -> Self {
        let random = RandomState::new();
        Self([random.hash_one(0), random.hash_one(1)])
    }
}

impl NameHasher {
    #[inline]
    pub fn hash(self, name: &[u8]) -> u32 {
        const LOWERCASE: u64 = 0x2020_2020_2020_2020;
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mix = |hash: u64, word: u64| fold(hash ^ (word | LOWERCASE), self.0[1]);
        let words = name.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let last = match name.last_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let hash = mix(words.fold(self.0[0].rotate_left(name.len() as u32), mix), last);
        (fold(hash, GOLDEN_RATIO) >> 32) as u32
    }
}

#[inline]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Nearly every query is in lower case, as we store names, so the quick comparison comes first.
#[inline]
pub(crate) fn same_name(a: &[u8], b: &[u8]) -> bool {
    a == b || a.eq_ignore_ascii_case(b)
}
