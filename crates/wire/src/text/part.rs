//! The wire form of each part of a record's data.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use data_encoding::BASE64;
use ipnet::IpNet;

use super::field::unescape;
use super::numbers::parse_hex;
use super::words::{Words, parse_type};
use super::{location, service};

/// One or more words, which are encoded together.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Byte,
    Short,
    Long,
    Name,
    /// A DNSSEC algorithm, by number or by name.
    Algorithm,
    CertificateType,
    CoveredType,
    /// `YYYYMMDDHHMMSS`, or seconds since 1970.
    Time,
    /// Letters and digits, behind their length.
    Tag,
    /// Text that ends the record, and so needs no length.
    Unprefixed,
    TwoStrings,
    /// This many bytes, with hyphens between them.
    Eui(usize),
    Locator,
    Gateway,
    Relay,
    // Each of these takes all the remaining words.
    Hex,
    Base64,
    OptionalBase64,
    Generic,
    TypeBitmap,
    Prefixes,
    HostIdentity,
    Location,
    ServiceParameters,
}

#[rustfmt::skip]
const ALGORITHMS: &[(&str, u8)] = &[
    ("RSAMD5", 1), ("DH", 2), ("DSA", 3), ("RSASHA1", 5), ("DSA-NSEC3-SHA1", 6), ("RSASHA1-NSEC3-SHA1", 7),
    ("RSASHA256", 8), ("RSASHA512", 10), ("ECC-GOST", 12), ("ECDSAP256SHA256", 13), ("ECDSAP384SHA384", 14),
    ("ED25519", 15), ("ED448", 16), ("INDIRECT", 252), ("PRIVATEDNS", 253), ("PRIVATEOID", 254),
];

/// RFC 4398, 2.1.
#[rustfmt::skip]
const CERTIFICATE_TYPES: &[(&str, u16)] = &[
    ("PKIX", 1), ("SPKI", 2), ("PGP", 3), ("IPKIX", 4), ("IPIX", 4), ("ISPKI", 5), ("IPGP", 6), ("ACPKIX", 7),
    ("IACPKIX", 8), ("URI", 253), ("OID", 254),
];

impl Part {
    pub fn encode(self, words: &mut Words<'_>, wire: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Byte => wire.push(words.parsed()?),
            Self::Short => wire.extend(words.parsed::<u16>()?.to_be_bytes()),
            Self::Long => wire.extend(words.parsed::<u32>()?.to_be_bytes()),
            Self::Name => words.name(wire)?,
            Self::Algorithm => wire.push(number(words.next()?, ALGORITHMS)?),
            Self::CertificateType => {
                wire.extend(number(words.next()?, CERTIFICATE_TYPES)?.to_be_bytes());
            }
            Self::CoveredType => wire.extend(parse_type(words.next()?)?.0.to_be_bytes()),
            Self::Time => wire.extend(time(words.next()?)?.to_be_bytes()),
            Self::Tag => string(words.next().filter(|tag| !tag.is_empty())?, wire)?,
            Self::Unprefixed => wire.extend(unescape(words.next()?)?),
            Self::TwoStrings => {
                // CoreDNS turns any number of words into two strings, and splits a lone word at its
                // first blank.
                let first = words.next()?;
                let others = words.peek().and_then(|_| words.joined(" "));
                let lone = || first.split_once(' ').unwrap_or((first, ""));
                let (first, second) = others.as_deref().map_or_else(lone, |others| (first, others));
                string(first, wire).and(string(second, wire))?;
            }
            Self::Eui(len) => wire.extend(groups(words.next()?, '-', 2, len)?),
            Self::Locator => wire.extend(groups(words.next()?, ':', 4, 4)?),
            Self::Gateway => {
                let kind = words.parsed()?;
                wire.extend([kind, words.parsed()?]);
                gateway(kind, words, wire)?;
            }
            Self::Relay => {
                let is_optional = words.parsed::<u8>().filter(|&flag| flag < 2)?;
                let kind = words.parsed::<u8>()?;
                wire.push(is_optional << 7 | kind);
                gateway(kind, words, wire)?;
            }
            Self::Hex => wire.extend(parse_hex(&words.joined("")?)?),
            Self::OptionalBase64 if words.peek().is_none() => {}
            Self::Base64 | Self::OptionalBase64 => wire.extend(base64(&words.joined("")?)?),
            Self::Generic => {
                let len = words.parsed::<usize>()?;
                if len > 0 {
                    wire.extend(parse_hex(&words.joined("")?).filter(|data| data.len() == len)?);
                }
            }
            Self::TypeBitmap => type_bitmap(words, wire)?,
            Self::Prefixes => {
                while let Some(text) = words.next() {
                    prefix(text, wire)?;
                }
            }
            Self::HostIdentity => host_identity(words, wire)?,
            Self::Location => location::encode(words, wire)?,
            Self::ServiceParameters => service::encode(words, wire)?,
        }
        Some(())
    }
}

