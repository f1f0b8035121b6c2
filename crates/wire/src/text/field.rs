//! The simple fields of a record, and their wire form.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::NameBuf;

/// What a field holds, which decides its wire form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Name,
    Ipv4,
    Ipv6,
    Short,
    /// It holds a 32-bit number, which may have units as in `1h`.
    Seconds,
    /// It holds one character string, or several if the text is past 255 bytes.
    Text,
}

impl FieldKind {
    /// Appends the wire form of `text`, which is one field of a zone file.
    pub fn encode(self, text: &str, wire: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Name => wire.extend(text.parse::<NameBuf>().ok()?.as_name().as_bytes()),
            Self::Ipv4 => wire.extend(text.parse::<Ipv4Addr>().ok()?.octets()),
            Self::Ipv6 => wire.extend(text.parse::<Ipv6Addr>().ok()?.octets()),
            Self::Short => wire.extend(text.parse::<u16>().ok()?.to_be_bytes()),
            Self::Seconds => wire.extend(seconds(text)?.to_be_bytes()),
            Self::Text if text.is_empty() => wire.push(0),
            Self::Text => {
                for string in unescape(text)?.chunks(255) {
                    wire.push(string.len() as u8);
                    wire.extend(string);
                }
            }
        }
        Some(())
    }

    /// Names the kind for an error message, such as "an IPv4 address".
    pub fn description(self) -> &'static str {
        match self {
            Self::Name => "a domain name",
            Self::Ipv4 => "an IPv4 address",
            Self::Ipv6 => "an IPv6 address",
            Self::Short => "a number up to 65535",
            Self::Seconds => "a 32-bit number",
            Self::Text => "valid text",
        }
    }
}

/// Reads a number of seconds, or a sum with units such as `1h30m`.
fn seconds(text: &str) -> Option<u32> {
    const UNITS: [(char, u32); 5] =
        [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    let term = |term: &str| {
        let mut with_unit = UNITS.iter().filter_map(|&(letter, unit)| {
            Some((term.strip_suffix([letter, letter.to_ascii_uppercase()])?, unit))
        });
        let (digits, unit) = with_unit.next().unwrap_or((term, 1));
        digits.parse::<u32>().ok()?.checked_mul(unit)
    };
    let mut terms = text.split_inclusive(|c: char| !c.is_ascii_digit());
    let first = term(terms.next()?)?;
    terms.try_fold(first, |sum, text| sum.checked_add(term(text)?))
}

/// Replaces the escapes of a zone file, `\X` and `\DDD` (RFC 1035, 5.1).
pub(super) fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, len) = match rest {
            [] => return Some(bytes),
            [b'\\'] => return None,
            [b'\\', b'0'..=b'9', ..] => (str::from_utf8(rest.get(1..4)?).ok()?.parse().ok()?, 4),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
}
