//! A name as text on the stack, for the directives that match names against text.

use std::ops::Deref;

use crate::Name;

/// 255 bytes, each of which may take four characters.
const MAX_LEN: usize = 1020;

/// With its final dot. Any byte that means something in a zone file is written `\DDD`, a dot within
/// a label too, so a pattern's dots only ever match between labels.
pub struct NameText {
    len: usize,
    bytes: [u8; MAX_LEN],
}

impl NameText {
    /// As [`Self::new`], in lower case.
    #[inline]
    pub fn lowercase(name: Name<'_>) -> Self {
        let mut text = Self::new(name);
        text.bytes[..text.len].make_ascii_lowercase();
        text
    }

    /// Keeps the letter case.
    #[inline]
    pub fn new(name: Name<'_>) -> Self {
        let mut text = Self { len: 0, bytes: [0; MAX_LEN] };
        for label in name.labels() {
            for &byte in label {
                if byte.is_ascii_graphic() && !is_special(byte) {
                    text.push([byte]);
                } else {
                    text.push([b'\\', b'0' + byte / 100, b'0' + byte / 10 % 10, b'0' + byte % 10]);
                }
            }
            text.push(*b".");
        }
        if name.is_root() {
            text.push(*b".");
        }
        text
    }

    fn push<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes[self.len..self.len + N].copy_from_slice(&bytes);
        self.len += N;
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'.' | b'\\' | b'"' | b'(' | b')' | b';' | b'@' | b'$')
}

impl Deref for NameText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).expect("only ASCII is pushed")
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::NameBuf;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_name_reads_back_with_a_dot_for_each_label(
            labels in vec(vec(any::<u8>(), 1..=62), 1..=4),
        ) {
            let name = NameBuf::join(labels.iter().map(Vec::as_slice), Name::ROOT).unwrap();
            let text = NameText::new(name.as_name());
            prop_assert_eq!(text.matches('.').count(), labels.len());
            let read: NameBuf = text.parse().unwrap();
            prop_assert_eq!(read.as_name().as_bytes(), name.as_name().as_bytes());
        }
    }
}