fn number<T: Copy + std::str::FromStr>(text: &str, names: &[(&str, T)]) -> Option<T> {
    let named = names.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    named.map(|&(_, number)| number).or_else(|| text.parse().ok())
}

fn base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.as_bytes()).ok()
}

fn string(text: &str, wire: &mut Vec<u8>) -> Option<()> {
    let bytes = unescape(text)?;
    wire.push(bytes.len().try_into().ok()?);
    wire.extend(bytes);
    Some(())
}

/// Reads `count` groups of hexadecimal digits, each `width` long.
fn groups(text: &str, separator: char, width: usize, count: usize) -> Option<Vec<u8>> {
    let groups = text.split(separator);
    let is_even = groups.clone().count() == count && groups.clone().all(|one| one.len() == width);
    parse_hex(&groups.collect::<String>()).filter(|_| is_even)
}

/// RFC 4034, 3.2. The result wraps around in 2106.
fn time(text: &str) -> Option<u32> {
    if text.len() != 14 {
        return text.parse().ok();
    }
    let field = |at: usize, len, range: std::ops::RangeInclusive<u64>| {
        text.get(at..at + len)?.parse().ok().filter(|number| range.contains(number))
    };
    let (year, month, day) =
        (field(0, 4, 1970..=9999)?, field(4, 2, 1..=12)?, field(6, 2, 1..=31)?);
    // With years that begin in March, the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    let hours = 24 * (days - DAYS_TO_1970) + field(8, 2, 0..=23)?;
    Some((60 * (60 * hours + field(10, 2, 0..=59)?) + field(12, 2, 0..=59)?) as u32)
}

/// What [`time`] counts for the first of January 1970.
const DAYS_TO_1970: u64 = 719_469;

/// RFC 4025, 2.5, and RFC 8777, 4.2.4.
fn gateway(kind: u8, words: &mut Words<'_>, wire: &mut Vec<u8>) -> Option<()> {
    match kind {
        0 => _ = words.next().filter(|&text| text == ".")?,
        1 => wire.extend(words.parsed::<Ipv4Addr>()?.octets()),
        2 => wire.extend(words.parsed::<Ipv6Addr>()?.octets()),
        3 => words.name(wire)?,
        _ => return None,
    }
    Some(())
}

/// RFC 4034, 4.1.2.
fn type_bitmap(words: &mut Words<'_>, wire: &mut Vec<u8>) -> Option<()> {
    let mut types = BTreeSet::new();
    while let Some(text) = words.next() {
        types.insert(parse_type(text)?.0.to_be_bytes());
    }
    for window in Vec::from_iter(types).chunk_by(|a, b| a[0] == b[0]) {
        let &[number, highest] = window.last()?;
        let mut bits = vec![0; usize::from(highest / 8) + 1];
        window.iter().for_each(|&[_, low]| bits[usize::from(low / 8)] |= 0x80 >> (low % 8));
        wire.extend([number, bits.len() as u8]);
        wire.extend(bits);
    }
    Some(())
}

/// RFC 3123, 4.
fn prefix(text: &str, wire: &mut Vec<u8>) -> Option<()> {
    let (negation, text) = text.strip_prefix('!').map_or((0, text), |rest| (0x80, rest));
    let (family, network) = text.split_once(':')?;
    let network: IpNet = network.parse().ok()?;
    let (family, mut address) = match (family, network) {
        ("1", IpNet::V4(v4)) => (1, v4.addr().octets().to_vec()),
        ("2", IpNet::V6(v6)) => (2, v6.addr().octets().to_vec()),
        _ => return None,
    };
    while address.pop_if(|byte| *byte == 0).is_some() {}
    wire.extend([0, family, network.prefix_len(), negation | address.len() as u8]);
    wire.extend(address);
    Some(())
}

/// RFC 8005, 5.
fn host_identity(words: &mut Words<'_>, wire: &mut Vec<u8>) -> Option<()> {
    let (algorithm, tag, key) =
        (words.parsed()?, parse_hex(words.next()?)?, base64(words.next()?)?);
    wire.extend([u8::try_from(tag.len()).ok()?, algorithm]);
    wire.extend(u16::try_from(key.len()).ok()?.to_be_bytes());
    wire.extend([tag, key].concat());
    while words.peek().is_some() {
        words.name(wire)?;
    }
    Some(())
}
