//! Writes a zone as the messages of a transfer, one at a time.

use std::sync::Arc;

use portolan_wire::{Answer, Name, NameBuf, Options, Query, Record, Section};

use crate::zone::Cursor;
use crate::{Zone, is_newer};

/// A message ends before it has this many bytes, uncompressed. A pointer reaches no further.
const MESSAGE_SIZE: usize = 16 * 1024;

/// This iterates over the replies to one AXFR or IXFR query. Only one is in memory at a time.
pub struct Outgoing {
    zone: Arc<Zone>,
    /// Its name is in `name`.
    query: Query<'static>,
    name: NameBuf,
    /// It is `None` once only the last SOA is left.
    cursor: Option<Cursor>,
    is_done: bool,
}

impl Outgoing {
    /// A client that already has the serial `known` gets only the SOA, unless the zone is newer
    /// (RFC 1995, 2). Any other gets the whole zone.
    pub fn new(zone: Arc<Zone>, query: &Query<'_>, known: Option<u32>) -> Self {
        let is_current = known.is_some_and(|known| !is_newer(zone.soa().serial, known));
        Self {
            zone,
            query: query.with_parts(Name::ROOT, Options::default()),
            name: query.question.name.to_buf(),
            cursor: (!is_current).then(Cursor::default),
            is_done: false,
        }
    }
}

impl Iterator for Outgoing {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        if self.is_done {
            return None;
        }
        let (zone, mut answer, mut size) = (&*self.zone, Answer::default(), 0);
        answer.authoritative = true;
        while !self.is_done {
            let mut cursor = self.cursor;
            let next = cursor.as_mut().and_then(|cursor| zone.next_record(cursor));
            let record = next.unwrap_or(zone.soa_record().record(Section::Answer, zone.origin()));
            let Record { owner, data, .. } = record;
            size += owner.as_bytes().len() + 10 + data.len();
            if size > MESSAGE_SIZE && answer.records().len() > 0 {
                break;
            }
            answer.push(record);
            (self.cursor, self.is_done) = (cursor, next.is_none());
        }
        let mut message = Vec::new();
        self.query
            .with_parts(self.name.as_name(), Options::default())
            .write_reply(&answer, &mut message);
        Some(message)
    }
}
