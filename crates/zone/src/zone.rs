//! A zone as one run of bytes, with a hash table of its names.
//!
//! Each name is a node: the name's length, its flags, the length of its records, the name in lower
//! case, and the records. Each record is its type, TTL, length and data.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use portolan_wire::{Class, Name, NameBuf, Record, Section, Type};

use crate::Soa;

/// What a lookup must know about a node, besides its records.
pub(crate) mod flag {
    /// It has NS records, and is not the apex.
    pub const DELEGATION: u8 = 1;
    pub const DNAME: u8 = 2;
    pub const CNAME: u8 = 4;
    /// It lies below a delegation or a DNAME, so it serves only as glue.
    pub const OCCLUDED: u8 = 8;
    /// The name `*` exists below it.
    pub const HAS_WILDCARD: u8 = 16;
}

pub(crate) const NODE_HEADER: usize = 6;
pub(crate) const RECORD_HEADER: usize = 8;

/// A zone never changes. Its apex is the first node, and its SOA the first record of that node.
#[derive(Clone)]
pub struct Zone {
    pub(crate) origin: NameBuf,
    pub(crate) bytes: Box<[u8]>,
    /// Gives the place in `bytes` of each node.
    pub(crate) index: HashTable<u32>,
    pub(crate) hasher: RandomState,
    /// The place of each node that has an NSEC record, in the canonical order of their names.
    pub(crate) nsec_owners: Box<[u32]>,
    pub(crate) soa: Soa,
    pub(crate) records: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub name: &'a [u8],
    pub flags: u8,
    pub records: Records<'a>,
}

/// A node's records. Those of one type are neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a>(pub &'a [u8]);

#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub rtype: Type,
    pub ttl: u32,
    pub data: &'a [u8],
}

impl Zone {
    /// Returns the zone's name, in lower case.
    #[inline]
    pub fn origin(&self) -> Name<'_> {
        self.origin.as_name()
    }

    /// Returns the numbers of its SOA record.
    pub fn soa(&self) -> Soa {
        self.soa
    }

    pub fn record_count(&self) -> usize {
        self.records
    }

    /// Returns every record: the SOA first, and then by name in the order written.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut cursor = Cursor::default();
        std::iter::from_fn(move || self.next_record(&mut cursor))
    }

    /// Gives the SOA record other numbers.
    pub(crate) fn set_soa(&mut self, soa: Soa) {
        let soa_at = NODE_HEADER + self.origin().as_bytes().len();
        let end = soa_at + RECORD_HEADER + self.soa_record().data.len();
        soa.write(&mut self.bytes[..end]);
        self.soa = soa;
    }

    /// Returns a hash of all its records. It means nothing to another process.
    pub(crate) fn digest(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(&self.bytes)
    }

    #[inline]
    pub(crate) fn apex(&self) -> Node<'_> {
        Node::read(&self.bytes)
    }

    #[inline]
    pub(crate) fn soa_record(&self) -> Stored<'_> {
        self.apex().records.next().expect("the builder takes no zone without an SOA record")
    }

    /// `name` is in lower case.
    #[inline]
    pub(crate) fn node(&self, name: &[u8]) -> Option<Node<'_>> {
        let node = |&at: &u32| Node::read(&self.bytes[at as usize..]);
        self.index.find(self.hasher.hash_one(name), |at| node(at).name == name).map(node)
    }

    pub(crate) fn next_record(&self, cursor: &mut Cursor) -> Option<Record<'_>> {
        loop {
            let node = Node::read(self.bytes.get(cursor.node..).filter(|rest| !rest.is_empty())?);
            if let Some(stored) = Records(&node.records.0[cursor.record..]).next() {
                cursor.record += RECORD_HEADER + stored.data.len();
                return Some(stored.record(Section::Answer, Name::split_from(node.name)?.0));
            }
            let len = NODE_HEADER + node.name.len() + node.records.0.len();
            *cursor = Cursor { node: cursor.node + len, record: 0 };
        }
    }
}

/// A place among a zone's records, which borrows nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    node: usize,
    record: usize,
}

impl<'a> Node<'a> {
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Self {
        let (&[name_len, flags, len @ ..], rest) =
            bytes.split_first_chunk::<NODE_HEADER>().expect("a node begins with its header");
        let (name, rest) = rest.split_at(name_len.into());
        Self { name, flags, records: Records(&rest[..u32::from_ne_bytes(len) as usize]) }
    }

    #[inline]
    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// A node with none exists only because of the names below it.
    #[inline]
    pub fn has_records(self) -> bool {
        !self.records.0.is_empty()
    }

    #[inline]
    pub fn set(self, rtype: Type) -> impl Iterator<Item = Stored<'a>> + Clone {
        let from_first = self.records.skip_while(move |stored| stored.rtype != rtype);
        from_first.take_while(move |stored| stored.rtype == rtype)
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Stored<'a>;

    #[inline]
    fn next(&mut self) -> Option<Stored<'a>> {
        let (&[t0, t1, l0, l1, ttl @ ..], rest) = self.0.split_first_chunk::<RECORD_HEADER>()?;
        let data;
        (data, self.0) = rest.split_at(u16::from_ne_bytes([l0, l1]).into());
        Some(Stored {
            rtype: Type(u16::from_ne_bytes([t0, t1])),
            ttl: u32::from_ne_bytes(ttl),
            data,
        })
    }
}

impl<'a> Stored<'a> {
    pub fn write(self, out: &mut Vec<u8>) {
        out.extend(self.rtype.0.to_ne_bytes());
        out.extend((self.data.len() as u16).to_ne_bytes());
        out.extend(self.ttl.to_ne_bytes());
        out.extend(self.data);
    }

    #[inline]
    pub fn record(self, section: Section, owner: Name<'a>) -> Record<'a> {
        let Self { rtype, ttl, data } = self;
        Record { section, owner, rtype, class: Class::IN, ttl, data }
    }

    #[inline]
    pub fn target(self) -> Option<Name<'a>> {
        self.record(Section::Answer, Name::ROOT).target()
    }
}
