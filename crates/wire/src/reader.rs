//! A cursor over a message that came from the network.

use crate::{Class, Name, NameBuf, Type};

/// A name has at most 127 labels, and no encoder needs more pointers than labels.
const MAX_POINTERS: usize = 127;

/// The bytes are not a valid DNS message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed DNS message")]
pub struct Malformed;

#[derive(Clone, Debug)]
pub(crate) struct MessageReader<'a> {
    message: &'a [u8],
    at: usize,
}

pub(crate) struct Header {
    pub id: u16,
    pub flags: u16,
    pub questions: u16,
    /// Answer, authority and additional.
    pub records: [u16; 3],
}

/// What follows a record's owner.
pub(crate) struct Fields<'a> {
    pub rtype: Type,
    pub class: Class,
    pub ttl: u32,
    pub data: MessageReader<'a>,
}

impl<'a> MessageReader<'a> {
    #[inline]
    pub fn new(message: &'a [u8]) -> Self {
        Self { message, at: 0 }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.message.get(self.at..).unwrap_or_default()
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        let bytes = self.rest().get(..len).ok_or(Malformed)?;
        self.at += len;
        Ok(bytes)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn header(&mut self) -> Result<Header, Malformed> {
        Ok(Header {
            id: self.u16()?,
            flags: self.u16()?,
            questions: self.u16()?,
            records: [self.u16()?, self.u16()?, self.u16()?],
        })
    }

    #[inline]
    pub fn plain_name(&mut self) -> Result<Name<'a>, Malformed> {
        let (name, _) = Name::split_from(self.rest()).ok_or(Malformed)?;
        self.at += name.as_bytes().len();
        Ok(name)
    }

    /// Reads a name, following its compression pointers.
    pub fn name(&mut self) -> Result<NameBuf, Malformed> {
        let mut name = NameBuf::ROOT;
        let mut target = self.labels_into(&mut name)?;
        for _ in 0..=MAX_POINTERS {
            let Some(at) = target else { return Ok(name) };
            target = Self { message: self.message, at }.labels_into(&mut name)?;
        }
        Err(Malformed)
    }

    /// Reads up to the root or a pointer, and returns where the pointer leads.
    fn labels_into(&mut self, name: &mut NameBuf) -> Result<Option<usize>, Malformed> {
        let start = self.at;
        loop {
            match self.array()? {
                [0] => return Ok(None),
                [high @ 0xc0..=0xff] => {
                    let target = usize::from(u16::from_be_bytes([high & 0x3f, self.take(1)?[0]]));
                    return if target < start { Ok(Some(target)) } else { Err(Malformed) };
                }
                [len] => name.push(self.take(len.into())?).map_err(|_| Malformed)?,
            }
        }
    }

    /// Steps over a name, and says whether it was the root.
    #[inline]
    pub fn skip_name(&mut self) -> Result<bool, Malformed> {
        let start = self.at;
        loop {
            match self.array()? {
                [0] => return Ok(self.at == start + 1),
                [0xc0..=0xff] => return self.take(1).map(|_| false),
                [len @ 1..0x40] => self.take(len.into())?,
                _ => return Err(Malformed),
            };
        }
    }

    #[inline]
    pub fn fields(&mut self) -> Result<Fields<'a>, Malformed> {
        let (rtype, class) = (Type(self.u16()?), Class(self.u16()?));
        let ttl = u32::from_be_bytes(self.array()?);
        let len = self.u16()?;
        let at = self.at;
        self.take(len.into())?;
        Ok(Fields { rtype, class, ttl, data: Self { message: &self.message[..self.at], at } })
    }
}
