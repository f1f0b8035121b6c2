//! The parts of messages that only zone transfers use.

use crate::reader::MessageReader;
use crate::{Name, Query, Question, Rcode, Type, flag};

impl<'a> Query<'a> {
    /// This opcode tells a secondary that its zone has changed (RFC 1996).
    pub const NOTIFY: u8 = 4;

    /// Appends a NOTIFY for `zone` to `out`.
    pub fn write_notify(id: u16, zone: Name<'a>, out: &mut Vec<u8>) {
        let start = out.len();
        let query = Self::new(id, zone, Type::SOA);
        Self { opcode: Self::NOTIFY, recursion_desired: false, ..query }.write(out);
        out[start + 2] |= (flag::AUTHORITATIVE >> 8) as u8;
    }
}

/// Returns the code of `message`, if it is the reply to the request that had this `id`.
pub fn reply_rcode(message: &[u8], id: u16) -> Option<Rcode> {
    let header = MessageReader::new(message).header().ok()?;
    let is_reply = header.id == id && header.flags & flag::RESPONSE != 0;
    is_reply.then_some(Rcode(header.flags & flag::RCODE))
}

/// Returns the serial that the sender of an IXFR query already has (RFC 1995, 3).
pub fn ixfr_serial(message: &[u8]) -> Option<u32> {
    let mut reader = MessageReader::new(message);
    let header = reader.header().ok()?;
    let question = Question::read(&mut reader).ok()?;
    reader.skip_name().ok()?;
    let fields = reader.fields().ok()?;
    let has_soa = header.records[..2] == [0, 1] && fields.rtype == Type::SOA;
    let numbers: &[u8; 20] = fields.data.rest().last_chunk()?;
    let serial = u32::from_be_bytes(*numbers.first_chunk()?);
    (question.qtype == Type::IXFR && has_soa).then_some(serial)
}
