//! Domain names in uncompressed wire form. They compare and hash without regard to letter case.

mod reverse;
mod text;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 255;

/// Why some text or labels make no valid name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// A label has no bytes, as in `a..b`.
    #[error("the name has an empty label")]
    EmptyLabel,
    /// A label is longer than 63 bytes.
    #[error("a label is longer than 63 bytes")]
    LongLabel,
    /// The name is longer than 255 bytes in wire form.
    #[error("the name is longer than 255 bytes")]
    LongName,
    /// A backslash starts no valid escape.
    #[error("a backslash must be followed by a character, or by three digits up to 255")]
    Escape,
}

/// A borrowed name. It is displayed as in a zone file: with a final dot, and with every byte that
/// is not plain printable ASCII escaped, so that it is safe in logs and terminals.
#[derive(Clone, Copy)]
pub struct Name<'a>(&'a [u8]);

impl<'a> Name<'a> {
    pub const ROOT: Name<'static> = Name(b"\0");

    /// Reads the uncompressed name at the start of `bytes`, and returns what follows it.
    #[inline]
    pub fn split_from(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut at = 0;
        loop {
            match usize::from(*bytes.get(at)?) {
                0 if at < MAX_NAME => break,
                len @ 1..=MAX_LABEL if at < MAX_NAME => at += 1 + len,
                _ => return None,
            }
        }
        let (name, rest) = bytes.split_at(at + 1);
        Some((Self(name), rest))
    }

    /// For bytes that were copied from another `Name`.
    #[inline]
    pub(crate) fn from_checked(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_root(self) -> bool {
        self.0.len() == 1
    }

    /// Returns the labels from left to right.
    #[inline]
    pub fn labels(self) -> Labels<'a> {
        Labels(&self.0[..self.0.len() - 1])
    }

    /// Returns the first label and the parent, unless this is the root.
    #[inline]
    pub fn split_first(self) -> Option<(&'a [u8], Self)> {
        let label = self.labels().next()?;
        Some((label, Self(&self.0[1 + label.len()..])))
    }

    /// This name, and then each one above it, up to the root.
    #[inline]
    pub fn suffixes(self) -> impl Iterator<Item = Self> + Clone {
        std::iter::successors(Some(self), |name| Some(name.split_first()?.1))
    }

    /// Returns the labels ahead of `zone`, if this name is `zone` or below it.
    #[inline]
    pub fn strip_suffix(self, zone: Name<'_>) -> Option<Labels<'a>> {
        let cut = self.0.len().checked_sub(zone.0.len())?;
        if zone.is_root() {
            return Some(self.labels());
        }
        if Name(&self.0[cut..]) != zone {
            return None;
        }
        // The bytes could also match from the middle of a label.
        let mut at = 0;
        while at < cut {
            at += 1 + usize::from(self.0[at]);
        }
        (at == cut).then(|| Labels(&self.0[..cut]))
    }

    /// Returns whether this name is `zone` or below it.
    #[inline]
    pub fn is_within(self, zone: Name<'_>) -> bool {
        self.strip_suffix(zone).is_some()
    }

    /// Copies the name, and keeps its letter case.
    #[inline]
    pub fn to_buf(self) -> NameBuf {
        let mut name = NameBuf { len: self.0.len() as u8, bytes: [0; MAX_NAME] };
        name.bytes[..self.0.len()].copy_from_slice(self.0);
        name
    }

    /// Copies the name in lower case.
    #[inline]
    pub fn to_lowercase(self) -> NameBuf {
        let mut name = self.to_buf();
        // Length bytes stop at 63, below the capitals.
        name.bytes[..self.0.len()].make_ascii_lowercase();
        name
    }
}

impl PartialEq<Name<'_>> for Name<'_> {
    #[inline]
    fn eq(&self, other: &Name<'_>) -> bool {
        // Nearly every name is in lower case, so the slower comparison covers only the bytes that
        // differ.
        self.0.len() == other.0.len() && {
            let rest = self.0.len() - common_suffix_len(self.0, other.0);
            rest == 0 || differ_in_case_only(&self.0[..rest], &other.0[..rest])
        }
    }
}

impl Eq for Name<'_> {}

#[inline(never)]
fn differ_in_case_only(a: &[u8], b: &[u8]) -> bool {
    a.iter().zip(b).rev().all(|(a, b)| a.eq_ignore_ascii_case(b))
}

/// How many bytes at the end of both are exactly equal. It compares eight at a time.
#[inline]
pub(crate) fn common_suffix_len(a: &[u8], b: &[u8]) -> usize {
    let len = a.len().min(b.len());
    let (a, b) = (&a[a.len() - len..], &b[b.len() - len..]);
    let (Some(a_head), Some(b_head)) = (a.first_chunk(), b.first_chunk()) else {
        return a.iter().zip(b).rev().take_while(|(a, b)| a == b).count();
    };
    let difference = |a: &[u8; 8], b: &[u8; 8]| u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
    let mut shared = 0;
    for (a, b) in a.as_rchunks().1.iter().rev().zip(b.as_rchunks().1.iter().rev()) {
        match difference(a, b) {
            0 => shared += 8,
            bits => return shared + bits.leading_zeros() as usize / 8,
        }
    }
    // The last eight bytes overlap some that are already known to be equal.
    len - 8 + difference(a_head, b_head).leading_zeros() as usize / 8
}

impl Hash for Name<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.to_lowercase().as_name().0);
    }
}

