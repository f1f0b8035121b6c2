//! Domain names in uncompressed wire form. They compare and hash without regard to letter case.

use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("the name has an empty label")]
    EmptyLabel,
    #[error("a label is longer than 63 bytes")]
    LongLabel,
    #[error("the name is longer than 255 bytes")]
    LongName,
    #[error("a backslash must be followed by a character, or by three digits up to 255")]
    Escape,
}

/// A borrowed name. It is displayed as in a zone file: with a final dot, and with every byte that
/// is not plain printable ASCII escaped, so that it is safe in logs and terminals.
#[derive(Clone, Copy)]
pub struct Name<'a>(&'a [u8]);

impl<'a> Name<'a> {
    pub const ROOT: Name<'static> = Name(b"\0");
    pub const IN_ADDR_ARPA: Name<'static> = Name(b"\x07in-addr\x04arpa\0");
    pub const IP6_ARPA: Name<'static> = Name(b"\x03ip6\x04arpa\0");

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

    #[inline]
    pub fn labels(self) -> Labels<'a> {
        Labels(&self.0[..self.0.len() - 1])
    }

    /// The first label, and the parent.
    #[inline]
    pub fn split_first(self) -> Option<(&'a [u8], Self)> {
        let label = self.labels().next()?;
        Some((label, Self(&self.0[1 + label.len()..])))
    }

    /// The labels ahead of `zone`, if this name is `zone` or below it.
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

    #[inline]
    pub fn is_within(self, zone: Name<'_>) -> bool {
        self.strip_suffix(zone).is_some()
    }

    #[inline]
    pub fn to_buf(self) -> NameBuf {
        let mut name = NameBuf { len: self.0.len() as u8, bytes: [0; MAX_NAME] };
        name.bytes[..self.0.len()].copy_from_slice(self.0);
        name
    }

    #[inline]
    pub fn to_lowercase(self) -> NameBuf {
        let mut name = self.to_buf();
        // Length bytes stop at 63, below the capitals.
        name.bytes[..self.0.len()].make_ascii_lowercase();
        name
    }

    /// Whether this is `in-addr.arpa` or `ip6.arpa`, or below one of them.
    #[inline]
    pub fn is_reverse(self) -> bool {
        self.is_within(Name::IN_ADDR_ARPA) || self.is_within(Name::IP6_ARPA)
    }

    /// The address that this is the whole reverse name of.
    pub fn reverse_address(self) -> Option<IpAddr> {
        if let Some(labels) = self.strip_suffix(Name::IN_ADDR_ARPA) {
            let octets = reverse_digits::<4>(labels, |label| match label {
                [b'0', _, ..] | [b'+', ..] => None,
                _ => str::from_utf8(label).ok()?.parse().ok(),
            })?;
            return Some(Ipv4Addr::from(octets).into());
        }
        let nibbles =
            reverse_digits::<32>(self.strip_suffix(Name::IP6_ARPA)?, |label| match label {
                [digit] => char::from(*digit).to_digit(16).map(|nibble| nibble as u8),
                _ => None,
            })?;
        let bits = nibbles.iter().fold(0, |bits, &nibble| bits << 4 | u128::from(nibble));
        Some(Ipv6Addr::from_bits(bits).into())
    }
}

fn reverse_digits<const N: usize>(
    mut labels: Labels<'_>,
    digit: impl Fn(&[u8]) -> Option<u8>,
) -> Option<[u8; N]> {
    let mut digits = [0; N];
    for slot in digits.iter_mut().rev() {
        *slot = digit(labels.next()?)?;
    }
    labels.next().is_none().then_some(digits)
}

impl PartialEq<Name<'_>> for Name<'_> {
    #[inline]
    fn eq(&self, other: &Name<'_>) -> bool {
        // Nearly every name is in lower case, so only what differs is looked at again.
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
    // These overlap bytes that are known to be equal.
    len - 8 + difference(a_head, b_head).leading_zeros() as usize / 8
}

impl Hash for Name<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.to_lowercase().as_name().0);
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return f.write_char('.');
        }
        for label in self.labels() {
            for &byte in label {
                match byte {
                    b'.' | b'\\' | b'"' | b'(' | b')' | b';' | b'@' | b'$' | b'\'' => {
                        write!(f, "\\{}", char::from(byte))?;
                    }
                    _ if byte.is_ascii_graphic() => f.write_char(char::from(byte))?,
                    _ => write!(f, "\\{byte:03}")?,
                }
            }
            f.write_char('.')?;
        }
        Ok(())
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A name's labels from left to right, without their length bytes and without the root.
#[derive(Clone, Debug)]
pub struct Labels<'a>(&'a [u8]);

impl<'a> Labels<'a> {
    /// The remaining labels in wire form.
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

/// An owned name. It needs no heap.
#[derive(Clone)]
pub struct NameBuf {
    len: u8,
    bytes: [u8; MAX_NAME],
}

impl NameBuf {
    pub const ROOT: Self = Self { len: 1, bytes: [0; MAX_NAME] };

    /// `labels`, followed by `suffix`.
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

    /// The name that holds the PTR records of `address`.
    pub fn reverse(address: IpAddr) -> Self {
        let (digits, zone): (Vec<String>, _) = match address {
            IpAddr::V4(v4) => (v4.octets().map(|o| o.to_string()).into(), Name::IN_ADDR_ARPA),
            IpAddr::V6(v6) => (
                format!("{:032x}", v6.to_bits()).chars().map(String::from).collect(),
                Name::IP6_ARPA,
            ),
        };
        Self::join(digits.iter().rev().map(String::as_bytes), zone)
            .expect("a reverse name has at most 74 bytes")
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

/// Reads zone-file text. The final dot is optional, and letter case is kept.
impl FromStr for NameBuf {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let mut name = Self::ROOT;
        if text == "." {
            return Ok(name);
        }
        let (mut label, mut len) = ([0; MAX_LABEL], 0);
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            if byte == b'.' {
                name.push(&label[..std::mem::take(&mut len)])?;
                continue;
            }
            let byte = if byte == b'\\' { unescape(&mut bytes) } else { Some(byte) };
            *label.get_mut(len).ok_or(NameError::LongLabel)? = byte.ok_or(NameError::Escape)?;
            len += 1;
        }
        if len > 0 || name.len == 1 {
            name.push(&label[..len])?;
        }
        Ok(name)
    }
}

fn unescape(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    let first = bytes.next()?;
    if !first.is_ascii_digit() {
        return Some(first);
    }
    str::from_utf8(&[first, bytes.next()?, bytes.next()?]).ok()?.parse().ok()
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

impl fmt::Display for NameBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_name(), f)
    }
}

impl fmt::Debug for NameBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
