//! The `template` directive.
//!
//! A record is split into its fields when the Corefile is loaded. What a client sends can only
//! fill in part of one field, so it cannot add a field or a record.

use std::net::{Ipv4Addr, Ipv6Addr};

use hickory_proto::serialize::txt::parse_ttl;
use portolan_wire::{Class, NameBuf, Rcode, Section, Type};

use super::{Pattern, Zones};

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub class: Class,
    pub rtype: Type,
    pub zones: Zones,
    /// With none, every name matches.
    pub patterns: Vec<Pattern>,
    pub records: Vec<RecordTemplate>,
    pub rcode: Rcode,
    /// An extended error's code and text.
    pub ederror: Option<(u16, String)>,
    pub fallthrough: Zones,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordTemplate {
    pub section: Section,
    pub owner: Field,
    pub ttl: Field,
    /// `None` is `{{ .Class }}`.
    pub class: Option<Class>,
    pub rtype: Type,
    pub data: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// In wire form.
    Fixed(Vec<u8>),
    Filled(FieldKind, Vec<Piece>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Zone,
    Name,
    Class,
    Type,
    Remote,
    /// The whole match is group 0.
    Match(usize),
    Group(String),
    /// The name in the client's own letter case.
    QuestionName,
    QuestionType,
    QuestionClass,
    MessageId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Name,
    Ipv4,
    Ipv6,
    Short,
    /// A 32-bit number, which may have units as in `1h`.
    Seconds,
    /// Character strings: one, or more if the text is past 255 bytes.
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
            Self::Seconds => wire.extend(parse_ttl(text).ok()?.to_be_bytes()),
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

/// RFC 1035, 5.1.
fn unescape(text: &str) -> Option<Vec<u8>> {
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
