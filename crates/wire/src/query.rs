//! Queries: read from clients, and written for upstreams.

use crate::reader::{Fields, Header, MessageReader};
use crate::{Class, HEADER_LEN, MIN_UDP_SIZE, Malformed, Name, Options, Rcode, Type, flag};

/// A question asks for the records of one name, type and class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Question<'a> {
    /// The name keeps the letter case in which it was sent.
    pub name: Name<'a>,
    pub qtype: Type,
    pub class: Class,
}

/// Holds the fields of an OPT record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edns {
    /// The sender takes UDP replies of up to this many bytes.
    pub udp_size: u16,
    /// The sender speaks this version of EDNS. Only 0 is defined.
    pub version: u8,
    /// The DO flag is set: the sender wants DNSSEC records.
    pub dnssec_ok: bool,
}

/// A query is a message with one question. It borrows the bytes that it came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query<'a> {
    /// The reply repeats this number.
    pub id: u16,
    /// The opcode is 0 for an ordinary query.
    pub opcode: u8,
    pub recursion_desired: bool,
    /// The AD flag is set: the sender understands that flag in a reply.
    pub authentic_data: bool,
    /// The CD flag is set: the sender wants no DNSSEC validation.
    pub checking_disabled: bool,
    /// What the sender asks.
    pub question: Question<'a>,
    /// Present if the query has an OPT record.
    pub edns: Option<Edns>,
    /// These are that record's options, or none if they exceed [`Options::MAX_LEN`].
    pub options: Options<'a>,
}

/// A rejection says what to do with bytes that are not a valid query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// They have no header, or are themselves a reply. Answering could start an endless exchange.
    Silence,
    /// Send this bare header, which says FORMERR, or NOTIMP if the opcode is not 0.
    Reply([u8; HEADER_LEN]),
}

impl<'a> Query<'a> {
    /// Reads a query from a whole message.
    // A call would hand the query back through memory, and the caller would stall on reading it.
    #[inline(always)]
    pub fn parse(message: &'a [u8]) -> Result<Self, Rejection> {
        let mut reader = MessageReader::new(message);
        let header = reader.header().map_err(|_| Rejection::Silence)?;
        if header.flags & flag::RESPONSE != 0 {
            return Err(Rejection::Silence);
        }
        Self::parse_body(&header, reader).map_err(|_| Rejection::Reply(bare_reply(&header)))
    }

    #[inline(always)]
    fn parse_body(header: &Header, mut reader: MessageReader<'a>) -> Result<Self, Malformed> {
        if header.questions != 1 {
            return Err(Malformed);
        }
        let question = Question::read(&mut reader)?;
        let mut edns = None;
        let mut options = Options::default();
        for (section, count) in header.records.into_iter().enumerate() {
            for _ in 0..count {
                let at_root = reader.skip_name()?;
                let fields = reader.fields()?;
                if fields.rtype != Type::OPT {
                    continue;
                }
                if section != 2 || !at_root || edns.is_some() {
                    return Err(Malformed);
                }
                if fields.data.rest().len() <= Options::MAX_LEN {
                    options = Options(fields.data.rest());
                }
                edns = Some(Edns::read(fields)?);
            }
        }
        Ok(Self {
            id: header.id,
            opcode: ((header.flags & flag::OPCODE) >> 11) as u8,
            recursion_desired: header.flags & flag::RECURSION_DESIRED != 0,
            authentic_data: header.flags & flag::AUTHENTIC_DATA != 0,
            checking_disabled: header.flags & flag::CHECKING_DISABLED != 0,
            question,
            edns,
            options,
        })
    }

    /// Makes an ordinary recursive query with no EDNS.
    pub fn new(id: u16, name: Name<'a>, qtype: Type) -> Self {
        Self {
            id,
            opcode: 0,
            recursion_desired: true,
            authentic_data: false,
            checking_disabled: false,
            question: Question { name, qtype, class: Class::IN },
            edns: None,
            options: Options::default(),
        }
    }

