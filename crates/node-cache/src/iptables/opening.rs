//! One of NodeLocal DNSCache's ACCEPT rules, as each of iptables' back ends stores it.

use std::net::IpAddr;

use portolan_wire::DNS_PORT;

use crate::family::{End, Family, Protocol, octets};
use crate::nftables::Rule;

pub const COMMENT: &[u8] = b"NodeLocal DNS Cache: allow DNS traffic";

/// The size of `struct xt_comment_info`.
const COMMENT_SIZE: usize = 256;

/// The size of the header of a legacy match or target: its size, name and revision.
pub const EXTENSION_HEADER: usize = 32;

/// As `-p PROTOCOL -d ADDRESS --dport 53 -j ACCEPT`, or the same for the source.
pub struct Opening {
    address: IpAddr,
    protocol: Protocol,
    end: End,
}

/// Where `struct ipt_entry` and `struct ip6t_entry` keep their fields, on a 64-bit machine.
pub struct EntryLayout {
    protocol: usize,
    /// The offset of the target, and then that of the next entry.
    pub offsets: usize,
    pub counters: usize,
    pub size: usize,
}

impl EntryLayout {
    pub fn of(family: Family) -> Self {
        family.choose(
            Self { protocol: 80, offsets: 88, counters: 96, size: 112 },
            Self { protocol: 128, offsets: 140, counters: 152, size: 168 },
        )
    }
}

impl Opening {
    /// The rules for queries to `address`, or else for replies from it.
    pub fn both(address: IpAddr, for_queries: bool) -> [Self; 2] {
        let end = if for_queries { End::Destination } else { End::Source };
        Protocol::BOTH.map(|protocol| Self { address, protocol, end })
    }

    pub fn for_nftables(&self) -> Rule {
        let rule = Rule::new(Family::of(self.address)).address_is(self.end, self.address);
        let rule = rule.protocol_is(self.protocol).port_is(self.end, DNS_PORT);
        rule.iptables_comment(&comment()).counter().accept()
    }

    pub fn for_legacy(&self) -> Vec<u8> {
        let layout = EntryLayout::of(Family::of(self.address));
        let mut entry = entry_header(self.address, self.end, self.protocol);
        entry.resize(layout.size, 0);

        let (dns, any) = ([DNS_PORT; 2], [0, u16::MAX]);
        let ranges = if self.end == End::Source { [dns, any] } else { [any, dns] };
        let mut ports: Vec<_> =
            ranges.as_flattened().iter().flat_map(|p| p.to_ne_bytes()).collect();
        ports.resize(16, 0);
        entry.extend(extension(if self.protocol == Protocol::Udp { "udp" } else { "tcp" }, &ports));
        entry.extend(extension("comment", &comment()));

        let target = entry.len() as u16;
        entry.extend(extension("", &[(-libc::NF_ACCEPT - 1).to_ne_bytes(), [0; 4]].concat()));
        let offsets = [target, entry.len() as u16].map(u16::to_ne_bytes);
        put(&mut entry, layout.offsets, offsets.as_flattened());
        entry
    }
}

/// The `struct ipt_ip` or `ip6t_ip6` that tests one address and the protocol, and nothing else.
pub fn entry_header(address: IpAddr, end: End, protocol: Protocol) -> Vec<u8> {
    let family = Family::of(address);
    // The source, the destination, the mask of each, and then the interfaces.
    let mut header = vec![0; EntryLayout::of(family).protocol];
    let size = family.address_size() as usize;
    let at = if end == End::Source { 0 } else { size };
    put(&mut header, at, &octets(address));
    header[at + 2 * size..][..size].fill(0xff);
    header.extend((protocol as u16).to_ne_bytes());
    // The flags, and those that invert a test. IPv6 ignores the protocol without IP6T_F_PROTO.
    header.extend(family.choose(&[0, 0][..], &[0, 1, 0]));
    header
}

fn comment() -> [u8; COMMENT_SIZE] {
    let mut padded = [0; COMMENT_SIZE];
    put(&mut padded, 0, COMMENT);
    padded
}

fn extension(name: &str, data: &[u8]) -> Vec<u8> {
    let mut header = [0; EXTENSION_HEADER];
    put(&mut header, 0, &((EXTENSION_HEADER + data.len()) as u16).to_ne_bytes());
    put(&mut header, 2, name.as_bytes());
    [&header, data].concat()
}

pub fn put(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..][..value.len()].copy_from_slice(value);
}
