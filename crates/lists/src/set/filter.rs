//! A Bloom filter that turns away about 97% of the keys that are not in the set, with one read.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

const KEYS_PER_WORD: usize = 8;

pub struct Filter {
    words: Box<[u64]>,
    hasher: RandomState,
}

impl Filter {
    pub fn with_room_for(keys: usize) -> Self {
        Self { words: vec![0; keys / KEYS_PER_WORD + 8].into(), hasher: RandomState::default() }
    }

    pub fn insert(&mut self, key: &[u8]) {
        let (word, bits) = self.place(key);
        self.words[word] |= bits;
    }

    #[inline]
    pub fn may_hold(&self, key: &[u8]) -> bool {
        let (word, bits) = self.place(key);
        self.words[word] & bits == bits
    }

    #[inline]
    fn place(&self, key: &[u8]) -> (usize, u64) {
        let hash = self.hasher.hash_one(key);
        let word = ((hash >> 32) * self.words.len() as u64) >> 32;
        (word as usize, (0..4).fold(0, |bits, nth| bits | 1 << (hash >> (6 * nth) & 63)))
    }
}