/// Iterates over a name's labels from left to right, without length bytes or the root.
#[derive(Clone, Debug)]
pub struct Labels<'a>(&'a [u8]);

impl<'a> Labels<'a> {
    /// Returns the remaining labels in wire form.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }
}

impl<'a> Iterator for Labels<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (&len, rest) = self.0.split_first()?;
        let (label, rest) = rest.split_at_checked(len.into())?;
        self.0 = rest;
        Some(label)
    }
}

/// An owned name, which needs no heap.
#[derive(Clone)]
pub struct NameBuf {
    len: u8,
    bytes: [u8; MAX_NAME],
}

impl NameBuf {
    pub const ROOT: Self = Self { len: 1, bytes: [0; MAX_NAME] };

    /// Makes the name that is `labels` followed by `suffix`.
    #[inline]
    pub fn join<'l>(
        labels: impl IntoIterator<Item = &'l [u8]>,
        suffix: Name<'_>,
    ) -> Result<Self, NameError> {
        let mut name = Self::ROOT;
        for label in labels {
            name.push(label)?;
        }
        let at = usize::from(name.len) - 1;
        let end = at + suffix.0.len();
        name.bytes.get_mut(at..end).ok_or(NameError::LongName)?.copy_from_slice(suffix.0);
        name.len = end as u8;
        Ok(name)
    }

    #[inline]
    pub fn as_name(&self) -> Name<'_> {
        Name(&self.bytes[..self.len.into()])
    }

    /// Adds a label on the right.
    #[inline]
    pub(crate) fn push(&mut self, label: &[u8]) -> Result<(), NameError> {
        let at = usize::from(self.len);
        match label.len() {
            0 => return Err(NameError::EmptyLabel),
            len if len > MAX_LABEL => return Err(NameError::LongLabel),
            len if at + len >= MAX_NAME => return Err(NameError::LongName),
            _ => {}
        }
        self.bytes[at - 1] = label.len() as u8;
        self.bytes[at..at + label.len()].copy_from_slice(label);
        self.len += label.len() as u8 + 1;
        Ok(())
    }
}

impl PartialEq for NameBuf {
    fn eq(&self, other: &Self) -> bool {
        self.as_name() == other.as_name()
    }
}

impl Eq for NameBuf {}

/// An arbitrary order that ignores letter case, for sorted sets.
impl Ord for NameBuf {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.as_name().0.iter(), other.as_name().0.iter());
        ours.map(u8::to_ascii_lowercase).cmp(theirs.map(u8::to_ascii_lowercase))
    }
}

impl PartialOrd for NameBuf {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for NameBuf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_name().hash(state);
    }
}
