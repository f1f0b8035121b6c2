//! Writes a reply: compresses its names and fits it to the client's size.

use crate::compress::Compressor;
use crate::record::Layout;
use crate::{
    ADVERTISED_SIZE, Answer, Edns, HEADER_LEN, Name, Query, Rcode, Record, Section, append, flag,
};

const EXTENDED_ERROR_OPTION: u16 = 15;

/// Describes a reply that was written, for logs and counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    /// The reply has this many bytes.
    pub len: usize,
    /// The reply has this code, which is SERVFAIL if the answer's own needed EDNS and had none.
    pub rcode: Rcode,
    flags: u16,
}

impl Written {
    #[inline]
    pub fn is_truncated(&self) -> bool {
        self.flags & flag::TRUNCATED != 0
    }

    /// Returns the header's flags, named as `dig` names them.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> {
        let named = [
            (flag::RESPONSE, "qr"),
            (flag::AUTHORITATIVE, "aa"),
            (flag::TRUNCATED, "tc"),
            (flag::RECURSION_DESIRED, "rd"),
            (flag::RECURSION_AVAILABLE, "ra"),
            (flag::AUTHENTIC_DATA, "ad"),
            (flag::CHECKING_DISABLED, "cd"),
        ];
        named.into_iter().filter(|(bit, _)| self.flags & bit != 0).map(|(_, name)| name)
    }
}

impl Query<'_> {
    /// Appends the reply to `out`, with as many whole records as fit [`Answer::room`].
    #[inline]
    pub fn write_reply(&self, answer: &Answer, out: &mut Vec<u8>) -> Written {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER_LEN]);
        self.question.write(out);

        let error = answer.error.filter(|_| self.edns.is_some());
        let error_len = error.map_or(0, |error| 6 + error.text.len());
        let least = out.len() - start + Edns::LEN + error_len + answer.options.len();
        let options = if least <= answer.room() { &answer.options[..] } else { &[] };
        let options_len = error_len + options.len();
        let reserved = self.edns.map_or(0, |_| Edns::LEN + options_len);
        let (room, names) =
            (answer.room().saturating_sub(reserved), Compressor::new(self.question.name));
        let (mut counts, complete) = Writer { out, start, room, names }.sections(answer);

        // A code past 15 needs the OPT record to carry it.
        let rcode = match self.edns {
            None if answer.rcode.0 > flag::RCODE => Rcode::SERVFAIL,
            _ => answer.rcode,
        };
        if let Some(edns) = self.edns {
            let ours = Edns { udp_size: ADVERTISED_SIZE, version: 0, ..edns };
            ours.write(rcode, options_len as u16, out);
            append(out, options);
            counts[2] += 1;
        }
        if let Some(error) = error {
            let words = [EXTENDED_ERROR_OPTION, error_len as u16 - 4, error.code];
            out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
            out.extend_from_slice(error.text.as_bytes());
        }

        let bit = |set: bool, bit: u16| if set { bit } else { 0 };
        // RFC 6840, 5.8.
        let wants_authentic = self.authentic_data || self.dnssec_ok();
        let recursion_desired = answer.recursion_desired.unwrap_or(self.recursion_desired);
        let flags = flag::RESPONSE
            | Self { recursion_desired, ..*self }.echoed_flags()
            | bit(answer.authoritative, flag::AUTHORITATIVE)
            | bit(!complete || answer.overflowed(), flag::TRUNCATED)
            | bit(answer.recursion_available, flag::RECURSION_AVAILABLE)
            | bit(answer.authentic_data && wants_authentic, flag::AUTHENTIC_DATA)
            | rcode.0 & flag::RCODE;
        let header = [self.id, flags, 1, counts[0], counts[1], counts[2]];
        out[start..][..HEADER_LEN].copy_from_slice(header.map(u16::to_be_bytes).as_flattened());
        Written { len: out.len() - start, rcode, flags }
    }
}

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    /// Where in `out` the message starts.
    start: usize,
    room: usize,
    names: Compressor<'a>,
}

impl<'a> Writer<'a> {
    /// Returns each section's count, and whether every required record fitted.
    #[inline]
    fn sections(&mut self, answer: &'a Answer) -> ([u16; 3], bool) {
        let mut counts = [0; 3];
        for section in Section::ALL.into_iter().filter(|&section| answer.may_have(section)) {
            let count = &mut counts[section as usize];
            let (mut set, mut before_set) = (None, (0, 0));
            for record in answer.section(section) {
                // TC is not set for an optional set, so a client would take part of one for the
                // whole (RFC 2181, 9).
                let optional = section == Section::Additional;
                let this_set = (record.owner, record.rtype);
                if !optional || set.replace(this_set) != Some(this_set) {
                    before_set = (*count, self.out.len());
                }
                self.record(record);
                *count += 1;
                if self.out.len() - self.start > self.room {
                    *count = before_set.0;
                    self.out.truncate(before_set.1);
                    return (counts, optional);
                }
            }
        }
        (counts, true)
    }

    #[inline]
    fn record(&mut self, record: Record<'a>) {
        self.names.write_owner(record.owner, self.out, self.start);
        let (ttl, len) = (record.ttl, record.data.len() as u16);
        let words = [record.rtype.0, record.class.0, (ttl >> 16) as u16, ttl as u16, len];
        self.out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
        match Layout::compressible(record.rtype) {
            Some(layout) => self.compressed_data(layout, record.data),
            None => append(self.out, record.data),
        }
    }

    #[inline]
    fn compressed_data(&mut self, layout: Layout, data: &'a [u8]) {
        let start = self.out.len();
        let (skipped, mut rest) = data.split_at(layout.skip.min(data.len()));
        append(self.out, skipped);
        for _ in 0..layout.names {
            let Some((name, after)) = Name::split_from(rest) else { break };
            self.names.write(name, self.out, self.start);
            rest = after;
        }
        append(self.out, rest);
        let len = (self.out.len() - start) as u16;
        self.out[start - 2..start].copy_from_slice(&len.to_be_bytes());
    }
}
