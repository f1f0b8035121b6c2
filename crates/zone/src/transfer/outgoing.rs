//! Writes a zone as the messages of a transfer, one at a time.

use std::sync::Arc;

use portolan_wire::{Answer, Name, NameBuf, Options, Query, Record, Section};

use crate::zone::Cursor;
use crate::{Soa, Zone, is_newer};

/// A message ends before it has this many bytes, uncompressed. A pointer reaches no further.
const MESSAGE_SIZE: usize = 16 * 1024;

/// Gives one version of a zone's records, and need not hold them all at once.
pub trait RecordSource: Send {
    fn soa(&self) -> Record<'_>;

    /// Passes on the other records until `take` declines one, with which the next call begins.
    /// Returns whether any are left.
    fn feed(&mut self, take: &mut dyn FnMut(Record<'_>) -> bool) -> bool;
}

impl RecordSource for (Arc<Zone>, Cursor) {
    fn soa(&self) -> Record<'_> {
        self.0.soa_record().record(Section::Answer, self.0.origin())
    }

    fn feed(&mut self, take: &mut dyn FnMut(Record<'_>) -> bool) -> bool {
        let mut ahead = self.1;
        while let Some(record) = self.0.next_record(&mut ahead) {
            if !take(record) {
                return true;
            }
            self.1 = ahead;
        }
        false
    }
}

impl Zone {
    /// Returns its records, for a transfer.
    pub fn into_source(self: Arc<Self>) -> Box<dyn RecordSource> {
        let mut after_soa = Cursor::default();
        self.next_record(&mut after_soa);
        Box::new((self, after_soa))
    }
}

/// Iterates over the replies to one AXFR or IXFR query. Only one is in memory at a time.
pub struct Outgoing {
    source: Box<dyn RecordSource>,
    /// Its name is in `name`.
    query: Query<'static>,
    name: NameBuf,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    FirstSoa,
    Records,
    LastSoa,
    Done,
}

impl Outgoing {
    /// A client that already has the serial `known` gets only the SOA, unless the zone is newer
    /// (RFC 1995, 2). Any other gets the whole zone.
    pub fn new(source: Box<dyn RecordSource>, query: &Query<'_>, known: Option<u32>) -> Self {
        let serials = Soa::read(source.soa().data).zip(known);
        let is_current = serials.is_some_and(|(ours, known)| !is_newer(ours.serial, known));
        Self {
            source,
            query: query.with_parts(Name::ROOT, Options::default()),
            name: query.question.name.to_buf(),
            stage: if is_current { Stage::LastSoa } else { Stage::FirstSoa },
        }
    }

    /// Ends the transfer early, and returns its last message unless that has been sent.
    pub fn abort(&mut self, answer: &Answer) -> Option<Vec<u8>> {
        let stage = std::mem::replace(&mut self.stage, Stage::Done);
        (stage != Stage::Done).then(|| self.message(answer))
    }

    fn message(&self, answer: &Answer) -> Vec<u8> {
        let mut message = Vec::new();
        let query = self.query.with_parts(self.name.as_name(), Options::default());
        query.write_reply(answer, &mut message);
        message
    }
}

impl Iterator for Outgoing {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        if self.stage == Stage::Done {
            return None;
        }
        let (mut answer, mut size) = (Answer::default(), 0);
        answer.authoritative = true;
        let mut take = |record: Record<'_>| {
            size += record.owner.as_bytes().len() + 10 + record.data.len();
            (size <= MESSAGE_SIZE || answer.records().len() == 0) && answer.push(record)
        };
        if self.stage == Stage::FirstSoa && take(self.source.soa()) {
            self.stage = Stage::Records;
        }
        if self.stage == Stage::Records && !self.source.feed(&mut take) {
            self.stage = Stage::LastSoa;
        }
        if self.stage == Stage::LastSoa && take(self.source.soa()) {
            self.stage = Stage::Done;
        }
        Some(self.message(&answer))
    }
}
