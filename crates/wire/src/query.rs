//! Queries: read from clients, and written for upstreams.

use crate::reader::{Fields, Header, Reader};
use crate::{Class, HEADER_LEN, MIN_UDP_SIZE, Malformed, Name, Rcode, Type, flag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Question<'a> {
    pub name: Name<'a>,
    pub qtype: Type,
    pub class: Class,
}

/// What the OPT record says. Its options are checked for form and then dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edns {
    pub udp_size: u16,
    pub version: u8,
    pub dnssec_ok: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query<'a> {
    pub id: u16,
    /// 0 for an ordinary query.
    pub opcode: u8,
    pub recursion_desired: bool,
    pub authentic_data: bool,
    pub checking_disabled: bool,
    pub question: Question<'a>,
    pub edns: Option<Edns>,
}

/// Why some bytes are not a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// They have no header, or are themselves a reply. Answering could start an endless exchange.
    Silence,
    /// Send this bare header: FORMERR, or NOTIMP if the opcode is not ours to judge.
    Reply([u8; HEADER_LEN]),
}

impl<'a> Query<'a> {
    #[inline]
    pub fn parse(message: &'a [u8]) -> Result<Self, Rejection> {
        let mut reader = Reader::new(message);
        let header = reader.header().map_err(|_| Rejection::Silence)?;
        if header.flags & flag::RESPONSE != 0 {
            return Err(Rejection::Silence);
        }
        Self::parse_body(&header, reader).map_err(|_| Rejection::Reply(bare_reply(&header)))
    }

    #[inline]
    fn parse_body(header: &Header, mut reader: Reader<'a>) -> Result<Self, Malformed> {
        if header.questions != 1 {
            return Err(Malformed);
        }
        let question = Question::read(&mut reader)?;
        let mut edns = None;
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
        })
    }

    /// An ordinary recursive query with no EDNS.
    pub fn new(id: u16, name: Name<'a>, qtype: Type) -> Self {
        Self {
            id,
            opcode: 0,
            recursion_desired: true,
            authentic_data: false,
            checking_disabled: false,
            question: Question { name, qtype, class: Class::IN },
            edns: None,
        }
    }

    /// The same query for another name.
    pub fn with_name<'b>(&self, name: Name<'b>) -> Query<'b> {
        Query {
            id: self.id,
            opcode: self.opcode,
            recursion_desired: self.recursion_desired,
            authentic_data: self.authentic_data,
            checking_disabled: self.checking_disabled,
            question: Question { name, qtype: self.question.qtype, class: self.question.class },
            edns: self.edns,
        }
    }

    #[inline]
    pub fn dnssec_ok(&self) -> bool {
        self.edns.is_some_and(|edns| edns.dnssec_ok)
    }

    /// The largest UDP reply that the sender takes.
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
            edns.write(Rcode::NOERROR, 0, out);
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
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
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
    pub(crate) const LEN: usize = 11;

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
