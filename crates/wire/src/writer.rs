//! Writes a reply: compresses its names and fits it to the client's size.

use crate::record::Layout;
use crate::{Answer, Edns, HEADER_LEN, Name, Query, Rcode, Record, Section, flag};

/// Suffixes remembered for compression. The first ones, from the question, do nearly all the good,
/// and a limit keeps a large reply's cost linear.
const MAX_SUFFIXES: usize = 32;

/// A pointer has 14 bits.
const MAX_POINTER: usize = 0x3fff;

/// The UDP size that our OPT record gives.
const ADVERTISED_SIZE: u16 = 1232;

const EXTENDED_ERROR_OPTION: u16 = 15;

/// What a reply turned out to be, for logs and counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub len: usize,
    pub rcode: Rcode,
    flags: u16,
}

impl Written {
    /// The header's flags, named as `dig` names them.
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
        let options_len = error.map_or(0, |error| 6 + error.text.len());
        let reserved = self.edns.map_or(0, |_| Edns::LEN + options_len);
        let mut writer = Writer::new(out, start, answer.room().saturating_sub(reserved));
        writer.remember(self.question.name, self.question.name.as_bytes().len(), HEADER_LEN);
        let (mut counts, complete) = writer.sections(answer);

        // A code past 15 needs the OPT record to carry it.
        let rcode = match self.edns {
            None if answer.rcode.0 > flag::RCODE => Rcode::SERVFAIL,
            _ => answer.rcode,
        };
        if let Some(edns) = self.edns {
            let ours = Edns { udp_size: ADVERTISED_SIZE, version: 0, ..edns };
            ours.write(rcode, options_len as u16, out);
            counts[2] += 1;
        }
        if let Some(error) = error {
            let words = [EXTENDED_ERROR_OPTION, options_len as u16 - 4, error.code];
            out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
            out.extend_from_slice(error.text.as_bytes());
        }

        let bit = |set: bool, bit: u16| if set { bit } else { 0 };
        // RFC 6840, 5.8.
        let wants_authentic = self.authentic_data || self.dnssec_ok();
        let flags = flag::RESPONSE
            | self.echoed_flags()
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
    suffixes: [&'a [u8]; MAX_SUFFIXES],
    offsets: [u16; MAX_SUFFIXES],
    remembered: usize,
}

impl<'a> Writer<'a> {
    #[inline]
    fn new(out: &'a mut Vec<u8>, start: usize, room: usize) -> Self {
        let (suffixes, offsets) = ([&[][..]; MAX_SUFFIXES], [0; MAX_SUFFIXES]);
        Self { out, start, room, suffixes, offsets, remembered: 0 }
    }

    #[inline]
    fn len(&self) -> usize {
        self.out.len() - self.start
    }

    /// Returns each section's count, and whether every required record fitted.
    #[inline]
    fn sections(&mut self, answer: &'a Answer) -> ([u16; 3], bool) {
        let mut counts = [0; 3];
        for section in [Section::Answer, Section::Authority] {
            for record in answer.section(section) {
                if !self.record(record) {
                    return (counts, false);
                }
                counts[section as usize] += 1;
            }
        }
        counts[2] = self.additional(answer);
        (counts, true)
    }

    /// With no TC to warn of it, half a set would pass for the whole (RFC 2181, 9).
    #[inline]
    fn additional(&mut self, answer: &'a Answer) -> u16 {
        let (mut count, mut set, mut before_set) = (0, None, (0, 0));
        for record in answer.section(Section::Additional) {
            if set.replace((record.owner, record.rtype)) != Some((record.owner, record.rtype)) {
                before_set = (count, self.out.len());
            }
            if !self.record(record) {
                self.out.truncate(before_set.1);
                return before_set.0;
            }
            count += 1;
        }
        count
    }

    /// Nothing more may be written after a record that does not fit: its names are remembered.
    #[inline]
    fn record(&mut self, record: Record<'a>) -> bool {
        let before = self.out.len();
        self.name(record.owner, <[u8]>::eq_ignore_ascii_case);
        let (ttl, len) = (record.ttl, record.data.len() as u16);
        let words = [record.rtype.0, record.class.0, (ttl >> 16) as u16, ttl as u16, len];
        self.out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
        match Layout::compressible(record.rtype) {
            Some(layout) => self.compressed_data(layout, record.data),
            None => self.out.extend_from_slice(record.data),
        }
        let fits = self.len() <= self.room;
        if !fits {
            self.out.truncate(before);
        }
        fits
    }

    fn compressed_data(&mut self, layout: Layout, data: &'a [u8]) {
        let start = self.out.len();
        let (skipped, mut rest) = data.split_at(layout.skip.min(data.len()));
        self.out.extend_from_slice(skipped);
        for _ in 0..layout.names {
            let Some((name, after)) = Name::split_from(rest) else { break };
            // Data keeps its own letter case, whatever the question's is.
            self.name(name, <[u8]>::eq);
            rest = after;
        }
        self.out.extend_from_slice(rest);
        let len = (self.out.len() - start) as u16;
        self.out[start - 2..start].copy_from_slice(&len.to_be_bytes());
    }

    #[inline]
    fn name(&mut self, name: Name<'a>, same: impl Fn(&[u8], &[u8]) -> bool) {
        let offset = self.len();
        let mut suffix = name;
        let found = loop {
            let Some((_, parent)) = suffix.split_first() else { break None };
            let (wanted, known) = (suffix.as_bytes(), &self.suffixes[..self.remembered]);
            if let Some(at) = known.iter().position(|k| k.len() == wanted.len() && same(k, wanted))
            {
                break Some(at);
            }
            suffix = parent;
        };
        let spelled = name.as_bytes().len() - suffix.as_bytes().len();
        if spelled > 0 {
            self.out.extend_from_slice(&name.as_bytes()[..spelled]);
            // What a reader sees here may differ from `name` in letter case.
            if found.is_none_or(|at| self.suffixes[at] == suffix.as_bytes()) {
                self.remember(name, spelled, offset);
            }
        }
        match found {
            Some(at) => self.out.extend_from_slice(&(0xc000 | self.offsets[at]).to_be_bytes()),
            None => self.out.push(0),
        }
    }

    /// Notes the suffixes that start in the first `spelled` bytes of a name written at `offset`.
    #[inline]
    fn remember(&mut self, name: Name<'a>, spelled: usize, offset: usize) {
        let (bytes, mut at) = (name.as_bytes(), 0);
        while at < spelled.min(bytes.len() - 1)
            && self.remembered < MAX_SUFFIXES
            && offset + at <= MAX_POINTER
        {
            self.suffixes[self.remembered] = &bytes[at..];
            self.offsets[self.remembered] = (offset + at) as u16;
            self.remembered += 1;
            at += 1 + usize::from(bytes[at]);
        }
    }
}
