//! Gathers a zone's records in any order, and lays them out for lookups.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use portolan_wire::{Class, Name, NameBuf, Record, Type};

use crate::dnssec::canonical_order;
use crate::zone::{NODE_HEADER, Node, RECORD_HEADER, Records, Stored, flag};
use crate::{Soa, Zone};

/// The most records in one zone, and the most bytes that it may take with its names.
const MAX_RECORDS: usize = 1_000_000;
const MAX_BYTES: usize = 64 << 20;

/// A record with more data than this might not fit in a message beside its zone's SOA.
const MAX_DATA: usize = 64_000;

const APEX: u32 = 0;

/// Takes records one by one, and makes a [`Zone`] of them.
pub struct Builder {
    origin: NameBuf,
    /// The names and records, in the order in which they came.
    arena: Vec<u8>,
    /// Each name comes after its parent.
    names: Vec<Owner>,
    /// Gives the place of each name in `names`.
    index: HashTable<u32>,
    hasher: RandomState,
    entries: Vec<Entry>,
    has_soa: bool,
}

#[derive(Clone, Copy)]
struct Owner {
    at: u32,
    parent: u32,
    len: u8,
    flags: u8,
    has_data: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    owner: u32,
    at: u32,
}

impl Owner {
    fn name(self, arena: &[u8]) -> &[u8] {
        &arena[self.at as usize..][..self.len.into()]
    }
}

impl Entry {
    fn stored(self, arena: &[u8]) -> Stored<'_> {
        Records(&arena[self.at as usize..]).next().expect("an entry points at a record")
    }
}

impl Builder {
    pub fn new(origin: Name<'_>) -> Self {
        let (arena, names, index, hasher, entries) = Default::default();
        let origin = origin.to_lowercase();
        let mut builder =
            Self { origin: origin.clone(), arena, names, index, hasher, entries, has_soa: false };
        builder.intern(origin.as_name());
        builder
    }

