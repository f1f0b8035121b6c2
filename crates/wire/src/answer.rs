//! The content of a reply, before it is compressed and fitted to a client.

mod shuffle;

use std::net::IpAddr;

pub use self::shuffle::Shuffle;
use self::shuffle::Shuffler;
use crate::record::Layout;
use crate::{Class, ExtendedError, MAX_MESSAGE, Name, Rcode, Record, Section, Type, append};

/// One answer holds at most this many uncompressed bytes. A real 64 KiB message expands to under
/// 400 KiB.
const MAX_BYTES: usize = 512 * 1024;

/// No record is shorter than this: the root as its owner, then type, class, TTL and length.
const LEAST_RECORD: usize = 11;

/// An answer holds a response code, flags and records. Its sections may be filled in any order.
///
/// It knows how large the reply may be. Every `push` returns false once more records cannot
/// possibly fit, so that a small client costs little however many records its name has.
#[derive(Clone, Debug)]
pub struct Answer {
    pub rcode: Rcode,
    /// The AA flag.
    pub authoritative: bool,
    /// The RA flag.
    pub recursion_available: bool,
    /// The AD flag. Only a client that set AD or DO gets it.
    pub authentic_data: bool,
    /// A client that uses EDNS is told this reason.
    pub error: Option<ExtendedError>,
    /// A client that uses EDNS gets these [`Options`](crate::Options), if they fit.
    pub options: Vec<u8>,
    /// An upstream said that the answer depends on this many bits of the client's subnet.
    pub subnet_scope: u8,
    /// The RD flag. With `None`, the reply repeats the query's.
    pub recursion_desired: Option<bool>,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    room: u32,
    fill: Fill,
    /// A bit for each section that has been added to.
    sections: u8,
    shuffler: Shuffler,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    owner_at: u32,
    data_at: u32,
    ttl: u32,
    data_len: u16,
    rtype: Type,
    class: Class,
    owner_len: u8,
    section: Section,
}

/// Counts the fewest bytes that the records could take on the wire.
#[derive(Clone, Copy, Debug, Default)]
struct Fill {
    required: u32,
    additional: u32,
    /// A required record was turned away.
    overflowed: bool,
}

/// A mark is a position in an answer. The records added since can be read, edited or undone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    entries: usize,
    bytes: usize,
    fill: Fill,
}

/// An empty NOERROR with room for the largest message.
impl Default for Answer {
    fn default() -> Self {
        Self {
            rcode: Rcode::NOERROR,
            authoritative: false,
            recursion_available: false,
            authentic_data: false,
            error: None,
            options: Vec::new(),
            subnet_scope: 0,
            recursion_desired: None,
            entries: Vec::new(),
            bytes: Vec::new(),
            room: MAX_MESSAGE as u32,
            fill: Fill::default(),
            sections: 0,
            shuffler: Shuffler::default(),
        }
    }
}

impl Answer {
    /// Starts over for a reply of at most `room` bytes, and keeps the buffers.
    #[inline]
    pub fn reset(&mut self, room: usize) {
        self.rewind(Mark::default());
        self.recursion_available = false;
        self.options.clear();
        self.subnet_scope = 0;
        self.recursion_desired = None;
        self.sections = 0;
        self.shuffler.active = false;
        self.shuffler.preferred.clear();
        self.room = room.min(MAX_MESSAGE) as u32;
    }

    #[inline]
    pub fn room(&self) -> usize {
        self.room as usize
    }

    /// Returns whether an answer or authority record was turned away for lack of room.
    #[inline]
    pub fn overflowed(&self) -> bool {
        self.fill.overflowed
    }

    /// Notes that records are missing, so that the reply has TC set.
    #[inline]
    pub fn set_overflowed(&mut self) {
        self.fill.overflowed = true;
    }

