//! The record as a file, which is also what a server hands to its heir.
//!
//! It has a magic line, a byte for the version, a body in postcard's format, and the CRC-32 of all
//! that. The body is a [`Lineage`], and then each workload's key with its packed pairs.

use std::io::{self, Write};
use std::net::IpAddr;

use portolan_admin::uses::RETENTION;
use serde::{Deserialize, Serialize};

use crate::history::append;
use crate::ledger::{Ledger, LedgerCopy};
use crate::pair::Pair;

const MAGIC: &[u8] = b"portolan-uses\n";
const VERSION: u8 = 1;

/// How many ends of other servers are remembered, of each sort.
const MAX_DEPARTURES: usize = 16_384;

/// Where a record has come from, and how complete it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    pub began: u32,
    /// When its last gap ended.
    pub gap_until: Option<u32>,
    /// Whether its server had stopped answering when it was written.
    pub is_final: bool,
    /// Those of its server.
    pub addresses: Vec<IpAddr>,
    /// The servers that were seen to end, and when.
    pub departed: Vec<(IpAddr, u32)>,
    /// The servers whose records are part of this one, and when they were handed over.
    pub inherited: Vec<(IpAddr, u32)>,
}

impl Lineage {
    /// Adds that of a record which becomes part of this one. A node's record may go back further
    /// than the replicas' do, but has only that node's lookups, so its beginning does not count.
    pub fn absorb(&mut self, other: &Self, is_of_node: bool, now: u32) {
        if !is_of_node {
            self.began = self.began.min(other.began);
        }
        self.gap_until = self.gap_until.max(other.gap_until).max((!other.is_final).then_some(now));
        self.departed.extend(&other.departed);
        self.inherited.extend(&other.inherited);
        self.tidy(now);
    }

    /// Bounds the lists. An end that is forgotten early counts as a gap.
    pub fn tidy(&mut self, now: u32) {
        for list in [&mut self.departed, &mut self.inherited] {
            list.retain(|&(_, time)| u64::from(time) + RETENTION > now.into());
            list.sort_unstable_by_key(|&(address, time)| (std::cmp::Reverse(time), address));
            list.dedup();
            self.gap_until = self.gap_until.max(list.get(MAX_DEPARTURES).map(|&(_, time)| time));
            list.truncate(MAX_DEPARTURES);
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    #[error("it is not a record of uses")]
    Foreign,
    #[error("it has format {0}, which only a newer Portolan reads")]
    Newer(u8),
    #[error("it is damaged")]
    Damaged,
}

/// A record that has passed every check.
#[derive(Deserialize)]
pub struct SavedRecord<'a> {
    pub lineage: Lineage,
    #[serde(borrow)]
    shelves: Vec<(&'a str, Vec<&'a [u8]>)>,
}

impl<'a> SavedRecord<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, FileError> {
        let rest = match bytes.strip_prefix(MAGIC).ok_or(FileError::Foreign)? {
            [VERSION, rest @ ..] => rest,
            [version, ..] if *version > VERSION => return Err(FileError::Newer(*version)),
            _ => return Err(FileError::Damaged),
        };
        let (body, checksum) = rest.split_last_chunk().ok_or(FileError::Damaged)?;
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]).to_le_bytes() != *checksum {
            return Err(FileError::Damaged);
        }
        Self::read_body(body)
    }

    /// Reads what is between the version and the checksum.
    pub fn read_body(body: &'a [u8]) -> Result<Self, FileError> {
        let saved: Self = postcard::from_bytes(body).map_err(|_| FileError::Damaged)?;
        let is_sound = |packed: &&[u8]| Pair::read(packed).is_some();
        let are_sound = saved.shelves.iter().all(|(_, pairs)| pairs.iter().all(is_sound));
        are_sound.then_some(saved).ok_or(FileError::Damaged)
    }

    /// The steps that add it to a ledger, one for each pair, so that others can use that between.
    pub fn additions(&self, now: u32) -> impl Iterator<Item = impl FnOnce(&mut Ledger)> {
        let pairs =
            self.shelves.iter().flat_map(|(key, all)| all.iter().map(move |it| (*key, *it)));
        pairs.map(move |(key, packed)| {
            move |ledger: &mut Ledger| {
                ledger.add(key, &Pair::read(packed).unwrap_or_default(), now);
            }
        })
    }
}

impl LedgerCopy {
    pub fn write(&self, lineage: &Lineage, out: &mut impl Write) -> io::Result<()> {
        let (mut checksum, mut part) = (crc32fast::Hasher::new(), [MAGIC, &[VERSION]].concat());
        let mut send = |part: &mut Vec<u8>| {
            checksum.update(part);
            out.write_all(part).map(|()| part.clear())
        };
        append(&(lineage, self.0.len()), &mut part);
        for (key, pairs) in &self.0 {
            append(&(&**key, pairs.len()), &mut part);
            for packed in pairs {
                append(&packed.len(), &mut part);
                part.extend_from_slice(packed);
                send(&mut part)?;
            }
        }
        send(&mut part)?;
        out.write_all(&checksum.finalize().to_le_bytes())
    }
}