    /// Adds a record. It returns a remark if the record will not be served as it was written, and an
    /// error if the whole zone must be refused.
    pub fn add(&mut self, record: Record<'_>) -> Result<Option<&'static str>, String> {
        if record.class != Class::IN {
            return Ok(Some("its class is not IN, so it is left out"));
        }
        Self::check(record)?;
        if self.entries.len() == MAX_RECORDS {
            return Err(format!("the zone has more than {MAX_RECORDS} records; split it up"));
        }
        if self.arena.len() + NODE_HEADER * self.names.len() > MAX_BYTES {
            return Err(format!("the zone takes more than {} MiB; split it up", MAX_BYTES >> 20));
        }
        let Record { owner, rtype, ttl, data, .. } = record;
        let (owner, remark) = match rtype {
            Type::SOA if self.has_soa => return Ok(Some("only the first SOA record counts")),
            // CoreDNS treats any SOA as the zone's own, and files that serve several zones rely on
            // that.
            Type::SOA if owner != self.origin.as_name() => {
                (APEX, Some("the SOA record has another name than its zone; write `@`"))
            }
            _ if owner.is_within(self.origin.as_name()) => {
                (self.intern(owner.to_lowercase().as_name()), None)
            }
            _ => return Ok(Some("this name is outside the zone, so it is left out")),
        };
        let name = &mut self.names[owner as usize];
        let is_alias = name.flags & flag::CNAME != 0;
        // These two stand beside a CNAME in any signed zone.
        let is_data = !matches!(rtype, Type::RRSIG | Type::NSEC);
        let clashes = is_data && name.has_data && is_alias != (rtype == Type::CNAME);
        name.has_data |= is_data;
        name.flags |= match rtype {
            Type::NS if owner != APEX => flag::DELEGATION,
            Type::DNAME => flag::DNAME,
            Type::CNAME => flag::CNAME,
            _ => 0,
        };
        self.has_soa |= rtype == Type::SOA;
        self.entries.push(Entry { owner, at: self.arena.len() as u32 });
        // A TTL with its top bit set counts as 0 (RFC 2181, 8).
        let ttl = if ttl > i32::MAX as u32 { 0 } else { ttl };
        Stored { rtype, ttl, data }.write(&mut self.arena);
        let mut labels = [record.owner].into_iter().chain(record.target()).flat_map(Name::labels);
        let is_ascii = labels.all(|label| label.is_ascii());
        Ok(remark
            .or(clashes.then_some("this name has a CNAME, which hides its other records"))
            .or((!is_ascii).then_some("a name is not ASCII; applications ask for its `xn--` form")))
    }

    fn check(record: Record<'_>) -> Result<(), String> {
        let Record { rtype, data, .. } = record;
        let after_name = || record.split_target().map(|(_, _, after)| after);
        let is_sound = match rtype {
            Type::NSEC3 | Type::NSEC3PARAM => {
                return Err("the zone is signed with NSEC3, which Portolan does not serve; \
                            sign it with NSEC, or `forward` it to a server that does"
                    .into());
            }
            _ if data.len() > MAX_DATA => {
                return Err(format!("the record has more than {MAX_DATA} bytes"));
            }
            Type(0 | 41 | 128..=255) => return Err(format!("{rtype} is not a type of data")),
            Type::A | Type::AAAA => record.address().is_some(),
            Type::SOA | Type::MINFO | Type::RP | Type::PX => {
                let numbers = if rtype == Type::SOA { Soa::LEN } else { 0 };
                after_name().and_then(Name::split_from).is_some_and(|(_, n)| n.len() == numbers)
            }
            Type::SIG | Type::NXT => after_name().is_some(),
            _ => !rtype.holds_name() || after_name() == Some(&[]),
        };
        is_sound.then_some(()).ok_or_else(|| format!("this is not valid data for {rtype}"))
    }

    /// Returns the place of a name in the zone, and adds it and its ancestors if they are new.
    fn intern(&mut self, name: Name<'_>) -> u32 {
        let (bytes, hash) = (name.as_bytes(), self.hasher.hash_one(name.as_bytes()));
        let is_it = |&place: &u32| self.names[place as usize].name(&self.arena) == bytes;
        if let Some(&place) = self.index.find(hash, is_it) {
            return place;
        }
        let mut parent = APEX;
        if let Some((label, above)) = name.split_first().filter(|_| !self.names.is_empty()) {
            parent = self.intern(above);
            self.names[parent as usize].flags |= if label == b"*" { flag::HAS_WILDCARD } else { 0 };
        }
        let Self { arena, names, index, hasher, .. } = self;
        let (place, at, len) = (names.len() as u32, arena.len() as u32, bytes.len() as u8);
        names.push(Owner { at, parent, len, flags: 0, has_data: false });
        arena.extend(bytes);
        index.insert_unique(hash, place, |&old| hasher.hash_one(names[old as usize].name(arena)));
        place
    }

    /// Makes the zone, with equal records only once.
    pub fn finish(self) -> Result<Zone, String> {
        let Self { origin, arena, mut names, mut index, hasher, mut entries, has_soa } = self;
        if !has_soa {
            return Err("the zone has no SOA record; begin it with one, such as \
                        `@ 3600 IN SOA ns admin 1 2h 30m 1w 30`"
                .into());
        }
        let set = |entry: &Entry| {
            let rtype = entry.stored(&arena).rtype;
            (entry.owner, rtype != Type::SOA, rtype)
        };
        entries.sort_unstable_by_key(|entry| (set(entry), entry.stored(&arena).data, entry.at));
        entries.dedup_by_key(|entry| (set(entry), entry.stored(&arena).data));
        entries.sort_unstable_by_key(|entry| (set(entry), entry.at));

        let mut bytes = Vec::with_capacity(arena.len() + NODE_HEADER * names.len());
        let (mut rest, mut nsec_owners) = (&entries[..], Vec::new());
        for place in 0..names.len() {
            let cuts = flag::DELEGATION | flag::DNAME | flag::OCCLUDED;
            if place > 0 && names[names[place].parent as usize].flags & cuts != 0 {
                names[place].flags |= flag::OCCLUDED;
            }
            let (owner, own) =
                (names[place], rest.iter().take_while(|e| e.owner as usize == place));
            let records = own.map(|entry| entry.stored(&arena));
            let len: usize = records.clone().map(|one| RECORD_HEADER + one.data.len()).sum();
            rest = &rest[records.clone().count()..];
            names[place].at = bytes.len() as u32;
            if records.clone().any(|stored| stored.rtype == Type::NSEC) {
                nsec_owners.push(names[place].at);
            }
            bytes.extend([owner.len, owner.flags]);
            bytes.extend((len as u32).to_ne_bytes());
            bytes.extend(owner.name(&arena));
            records.for_each(|stored| stored.write(&mut bytes));
        }
        index.iter_mut().for_each(|place| *place = names[*place as usize].at);
        let name = |&at: &u32| Node::read(&bytes[at as usize..]).name;
        nsec_owners.sort_unstable_by(|a, b| canonical_order(name(a), name(b)));
        let nsec_owners = nsec_owners.into();
        let soa = Node::read(&bytes).records.next().and_then(|soa| Soa::read(soa.data));
        let soa = soa.unwrap_or_default();
        Ok(Zone {
            origin,
            bytes: bytes.into(),
            index,
            hasher,
            nsec_owners,
            soa,
            records: entries.len(),
        })
    }
}