    /// Returns the position after the last record.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { entries: self.entries.len(), bytes: self.bytes.len(), fill: self.fill }
    }

    /// Undoes a lookup: drops the records added since `mark`, the code, the error, AA and AD.
    #[inline]
    pub fn rewind(&mut self, mark: Mark) {
        self.entries.truncate(mark.entries);
        self.bytes.truncate(mark.bytes);
        self.fill = mark.fill;
        self.rcode = Rcode::NOERROR;
        self.authoritative = false;
        self.authentic_data = false;
        self.error = None;
    }

    /// Adds a record, or returns false if it cannot fit.
    #[inline]
    pub fn push(&mut self, record: Record<'_>) -> bool {
        self.push_parts(record, &[record.data])
    }

    /// Adds `record` with the concatenation of `data` in place of its own data.
    #[inline]
    pub fn push_parts(&mut self, record: Record<'_>, data: &[&[u8]]) -> bool {
        let Record { section, owner, rtype, class, ttl, .. } = record;
        let len = data.iter().map(|part| part.len()).sum::<usize>();
        let least = LEAST_RECORD + Layout::compressible(rtype).map_or(len, |_| 0);
        if len > MAX_MESSAGE {
            self.fill.overflowed |= section != Section::Additional;
            return false;
        }
        if !self.admit(section, least) {
            return false;
        }
        self.sections |= 1 << section as u8;
        let owner = owner.as_bytes();
        let owner_at = match self.entries.last() {
            Some(last) if last.owner_bytes(&self.bytes) == owner => last.owner_at,
            _ => self.store(&[owner]),
        };
        let data_at = self.store(data);
        let (owner_len, data_len) = (owner.len() as u8, len as u16);
        self.entries.push(Entry {
            owner_at,
            data_at,
            ttl,
            data_len,
            rtype,
            class,
            owner_len,
            section,
        });
        true
    }

    /// Adds an A or AAAA `record` once for each of `addresses`, with that address as its data.
    #[inline]
    pub fn push_addresses<'d, const N: usize>(
        &mut self,
        record: Record<'_>,
        mut addresses: impl Iterator<Item = &'d [u8; N]>,
    ) {
        if !addresses.next().is_some_and(|first| self.push_parts(record, &[first])) {
            return;
        }
        let first = self.entries[self.entries.len() - 1];
        for address in addresses {
            if !self.admit(record.section, LEAST_RECORD + N) {
                return;
            }
            self.entries.push(Entry { data_at: self.bytes.len() as u32, ..first });
            self.bytes.extend_from_slice(address);
        }
    }

    /// Adds a record of class IN whose data is the concatenation of `data`.
    #[inline]
    pub fn push_data(
        &mut self,
        section: Section,
        owner: Name<'_>,
        rtype: Type,
        ttl: u32,
        data: &[&[u8]],
    ) -> bool {
        self.push_parts(Record { section, owner, rtype, class: Class::IN, ttl, data: &[] }, data)
    }

    /// Adds an A or AAAA record.
    #[inline]
    pub fn push_address(
        &mut self,
        section: Section,
        owner: Name<'_>,
        ttl: u32,
        ip: IpAddr,
    ) -> bool {
        match ip {
            IpAddr::V4(v4) => self.push_data(section, owner, Type::A, ttl, &[&v4.octets()]),
            IpAddr::V6(v6) => self.push_data(section, owner, Type::AAAA, ttl, &[&v6.octets()]),
        }
    }

    /// Returns the records of all sections, in the order in which they were added.
    #[inline]
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        self.records_since(Mark::default())
    }

    /// Returns the records that were added after `mark`.
    #[inline]
    pub fn records_since(&self, mark: Mark) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        self.entries
            .get(mark.entries..)
            .unwrap_or_default()
            .iter()
            .map(|entry| entry.record(&self.bytes))
    }

    /// Returns the records of one section.
    #[inline]
    pub fn section(&self, section: Section) -> impl Iterator<Item = Record<'_>> + Clone {
        self.entries
            .iter()
            .filter(move |e| e.section == section)
            .map(|entry| entry.record(&self.bytes))
    }

    /// False only if the section is empty.
    #[inline]
    pub(crate) fn may_have(&self, section: Section) -> bool {
        self.sections & 1 << section as u8 != 0
    }

    /// Passes the TTL of each record added after `since` through `change`.
    #[inline]
    pub fn map_ttls(&mut self, since: Mark, change: impl Fn(u32) -> u32) {
        for entry in self.entries.iter_mut().skip(since.entries) {
            entry.ttl = change(entry.ttl);
        }
    }

    /// Replaces each record added since `since` with whatever `edit` pushes for it.
    /// `spare` is working space.
    pub fn edit(
        &mut self,
        since: Mark,
        spare: &mut Answer,
        mut edit: impl FnMut(Record<'_>, &mut Answer),
    ) {
        spare.reset(MAX_MESSAGE);
        for record in self.records_since(since) {
            spare.push(record);
        }
        self.drop_records(since);
        for record in spare.records() {
            edit(record, self);
        }
    }

    /// Replaces the records added since `since` with those of `other`, and keeps the code and flags.
    pub fn replace(&mut self, since: Mark, other: &Answer) {
        self.drop_records(since);
        for record in other.records() {
            self.push(record);
        }
    }

    fn drop_records(&mut self, since: Mark) {
        self.entries.truncate(since.entries);
        self.bytes.truncate(since.bytes);
        self.fill = Fill { overflowed: self.fill.overflowed, ..since.fill };
    }

    /// Returns whether a further answer record could not be sent, and if so marks the reply as
    /// truncated.
    #[inline]
    pub fn turn_away_if_full(&mut self) -> bool {
        let full = self.fill.required > self.room;
        self.fill.overflowed |= full;
        full
    }

    /// Returns whether the answer section would take `count` more records of `len` bytes of data
    /// each.
    #[inline]
    pub fn has_room_for(&self, count: usize, len: usize) -> bool {
        self.fill.required as usize + count * (LEAST_RECORD + len) <= self.room()
    }

    /// Counts a record that takes at least `least` bytes on the wire, unless it cannot fit.
    #[inline]
    fn admit(&mut self, section: Section, least: usize) -> bool {
        let optional = section == Section::Additional;
        let filled = self.fill.required + if optional { self.fill.additional } else { 0 };
        // A shuffle must see the whole set, to choose fairly which records are sent.
        let whole_set = || self.shuffler.active && section == Section::Answer;
        let full = filled > self.room && !(whole_set() && filled as usize <= MAX_MESSAGE);
        if full || self.bytes.len() > MAX_BYTES {
            self.fill.overflowed |= !optional;
            return false;
        }
        *if optional { &mut self.fill.additional } else { &mut self.fill.required } += least as u32;
        true
    }

    #[inline]
    fn store(&mut self, parts: &[&[u8]]) -> u32 {
        let at = self.bytes.len() as u32;
        for part in parts {
            append(&mut self.bytes, part);
        }
        at
    }
}

impl Entry {
    #[inline]
    fn owner_bytes<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.owner_at as usize..][..self.owner_len.into()]
    }

    #[inline]
    fn record<'a>(&self, bytes: &'a [u8]) -> Record<'a> {
        Record {
            section: self.section,
            owner: Name::from_checked(self.owner_bytes(bytes)),
            rtype: self.rtype,
            class: self.class,
            ttl: self.ttl,
            data: &bytes[self.data_at as usize..][..self.data_len.into()],
        }
    }
}
