//! One nftables rule: a row of tests and actions, which ends at the first test that fails.

use std::net::{IpAddr, SocketAddr};

use super::attribute::*;
use crate::family::{End, Family, Protocol, octets};
use crate::netlink::Attributes;

/// The first of the 32-bit registers. A longer value runs on into those after it.
const REGISTER: u32 = libc::NFT_REG32_00 as u32;

pub const NETWORK: u32 = libc::NFT_PAYLOAD_NETWORK_HEADER as u32;
pub const TRANSPORT: u32 = libc::NFT_PAYLOAD_TRANSPORT_HEADER as u32;

const DYNSET_OP_DELETE: i32 = 2;

// The numbers that `nft` gives its data types. Those of a concatenation take `TYPE_BITS` each.
const TYPE_IPV4_ADDRESS: u32 = 7;
const TYPE_IPV6_ADDRESS: u32 = 8;
const TYPE_ETHER_TYPE: u32 = 10;
const TYPE_PROTOCOL: u32 = 12;
const TYPE_PORT: u32 = 13;
const TYPE_BITS: u32 = 6;

const LOOPBACK_INDEX: u32 = 1;
const UNTRACKED_STATE: u32 = 1 << 6;

const IPV4_SOURCE_OFFSET: u32 = 12;
const IPV6_SOURCE_OFFSET: u32 = 8;
const TCP_FLAGS_OFFSET: u32 = 13;
const SYN: u8 = 0x02;
const ACK: u8 = 0x10;

/// What a set's elements are.
#[derive(Clone, Copy)]
pub enum Key {
    /// The same for every packet that a table sees.
    Family,
    AddressAndProtocol(End),
    SourceAddressAndPort,
}

impl Key {
    /// The kernel only keeps the type, which `nft` needs in order to print the set.
    pub(super) fn type_and_size(self, family: Family) -> (u32, u32) {
        let address = family.choose(TYPE_IPV4_ADDRESS, TYPE_IPV6_ADDRESS) << TYPE_BITS;
        match self {
            Self::Family => (TYPE_ETHER_TYPE, 2),
            Self::AddressAndProtocol(_) => (address | TYPE_PROTOCOL, family.address_size() + 4),
            Self::SourceAddressAndPort => (address | TYPE_PORT, family.address_size() + 4),
        }
    }
}

#[derive(Clone)]
pub struct Rule {
    family: Family,
    expressions: Attributes,
}

impl Rule {
    pub fn new(family: Family) -> Self {
        Self { family, expressions: Attributes::default() }
    }

    pub fn address_is(self, end: End, address: IpAddr) -> Self {
        self.load_address(end).equals(&octets(address))
    }

    /// Test the protocol first: not every one has ports.
    pub fn port_is(self, end: End, port: u16) -> Self {
        self.load_port(end, REGISTER).equals(&port.to_be_bytes())
    }

    pub fn protocol_is(self, protocol: Protocol) -> Self {
        self.load_meta(libc::NFT_META_L4PROTO, REGISTER).equals(&[protocol as u8])
    }

    pub fn end_is(self, end: End, protocol: Protocol, address: SocketAddr) -> Self {
        self.address_is(end, address.ip()).protocol_is(protocol).port_is(end, address.port())
    }

    pub fn came_by_loopback(self) -> Self {
        self.load_meta(libc::NFT_META_IIF, REGISTER).equals(&LOOPBACK_INDEX.to_ne_bytes())
    }

    pub fn untracked(self) -> Self {
        let state = fields().number(CT_DREG, REGISTER).number(CT_KEY, libc::NFT_CT_STATE as u32);
        self.push("ct", state).mask(&UNTRACKED_STATE.to_ne_bytes()).compare(false, &[0; 4])
    }

    /// Whether a TCP segment is the first of its connection.
    pub fn opens_connection(self, wanted: bool) -> Self {
        let flags = self.protocol_is(Protocol::Tcp).load(TRANSPORT, TCP_FLAGS_OFFSET, 1, REGISTER);
        flags.mask(&[SYN | ACK]).compare(wanted, &[SYN])
    }

    pub fn member(self, key: Key, set: &str, wanted: bool) -> Self {
        let lookup = fields()
            .text(LOOKUP_SET, set)
            .number(LOOKUP_SREG, REGISTER)
            .number(LOOKUP_FLAGS, u32::from(!wanted));
        self.load_key(key).push("lookup", lookup)
    }

    /// Adds the packet's key to a set, or starts its timeout again.
    pub fn refresh(self, key: Key, set: &str) -> Self {
        self.load_key(key).change_set(set, libc::NFT_DYNSET_OP_UPDATE)
    }

