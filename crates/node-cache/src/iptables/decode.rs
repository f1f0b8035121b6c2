//! Reads a rule of either back end, to tell NodeLocal DNSCache's from an operator's.
//!
//! Each of NodeLocal's has the form `-p PROTOCOL -d ADDRESS --dport PORT -j TARGET`, or the same
//! for the source, and perhaps a comment. A rule with anything else in it does not decode.

use std::net::IpAddr;

use super::opening::{EXTENSION_HEADER, EntryLayout, entry_header};
use crate::family::{End, Family, Protocol, octets};
use crate::netlink::{attribute, attributes};
use crate::nftables::attribute::*;
use crate::nftables::{NETWORK, TRANSPORT, address_offset, port_offset};

/// How `-j NOTRACK` is stored by newer kernels: as `CT` with NOTRACK and NOTRACK_ALIAS.
const CT_NOTRACK: u16 = 3;

const IPV4_PROTOCOL_OFFSET: u32 = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Accept,
    Notrack,
}

pub struct Decoded<'a> {
    pub port: u16,
    pub comment: Option<&'a [u8]>,
    pub target: Target,
}

/// Each part may be found once.
#[derive(Default)]
struct Parts<'a> {
    address: Option<End>,
    protocol: Option<Protocol>,
    port: Option<(End, u16)>,
    comment: Option<&'a [u8]>,
    target: Option<Target>,
}

/// Reads a `struct ipt_entry` or `ip6t_entry`, with the matches and the target that follow it.
pub fn from_legacy(entry: &[u8], address: IpAddr) -> Option<Decoded<'_>> {
    let mut forms = End::BOTH.into_iter().flat_map(|end| Protocol::BOTH.map(|one| (end, one)));
    let (end, protocol) =
        forms.find(|&(end, protocol)| entry.starts_with(&entry_header(address, end, protocol)))?;
    let mut parts = Parts { address: Some(end), protocol: Some(protocol), ..Parts::default() };
    let mut rest = entry.get(EntryLayout::of(Family::of(address)).size..)?;
    while let Some(size) = short(rest, 0) {
        let (extension, after) = rest.split_at_checked(size.into())?;
        let (header, data) = extension.split_at_checked(EXTENSION_HEADER)?;
        parts.add_extension(text(&header[2..EXTENSION_HEADER - 1]), data)?;
        rest = after;
    }
    parts.finish()
}

/// Reads the attributes of an nftables rule.
pub fn from_nftables(rule: &[u8], address: IpAddr) -> Option<Decoded<'_>> {
    let mut parts = Parts::default();
    // Some versions of iptables keep the comment in the user data, after a type and a length.
    if let Some([0, _, comment @ ..]) = attribute(rule, RULE_USERDATA) {
        parts.comment = Some(text(comment));
    }
    let mut loaded = None;
    for (_, expression) in attributes(attribute(rule, RULE_EXPRESSIONS)?) {
        let data = attribute(expression, EXPR_DATA).unwrap_or_default();
        let number = |kind| Some(u32::from_be_bytes(*attribute(data, kind)?.first_chunk()?));
        let value = |kind| attribute(attribute(data, kind)?, DATA_VALUE);
        match text(attribute(expression, EXPR_NAME)?) {
            b"payload" if number(PAYLOAD_DREG).is_some() => {
                loaded = Some(Field::Header {
                    base: number(PAYLOAD_BASE)?,
                    offset: number(PAYLOAD_OFFSET)?,
                });
            }
            b"meta" if number(META_KEY)? == libc::NFT_META_L4PROTO as u32 => {
                loaded = Some(Field::Protocol);
            }
            // Older versions mask even a whole address.
            b"bitwise" if value(BITWISE_MASK)?.iter().all(|&byte| byte == 0xff) => {}
            b"cmp" if number(CMP_OP)? == libc::NFT_CMP_EQ as u32 => {
                parts.add_comparison(loaded.take()?, value(CMP_DATA)?, address)?;
            }
            b"match" | b"target" => {
                parts.add_extension(
                    text(attribute(data, MATCH_NAME)?),
                    attribute(data, MATCH_INFO)?,
                )?;
            }
            b"immediate" => {
                let verdict = attribute(attribute(data, IMMEDIATE_DATA)?, DATA_VERDICT)?;
                let accepts = attribute(verdict, VERDICT_CODE)? == libc::NF_ACCEPT.to_be_bytes();
                once(&mut parts.target, accepts.then_some(Target::Accept)?)?;
            }
            b"notrack" => once(&mut parts.target, Target::Notrack)?,
            b"counter" => {}
            _ => return None,
        }
    }
    parts.finish()
}

/// What an nftables expression has loaded from the packet.
enum Field {
    Protocol,
    Header { base: u32, offset: u32 },
}

impl<'a> Parts<'a> {
    fn add_comparison(&mut self, field: Field, value: &[u8], address: IpAddr) -> Option<()> {
        let family = Family::of(address);
        match (field, value) {
            // Some versions read IPv4's protocol from its header.
            (
                Field::Protocol | Field::Header { base: NETWORK, offset: IPV4_PROTOCOL_OFFSET },
                &[number],
            ) => {
                let protocol = Protocol::BOTH.into_iter().find(|&one| one as u8 == number)?;
                once(&mut self.protocol, protocol)
            }
            (Field::Header { base: NETWORK, offset }, _) if value == octets(address) => {
                let mut ends = End::BOTH.into_iter();
                once(&mut self.address, ends.find(|&end| address_offset(family, end) == offset)?)
            }
            (Field::Header { base: TRANSPORT, offset }, &[high, low]) => {
                let end = End::BOTH.into_iter().find(|&end| port_offset(end) == offset)?;
                once(&mut self.port, (end, u16::from_be_bytes([high, low])))
            }
            _ => None,
        }
    }

    /// A match or a target, which both back ends store alike.
    fn add_extension(&mut self, name: &[u8], data: &'a [u8]) -> Option<()> {
        match name {
            b"comment" => once(&mut self.comment, text(data)),
            // A range of source ports, one of destination ports, and then flags.
            b"tcp" | b"udp" if data.get(8..)?.iter().all(|&byte| byte == 0) => {
                let range = |offset| short(data, offset).zip(short(data, offset + 2));
                match (range(0)?, range(4)?) {
                    ((0, u16::MAX), (first, last)) if first == last => {
                        once(&mut self.port, (End::Destination, first))
                    }
                    ((first, last), (0, u16::MAX)) if first == last => {
                        once(&mut self.port, (End::Source, first))
                    }
                    _ => None,
                }
            }
            b"NOTRACK" => once(&mut self.target, Target::Notrack),
            b"CT" if short(data, 0)? == CT_NOTRACK => once(&mut self.target, Target::Notrack),
            b"" if data.starts_with(&(-libc::NF_ACCEPT - 1).to_ne_bytes()) => {
                once(&mut self.target, Target::Accept)
            }
            _ => None,
        }
    }

    fn finish(self) -> Option<Decoded<'a>> {
        let (end, port) = self.port?;
        let decoded = Decoded { port, comment: self.comment, target: self.target? };
        (self.protocol.is_some() && self.address == Some(end)).then_some(decoded)
    }
}

fn once<T>(part: &mut Option<T>, value: T) -> Option<()> {
    part.replace(value).is_none().then_some(())
}

fn short(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// A C string, without its end.
fn text(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}
