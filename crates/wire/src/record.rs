//! One uncompressed record, and where the names lie in each type's data.

use std::fmt::{self, Write};
use std::net::IpAddr;

use crate::{Class, Name, Type};

/// Each record of a message is in one of these sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// These records answer the question.
    Answer,
    /// These records say whose zone it is, as the SOA of a denial does.
    Authority,
    /// These records may save the client a query, and may be left out.
    Additional,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Answer, Self::Authority, Self::Additional];
}

/// A record borrows its owner and its data. It is displayed as a line of a zone file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub section: Section,
    pub owner: Name<'a>,
    pub rtype: Type,
    pub class: Class,
    /// The record may be cached for this many seconds.
    pub ttl: u32,
    /// The data is in wire form, with no compression.
    pub data: &'a [u8],
}

/// Record data that is `skip` bytes, then `names` names, then anything.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub skip: usize,
    pub names: usize,
}

impl Layout {
    /// The types whose names we compress: only those of RFC 1035 (RFC 3597, 4).
    #[inline]
    pub fn compressible(rtype: Type) -> Option<Self> {
        let (skip, names) = match rtype {
            Type::NS | Type::CNAME | Type::PTR => (0, 1),
            Type::MD | Type::MF | Type::MB | Type::MG | Type::MR => (0, 1),
            Type::SOA | Type::MINFO => (0, 2),
            Type::MX => (2, 1),
            _ => return None,
        };
        Some(Self { skip, names })
    }

    /// The types whose names other servers are known to compress.
    pub fn of(rtype: Type, data: &[u8]) -> Option<Self> {
        let (skip, names) = match rtype {
            Type::NXT | Type::DNAME => (0, 1),
            Type::RP => (0, 2),
            Type::AFSDB | Type::RT | Type::KX => (2, 1),
            Type::PX => (2, 2),
            Type::SRV => (6, 1),
            Type::SIG => (18, 1),
            Type::NAPTR => {
                let past_string = |at, _| at + 1 + data.get(at).map_or(0, |&len| usize::from(len));
                ((0..3).fold(4, past_string), 1)
            }
            _ => return Self::compressible(rtype),
        };
        Some(Self { skip, names })
    }
}

impl Type {
    /// Returns whether data of this type has a name in it, which [`Record::target`] gives.
    pub fn holds_name(self) -> bool {
        Layout::of(self, &[]).is_some()
    }
}

impl<'a> Record<'a> {
    /// Returns the address in an A or AAAA record.
    pub fn address(&self) -> Option<IpAddr> {
        match self.rtype {
            Type::A => <[u8; 4]>::try_from(self.data).ok().map(IpAddr::from),
            Type::AAAA => <[u8; 16]>::try_from(self.data).ok().map(IpAddr::from),
            _ => None,
        }
    }

    /// Returns the first name in the data, as in CNAME, PTR, NS, MX, SRV or SOA.
    pub fn target(&self) -> Option<Name<'a>> {
        self.split_target().map(|(_, target, _)| target)
    }

    /// Returns the data ahead of [`Self::target`], the target, and the data behind it.
    pub fn split_target(&self) -> Option<(&'a [u8], Name<'a>, &'a [u8])> {
        let (before, rest) = self.data.split_at_checked(Layout::of(self.rtype, self.data)?.skip)?;
        let (target, after) = Name::split_from(rest)?;
        Some((before, target, after))
    }

    /// Returns the last field of an SOA record, which limits how long a denial is cached.
    pub fn soa_minimum(&self) -> Option<u32> {
        self.data.last_chunk().filter(|_| self.rtype == Type::SOA).copied().map(u32::from_be_bytes)
    }

    /// Returns the data as a zone file has it. Rare types take the form of RFC 3597, 5.
    pub fn data_text(&self) -> String {
        self.known_data_text().unwrap_or_else(|| {
            let hex: String = self.data.iter().map(|byte| format!("{byte:02x}")).collect();
            format!("\\# {} {hex}", self.data.len()).trim_end().to_owned()
        })
    }

    fn known_data_text(&self) -> Option<String> {
        let mut words = Vec::new();
        match self.rtype {
            Type::A | Type::AAAA => words.push(self.address()?.to_string()),
            Type::NS | Type::CNAME | Type::DNAME | Type::PTR | Type::MX | Type::SRV => {
                let (numbers, target, []) = self.split_target()? else { return None };
                let numbers = numbers.as_chunks().0.iter();
                words.extend(numbers.map(|&number| u16::from_be_bytes(number).to_string()));
                words.push(target.to_string());
            }
            Type::SOA => {
                let (primary, rest) = Name::split_from(self.data)?;
                let (mailbox, numbers) = Name::split_from(rest).filter(|(_, n)| n.len() == 20)?;
                let numbers = numbers.as_chunks().0.iter();
                words.extend([primary.to_string(), mailbox.to_string()]);
                words.extend(numbers.map(|&number| u32::from_be_bytes(number).to_string()));
            }
            Type::TXT | Type::HINFO if !self.data.is_empty() => {
                let mut rest = self.data;
                while let Some((&len, tail)) = rest.split_first() {
                    let (string, tail) = tail.split_at_checked(len.into())?;
                    words.push(quoted(string));
                    rest = tail;
                }
            }
            _ => return None,
        }
        Some(words.join(" "))
    }
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => _ = write!(text, "\\{byte:03}"),
        }
    }
    text + "\""
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {} {}", self.owner, self.ttl, self.class, self.rtype, self.data_text())
    }
}