    /// Adds the packet's key to a set. One that is there keeps its timeout.
    pub fn add(self, key: Key, set: &str) -> Self {
        self.load_key(key).change_set(set, libc::NFT_DYNSET_OP_ADD)
    }

    pub fn delete(self, key: Key, set: &str) -> Self {
        self.load_key(key).change_set(set, DYNSET_OP_DELETE)
    }

    pub fn notrack(self) -> Self {
        self.push("notrack", fields())
    }

    /// The comment as iptables keeps it, which is a match that always passes.
    pub fn iptables_comment(self, comment: &[u8]) -> Self {
        self.push(
            "match",
            fields().text(MATCH_NAME, "comment").number(MATCH_REV, 0).bytes(MATCH_INFO, comment),
        )
    }

    pub fn counter(self) -> Self {
        self.push("counter", fields())
    }

    /// Ends this chain. The hook's later chains still see the packet.
    pub fn accept(self) -> Self {
        self.verdict(fields().number(VERDICT_CODE, libc::NF_ACCEPT as u32))
    }

    pub fn drop(self) -> Self {
        self.verdict(fields().number(VERDICT_CODE, libc::NF_DROP as u32))
    }

    pub fn goto(self, chain: &str) -> Self {
        self.verdict(
            fields().number(VERDICT_CODE, libc::NFT_GOTO as u32).text(VERDICT_CHAIN, chain),
        )
    }

    pub(super) fn into_expressions(self) -> Attributes {
        self.expressions
    }

    fn verdict(self, verdict: Attributes) -> Self {
        let register = fields().number(IMMEDIATE_DREG, libc::NFT_REG_VERDICT as u32);
        self.push("immediate", register.nest(IMMEDIATE_DATA, fields().nest(DATA_VERDICT, verdict)))
    }

    fn change_set(self, set: &str, operation: i32) -> Self {
        let change = fields().text(DYNSET_SET_NAME, set).number(DYNSET_OP, operation as u32);
        self.push("dynset", change.number(DYNSET_SREG_KEY, REGISTER))
    }

    fn load_key(self, key: Key) -> Self {
        let after_address = REGISTER + self.family.address_size() / 4;
        match key {
            Key::Family => self.load_meta(libc::NFT_META_PROTOCOL, REGISTER),
            Key::AddressAndProtocol(end) => {
                self.load_address(end).load_meta(libc::NFT_META_L4PROTO, after_address)
            }
            Key::SourceAddressAndPort => {
                self.load_address(End::Source).load_port(End::Source, after_address)
            }
        }
    }

    fn load_address(self, end: End) -> Self {
        let family = self.family;
        self.load(NETWORK, address_offset(family, end), family.address_size(), REGISTER)
    }

    fn load_port(self, end: End, register: u32) -> Self {
        self.load(TRANSPORT, port_offset(end), 2, register)
    }

    fn load(self, header: u32, offset: u32, size: u32, register: u32) -> Self {
        let place = fields().number(PAYLOAD_BASE, header).number(PAYLOAD_OFFSET, offset);
        self.push("payload", place.number(PAYLOAD_LEN, size).number(PAYLOAD_DREG, register))
    }

    fn load_meta(self, key: i32, register: u32) -> Self {
        self.push("meta", fields().number(META_DREG, register).number(META_KEY, key as u32))
    }

    fn mask(self, mask: &[u8]) -> Self {
        let registers = fields().number(BITWISE_SREG, REGISTER).number(BITWISE_DREG, REGISTER);
        let and = registers.number(BITWISE_LEN, mask.len() as u32).nest(BITWISE_MASK, value(mask));
        self.push("bitwise", and.nest(BITWISE_XOR, value(&vec![0; mask.len()])))
    }

    fn equals(self, constant: &[u8]) -> Self {
        self.compare(true, constant)
    }

    fn compare(self, equal: bool, constant: &[u8]) -> Self {
        let test = fields().number(CMP_SREG, REGISTER).number(CMP_OP, u32::from(!equal));
        self.push("cmp", test.nest(CMP_DATA, value(constant)))
    }

    fn push(self, name: &str, data: Attributes) -> Self {
        let expression = fields().text(EXPR_NAME, name).nest(EXPR_DATA, data);
        Self { expressions: self.expressions.nest(LIST_ELEM, expression), ..self }
    }
}

fn fields() -> Attributes {
    Attributes::default()
}

fn value(constant: &[u8]) -> Attributes {
    fields().bytes(DATA_VALUE, constant)
}

pub fn address_offset(family: Family, end: End) -> u32 {
    let source = family.choose(IPV4_SOURCE_OFFSET, IPV6_SOURCE_OFFSET);
    if end == End::Source { source } else { source + family.address_size() }
}

pub fn port_offset(end: End) -> u32 {
    if end == End::Source { 0 } else { 2 }
}
