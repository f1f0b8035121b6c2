//! A name as the set stores it: its labels from right to left, three characters in two bytes.
//!
//! Names of one domain then sort together and share their first bytes.

/// Letters, digits, `-`, `_`, the dot and padding. Three such digits fit in 16 bits.
const BASE: u16 = 40;
const DOT: u8 = 1;
const MAX_CHARACTERS: usize = 253;
pub const MAX_BYTES: usize = MAX_CHARACTERS.div_ceil(3) * 2;

/// Each byte's digit, or 0 if no listed name may hold it.
const DIGITS: [u8; 256] = {
    let characters = b"-0123456789_abcdefghijklmnopqrstuvwxyz";
    let (mut digits, mut at) = ([0; 256], 0);
    while at < characters.len() {
        digits[characters[at] as usize] = at as u8 + 2;
        digits[characters[at].to_ascii_uppercase() as usize] = at as u8 + 2;
        at += 1;
    }
    digits
};

pub struct Key {
    digits: [u8; MAX_CHARACTERS + 2],
    len: usize,
    packed: [u8; MAX_BYTES],
}

impl Key {
    #[inline]
    pub fn root() -> Self {
        Self { digits: [0; _], len: 0, packed: [0; _] }
    }

    /// Returns `None` unless the text is a valid name, with no final dot.
    pub fn of(text: &str) -> Option<Self> {
        let mut key = Self::root();
        text.as_bytes().rsplit(|&byte| byte == b'.').all(|label| key.descend(label)).then_some(key)
    }

    /// Goes down to the child with this label. If that cannot be listed, it returns false and the
    /// key is of no further use.
    #[inline]
    pub fn descend(&mut self, label: &[u8]) -> bool {
        let start = self.len + usize::from(self.len > 0);
        let end = start + label.len();
        if !(1..=63).contains(&label.len()) || end > MAX_CHARACTERS {
            return false;
        }
        self.digits[self.len] = DOT;
        let mut is_valid = true;
        for (digit, &byte) in self.digits[start..end].iter_mut().zip(label) {
            *digit = DIGITS[usize::from(byte)];
            is_valid &= *digit != 0;
        }
        let changed = self.len / 3..end.div_ceil(3);
        let triples = &self.digits.as_chunks().0[changed.clone()];
        for (pair, &[a, b, c]) in self.packed.as_chunks_mut().0[changed].iter_mut().zip(triples) {
            *pair = ((u16::from(a) * BASE + u16::from(b)) * BASE + u16::from(c)).to_be_bytes();
        }
        self.len = end;
        is_valid
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.packed[..self.len.div_ceil(3) * 2]
    }
}
