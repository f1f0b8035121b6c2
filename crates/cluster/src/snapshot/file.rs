//! The framing of a snapshot: magic, version, records, an end mark and a checksum.

use std::io::{self, Read, Write};

use portolan_records::Object;
use prost::Message;

use super::Header;
use super::record::{HeaderRecord, ObjectRecord};
use crate::protobuf::LARGEST_OBJECT;

const MAGIC: &[u8; 8] = b"PORTOLAN";
/// The format that is written. Every earlier one is read too.
const VERSION: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// The snapshot breaks the format, in the way that the text says.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// The snapshot has a format version that this release does not know.
    #[error("it has format version {0}, and this release reads up to version {VERSION}")]
    Version(u32),
    #[error("it cannot be read: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof {
            Self::Damaged("it ends early")
        } else {
            Self::Io(error)
        }
    }
}

/// Writes one object at a time. Give it a buffered `output`.
pub fn write(
    mut output: impl Write,
    header: &Header,
    objects: impl IntoIterator<Item = Object>,
) -> io::Result<()> {
    let mut checksum = crc32fast::Hasher::new();
    let mut put = |bytes: &[u8]| {
        checksum.update(bytes);
        output.write_all(bytes)
    };
    put(MAGIC)?;
    put(&VERSION.to_be_bytes())?;
    let records = objects.into_iter().map(|object| ObjectRecord::from(object).encode_to_vec());
    for record in std::iter::once(HeaderRecord::from(header).encode_to_vec()).chain(records) {
        put(&u32::try_from(record.len()).map_err(io::Error::other)?.to_be_bytes())?;
        put(&record)?;
    }
    put(&0u32.to_be_bytes())?;
    output.write_all(&checksum.finalize().to_be_bytes())?;
    output.flush()
}

/// Reads a whole snapshot from memory.
pub fn read(bytes: &[u8]) -> Result<(Header, Vec<Object>), Unreadable> {
    let (header, objects) = SnapshotReader::new(bytes)?;
    Ok((header, objects.collect::<Result<_, _>>()?))
}

/// Reads one object at a time. The objects are known to be sound only once it ends without an error.
pub(super) struct SnapshotReader<R> {
    input: R,
    checksum: crc32fast::Hasher,
    record: Vec<u8>,
    ended: bool,
}

impl<R: Read> SnapshotReader<R> {
    pub fn new(input: R) -> Result<(Header, Self), Unreadable> {
        let mut reader =
            Self { input, checksum: crc32fast::Hasher::new(), record: Vec::new(), ended: false };
        if reader.array()? != *MAGIC {
            return Err(Unreadable::Damaged("it does not start as a snapshot does"));
        }
        match u32::from_be_bytes(reader.array()?) {
            1..=VERSION => {}
            other => return Err(Unreadable::Version(other)),
        }
        let header =
            HeaderRecord::decode(reader.record()?).ok().and_then(HeaderRecord::into_header);
        Ok((header.ok_or(Unreadable::Damaged("its header does not decode"))?, reader))
    }

    fn object(&mut self) -> Result<Option<Object>, Unreadable> {
        let record = self.record()?;
        if !record.is_empty() {
            let object = ObjectRecord::decode(record).ok().and_then(ObjectRecord::into_object);
            return object.map(Some).ok_or(Unreadable::Damaged("an object does not decode"));
        }
        if self.checksum.clone().finalize().to_be_bytes() != self.array()? {
            return Err(Unreadable::Damaged("its checksum is wrong"));
        }
        match self.input.read(&mut [0])? {
            0 => Ok(None),
            _ => Err(Unreadable::Damaged("it goes on past its checksum")),
        }
    }

    fn record(&mut self) -> Result<&[u8], Unreadable> {
        let length = u32::from_be_bytes(self.array()?) as usize;
        if length > LARGEST_OBJECT {
            return Err(Unreadable::Damaged("a record is over the size limit"));
        }
        self.record.resize(length, 0);
        self.input.read_exact(&mut self.record)?;
        self.checksum.update(&self.record);
        Ok(&self.record)
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes)?;
        self.checksum.update(&bytes);
        Ok(bytes)
    }
}

impl<R: Read> Iterator for SnapshotReader<R> {
    type Item = Result<Object, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let next = self.object().transpose();
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}
