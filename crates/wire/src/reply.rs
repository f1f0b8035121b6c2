//! Replies from other servers.

use crate::reader::{Fields, MessageReader};
use crate::record::Layout;
use crate::{Answer, Class, Malformed, Options, Question, Rcode, Record, Section, Type, flag};

/// A reply's header and question, which match it to a query before its records are read.
#[derive(Clone, Debug)]
pub struct Reply<'a> {
    /// The id of the query that it answers.
    pub id: u16,
    /// The TC flag is set: some records did not fit.
    pub truncated: bool,
    /// The code's four bits in the header. [`Self::read_answer`] gives the whole code.
    pub rcode: Rcode,
    /// Some servers leave the question out of a FORMERR.
    pub question: Option<Question<'a>>,
    flags: u16,
    counts: [u16; 3],
    records: MessageReader<'a>,
}

impl<'a> Reply<'a> {
    /// Reads the header and the question of a whole message.
    pub fn parse(message: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = MessageReader::new(message);
        let header = reader.header()?;
        if header.flags & (flag::RESPONSE | flag::OPCODE) != flag::RESPONSE || header.questions > 1
        {
            return Err(Malformed);
        }
        let question = (header.questions == 1).then(|| Question::read(&mut reader)).transpose()?;
        Ok(Self {
            id: header.id,
            truncated: header.flags & flag::TRUNCATED != 0,
            rcode: Rcode(header.flags & flag::RCODE),
            question,
            flags: header.flags,
            counts: header.records,
            records: reader,
        })
    }

    /// Reads the records, less OPT and TSIG, which concern one hop only.
    pub fn read_answer(&self) -> Result<Answer, Malformed> {
        let mut answer = Answer::default();
        self.read_into(&mut answer)?;
        Ok(answer)
    }

    /// Whether it has an OPT record, as a reply from a server that knows EDNS does (RFC 6891, 7).
    pub fn has_edns(&self) -> bool {
        let mut reader = self.records.clone();
        let records = self.counts.iter().map(|&count| usize::from(count)).sum();
        let types = std::iter::from_fn(|| reader.skip_name().and(reader.fields()).ok());
        types.take(records).any(|fields| fields.rtype == Type::OPT)
    }

    /// Reads a truncated reply as far as its records are whole, since some servers cut one in two.
    pub fn read_truncated(&self) -> Answer {
        let mut answer = Answer::default();
        _ = self.read_into(&mut answer);
        answer.set_overflowed();
        answer
    }

    fn read_into(&self, answer: &mut Answer) -> Result<(), Malformed> {
        answer.rcode = self.rcode;
        answer.authoritative = self.flags & flag::AUTHORITATIVE != 0;
        answer.recursion_available = self.flags & flag::RECURSION_AVAILABLE != 0;
        answer.authentic_data = self.flags & flag::AUTHENTIC_DATA != 0;

        let mut reader = self.records.clone();
        let mut expanded = Vec::new();
        for (section, count) in Section::ALL.into_iter().zip(self.counts) {
            for _ in 0..count {
                let owner = reader.name()?;
                let fields = reader.fields()?;
                let Fields { rtype, class, ttl, .. } = fields;
                if rtype == Type::OPT {
                    answer.rcode.0 |= ((ttl >> 24) as u16) << 4;
                    if let Some(&[_, _, _, scope, ..]) =
                        Options(fields.data.rest()).get(Options::SUBNET)
                    {
                        answer.subnet_scope = scope;
                    }
                } else if rtype != Type::TSIG {
                    let data = expand(fields, &mut expanded)?;
                    // RFC 2181, 8.
                    let ttl = if ttl > i32::MAX as u32 { 0 } else { ttl };
                    answer.push(Record {
                        section,
                        owner: owner.as_name(),
                        rtype,
                        class,
                        ttl,
                        data,
                    });
                }
            }
        }
        if answer.overflowed() { Err(Malformed) } else { Ok(()) }
    }
}

/// A record's data with no compression pointers left in it.
fn expand<'a>(fields: Fields<'a>, expanded: &'a mut Vec<u8>) -> Result<&'a [u8], Malformed> {
    let Fields { rtype, class, mut data, .. } = fields;
    let layout = Layout::of(rtype, data.rest());
    if let Some(layout) = layout {
        expanded.clear();
        expanded.extend_from_slice(data.take(layout.skip)?);
        for _ in 0..layout.names {
            expanded.extend_from_slice(data.name()?.as_name().as_bytes());
        }
        expanded.extend_from_slice(data.rest());
    }
    let well_sized = match rtype {
        Type::A if class == Class::IN => data.rest().len() == 4,
        Type::AAAA if class == Class::IN => data.rest().len() == 16,
        Type::SOA => data.rest().len() == 20,
        Type::SIG | Type::NXT => true,
        _ => layout.is_none() || data.rest().is_empty(),
    };
    match layout {
        _ if !well_sized => Err(Malformed),
        Some(_) => Ok(expanded),
        None => Ok(data.rest()),
    }
}
