//! Writes names with pointers to earlier ones (RFC 1035, 4.1.4).

use crate::name::common_suffix_len;
use crate::{HEADER_LEN, Name};

/// Names that later ones may point into, besides the question. The question and the first few do
/// nearly all the good, and a limit keeps a large reply's cost linear.
const MAX_KNOWN: usize = 8;

/// A pointer has 14 bits, and must reach every label of a name.
const MAX_OFFSET: usize = 0x3fff - 255;

const POINTER: u16 = 0xc000;

pub(crate) struct Compressor<'a> {
    question: Name<'a>,
    /// The last owner that was found to equal the question's name.
    asked: &'a [u8],
    known: [Known<'a>; MAX_KNOWN],
    count: usize,
}

/// A name at `offset` in the message, whose first `spelled` bytes are there in full.
#[derive(Clone, Copy)]
struct Known<'a> {
    name: &'a [u8],
    offset: u16,
    spelled: u8,
}

impl<'a> Compressor<'a> {
    #[inline]
    pub fn new(question: Name<'a>) -> Self {
        Self {
            question,
            asked: &[],
            known: [Known { name: &[], offset: 0, spelled: 0 }; _],
            count: 0,
        }
    }

    /// An owner that is the question's name takes the question's letter case.
    #[inline]
    pub fn write_owner(&mut self, owner: Name<'a>, out: &mut Vec<u8>, start: usize) {
        // The records of a set point at the same owner, so comparing pointers is enough.
        if std::ptr::eq(owner.as_bytes(), self.asked) || owner == self.question && !owner.is_root()
        {
            self.asked = owner.as_bytes();
            out.extend_from_slice(&(POINTER | HEADER_LEN as u16).to_be_bytes());
        } else {
            self.write(owner, out, start);
        }
    }

    /// Keeps the name's own letter case. The message begins at `start` in `out`.
    #[inline]
    pub fn write(&mut self, name: Name<'a>, out: &mut Vec<u8>, start: usize) {
        let (name, question) = (name.as_bytes(), self.question.as_bytes());
        let mut spelled = label_at_or_after(name, name.len() - common_suffix_len(name, question));
        let mut target = HEADER_LEN + question.len() - (name.len() - spelled);
        for known in &self.known[..self.count] {
            let shared = common_suffix_len(name, known.name);
            if name.len() - shared < spelled {
                let cut = label_at_or_after(name, name.len() - shared);
                let at = known.name.len() - (name.len() - cut);
                if cut < spelled
                    && at < known.spelled.into()
                    && label_at_or_after(known.name, at) == at
                {
                    (spelled, target) = (cut, usize::from(known.offset) + at);
                }
            }
        }

        let offset = out.len() - start;
        if spelled > 0 {
            out.extend_from_slice(&name[..spelled]);
            if self.count < MAX_KNOWN && offset <= MAX_OFFSET {
                self.known[self.count] =
                    Known { name, offset: offset as u16, spelled: spelled as u8 };
                self.count += 1;
            }
        }
        if spelled + 1 == name.len() {
            out.push(0);
        } else {
            out.extend_from_slice(&(POINTER | target as u16).to_be_bytes());
        }
    }
}

/// Where the first label from `least` on begins. The root counts as one.
#[inline]
fn label_at_or_after(name: &[u8], least: usize) -> usize {
    let mut at = 0;
    while at < least {
        at += 1 + usize::from(name[at]);
    }
    at
}
