//! The text of one manifest, which is read in pieces so that its size costs no memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A pipe with more than this goes to a temporary file.
const MOST_IN_MEMORY: u64 = 8 << 20;

/// Text that can be read more than once.
pub(super) struct Text {
    storage: Storage,
    pub len: u64,
}

enum Storage {
    File(File),
    Memory(Vec<u8>),
}

impl Text {
    pub fn of_file(file: File) -> io::Result<Self> {
        Ok(Self { len: file.metadata()?.len(), storage: Storage::File(file) })
    }

    pub fn of_pipe(mut pipe: impl Read) -> io::Result<Self> {
        let mut head = Vec::new();
        let len = pipe.by_ref().take(MOST_IN_MEMORY + 1).read_to_end(&mut head)? as u64;
        if len <= MOST_IN_MEMORY {
            return Ok(Self { storage: Storage::Memory(head), len });
        }
        let copy = |mut file| io::copy(&mut head.chain(pipe), &mut file).map(|_| file);
        Self::of_file(tempfile::tempfile().and_then(copy).map_err(|error| {
            io::Error::other(format!(
                "cannot copy it to a temporary file: {error}; set TMPDIR, or name a file instead"
            ))
        })?)
    }

    pub fn read(&self, range: Range<u64>) -> BufReader<Section<'_>> {
        BufReader::new(Section { text: self, range })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match &self.storage {
            Storage::File(file) => file.read_at(buffer, offset),
            Storage::Memory(bytes) => bytes.get(offset as usize..).unwrap_or_default().read(buffer),
        }
    }
}

/// Reads a range of a [`Text`]. A lone CR, which YAML counts as a line break, reads as LF.
pub(super) struct Section<'a> {
    text: &'a Text,
    range: Range<u64>,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min(self.range.end.saturating_sub(self.range.start) as usize);
        let len = self.text.read_at(&mut buffer[..wanted], self.range.start)?;
        self.range.start += len as u64;
        if buffer[..len].contains(&b'\r') {
            let mut next = [0];
            self.text.read_at(&mut next, self.range.start)?;
            for byte in buffer[..len].iter_mut().rev() {
                let is_lone = *byte == b'\r' && next != [b'\n'];
                next = [*byte];
                if is_lone {
                    *byte = b'\n';
                }
            }
        }
        Ok(len)
    }
}
