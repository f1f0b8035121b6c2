//! The TSIG record, which ends a signed message (RFC 8945, 4.2).

use crate::reader::MessageReader;
use crate::{Class, HEADER_LEN, Malformed, NameBuf, Question, Type};

/// Holds the fields of a TSIG record. Its names are in lower case.
#[derive(Clone, Debug)]
pub struct Tsig<'a> {
    /// The name of the key.
    pub key: NameBuf,
    /// Names the algorithm, such as `hmac-sha256`.
    pub algorithm: NameBuf,
    /// The message was signed this many seconds after 1970 began.
    pub time: u64,
    /// The receiver's clock may differ from that by this many seconds.
    pub fudge: u16,
    /// The signature. It is empty in a reply that rejects the request's.
    pub mac: &'a [u8],
    /// The message had this ID when it was signed.
    pub original_id: u16,
    /// This is 0, or says why the request's signature was rejected.
    pub error: u16,
    /// Holds the server's time, if that was the reason.
    pub other: &'a [u8],
}

impl<'a> Tsig<'a> {
    /// Returns the message as it was before signing, and its TSIG record.
    pub fn split(message: &'a [u8]) -> Option<(Vec<u8>, Self)> {
        let mut reader = MessageReader::new(message);
        let header = reader.header().ok()?;
        let additional = header.records[2].checked_sub(1)?;
        for _ in 0..header.questions {
            Question::read(&mut reader).ok()?;
        }
        for _ in 1..header.records.map(u32::from).iter().sum() {
            reader.skip_name().and(reader.fields()).ok()?;
        }
        let len = message.len() - reader.rest().len();
        let tsig = Self::read(reader).ok()?;
        let mut unsigned = message[..len].to_vec();
        unsigned[..2].copy_from_slice(&tsig.original_id.to_be_bytes());
        unsigned[HEADER_LEN - 2..HEADER_LEN].copy_from_slice(&additional.to_be_bytes());
        Some((unsigned, tsig))
    }

    fn read(mut reader: MessageReader<'a>) -> Result<Self, Malformed> {
        let (key, fields) = (reader.name()?, reader.fields()?);
        if (fields.rtype, fields.class, fields.ttl) != (Type::TSIG, Class::ANY, 0) {
            return Err(Malformed);
        }
        let mut data = fields.data;
        let sized = |data: &mut MessageReader<'a>| data.u16().and_then(|len| data.take(len.into()));
        Ok(Self {
            key: key.as_name().to_lowercase(),
            algorithm: data.name()?.as_name().to_lowercase(),
            time: data.take(6)?.iter().fold(0, |time, &byte| time << 8 | u64::from(byte)),
            fudge: data.u16()?,
            mac: sized(&mut data)?,
            original_id: data.u16()?,
            error: data.u16()?,
            other: sized(&mut data)?,
        })
    }

    /// Returns the time and the fudge. Later messages of a transfer sign only these fields.
    pub fn timers(&self) -> [u8; 8] {
        (self.time << 16 | u64::from(self.fudge)).to_be_bytes()
    }

    /// Returns the fields that the signature of any other message covers (RFC 8945, 4.3.3).
    pub fn variables(&self) -> Vec<u8> {
        let (key, algorithm) = (self.key.as_name().as_bytes(), self.algorithm.as_name().as_bytes());
        let class_and_ttl = [Class::ANY.0, 0, 0].map(u16::to_be_bytes);
        [key, class_and_ttl.as_flattened(), algorithm, &self.timers(), &self.tail()].concat()
    }

    fn tail(&self) -> Vec<u8> {
        let numbers = [self.error, self.other.len() as u16].map(u16::to_be_bytes);
        [numbers.as_flattened(), self.other].concat()
    }

    /// Adds the record to the message that begins at `start` and ends `out`.
    pub fn append(&self, out: &mut Vec<u8>, start: usize) {
        let data = [
            self.algorithm.as_name().as_bytes(),
            &self.timers(),
            &(self.mac.len() as u16).to_be_bytes(),
            self.mac,
            &self.original_id.to_be_bytes(),
            &self.tail(),
        ]
        .concat();
        let fields = [Type::TSIG.0, Class::ANY.0, 0, 0, data.len() as u16].map(u16::to_be_bytes);
        out.extend([self.key.as_name().as_bytes(), fields.as_flattened(), &data].concat());
        let count = &mut out[start + HEADER_LEN - 2..start + HEADER_LEN];
        let more = u16::from_be_bytes([count[0], count[1]]) + 1;
        count.copy_from_slice(&more.to_be_bytes());
    }
}