    /// Returns the same query with another name and other options.
    pub fn with_parts<'b>(&self, name: Name<'b>, options: Options<'b>) -> Query<'b> {
        Query {
            id: self.id,
            opcode: self.opcode,
            recursion_desired: self.recursion_desired,
            authentic_data: self.authentic_data,
            checking_disabled: self.checking_disabled,
            question: Question { name, qtype: self.question.qtype, class: self.question.class },
            edns: self.edns,
            options,
        }
    }

    /// Returns whether the query has EDNS with the DO flag set.
    #[inline]
    pub fn dnssec_ok(&self) -> bool {
        self.edns.is_some_and(|edns| edns.dnssec_ok)
    }

    /// Returns the size of the largest UDP reply that the sender takes.
    #[inline]
    pub fn udp_size(&self) -> u16 {
        self.edns.map_or(MIN_UDP_SIZE, |edns| edns.udp_size.max(MIN_UDP_SIZE))
    }

    /// Appends this query to `out`.
    pub fn write(&self, out: &mut Vec<u8>) {
        let authentic = if self.authentic_data { flag::AUTHENTIC_DATA } else { 0 };
        let additional = self.edns.is_some().into();
        let header = [self.id, self.echoed_flags() | authentic, 1, 0, 0, additional];
        out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
        self.question.write(out);
        if let Some(edns) = self.edns {
            edns.write(Rcode::NOERROR, self.options.0.len() as u16, out);
            crate::append(out, self.options.0);
        }
    }

    /// The header bits that a reply repeats.
    #[inline]
    pub(crate) fn echoed_flags(&self) -> u16 {
        (u16::from(self.opcode) << 11) & flag::OPCODE
            | if self.recursion_desired { flag::RECURSION_DESIRED } else { 0 }
            | if self.checking_disabled { flag::CHECKING_DISABLED } else { 0 }
    }
}

fn bare_reply(header: &Header) -> [u8; HEADER_LEN] {
    let rcode = if header.flags & flag::OPCODE == 0 { Rcode::FORMERR } else { Rcode::NOTIMP };
    let flags = flag::RESPONSE | header.flags & (flag::OPCODE | flag::RECURSION_DESIRED) | rcode.0;
    let mut reply = [0; HEADER_LEN];
    reply[..4].copy_from_slice([header.id, flags].map(u16::to_be_bytes).as_flattened());
    reply
}

impl<'a> Question<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut MessageReader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            name: reader.plain_name()?,
            qtype: Type(reader.u16()?),
            class: Class(reader.u16()?),
        })
    }

    #[inline]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.name.as_bytes());
        out.extend_from_slice([self.qtype.0, self.class.0].map(u16::to_be_bytes).as_flattened());
    }
}

impl Edns {
    /// The size of an OPT record with no options.
    pub const LEN: usize = 11;

    #[inline]
    fn read(mut fields: Fields<'_>) -> Result<Self, Malformed> {
        while !fields.data.rest().is_empty() {
            let (_code, len) = (fields.data.u16()?, fields.data.u16()?);
            fields.data.take(len.into())?;
        }
        Ok(Self {
            udp_size: fields.class.0,
            version: (fields.ttl >> 16) as u8,
            dnssec_ok: fields.ttl & flag::DNSSEC_OK != 0,
        })
    }

    /// Writes the OPT record up to its options.
    #[inline]
    pub(crate) fn write(&self, rcode: Rcode, options_len: u16, out: &mut Vec<u8>) {
        let codes = (rcode.0 >> 4) << 8 | u16::from(self.version);
        let flags = if self.dnssec_ok { flag::DNSSEC_OK as u16 } else { 0 };
        let words = [Type::OPT.0, self.udp_size, codes, flags, options_len];
        out.push(0);
        out.extend_from_slice(words.map(u16::to_be_bytes).as_flattened());
    }
}
