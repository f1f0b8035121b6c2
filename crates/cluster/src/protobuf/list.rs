//! A list: the magic, then a runtime.Unknown whose field 2 holds the list's metadata (1) and items (2).

use portolan_records::Kind;
use prost::Message;

use super::envelope::MAGIC;
use super::{Item, LARGEST_OBJECT, Malformed, Pending};

/// The metadata of a list, or of one page of it.
#[derive(PartialEq, Eq, Message)]
pub struct Page {
    /// The resource version at which the list shows the cluster.
    #[prost(string, tag = "2")]
    pub version: String,
    /// The token that asks for the next page. It is empty on the last page.
    #[prost(string, tag = "3")]
    pub next: String,
}

/// Decodes a list, or one page of it, as its bytes arrive.
pub struct ListDecoder {
    pending: Pending,
    position: Position,
}

struct Position {
    kind: Kind,
    past_magic: bool,
    /// How much of the list is still to come, once inside it.
    list_left: u64,
    /// How much of a field that is not read is still to come.
    skip: u64,
    page: Option<Page>,
}

impl ListDecoder {
    pub fn new(kind: Kind) -> Self {
        Self {
            pending: Pending::default(),
            position: Position { kind, past_magic: false, list_left: 0, skip: 0, page: None },
        }
    }

    /// Passes on each item that `input` completes.
    pub fn feed(&mut self, input: &[u8], mut each: impl FnMut(Item)) -> Result<(), Malformed> {
        self.pending.feed(input, |bytes| self.position.read(bytes, &mut each))
    }

    /// Fails for a list that broke off, whose missing items must not be taken for deletions.
    pub fn finish(self) -> Result<Page, Malformed> {
        if !self.pending.0.is_empty() || self.position.list_left > 0 || self.position.skip > 0 {
            return Err(Malformed("the list ends early"));
        }
        self.position
            .page
            .filter(|page| !page.version.is_empty())
            .ok_or(Malformed("the list has no resource version"))
    }
}

impl Position {
    /// Reads one piece and returns its length, or `None` if it is incomplete.
    fn read(
        &mut self,
        bytes: &[u8],
        each: &mut impl FnMut(Item),
    ) -> Result<Option<usize>, Malformed> {
        if !self.past_magic {
            let Some(magic) = bytes.get(..MAGIC.len()) else { return Ok(None) };
            self.past_magic = true;
            return if magic == MAGIC {
                Ok(Some(MAGIC.len()))
            } else {
                Err(Malformed("it lacks the magic number"))
            };
        }
        if self.skip > 0 {
            let skipped = self.skip.min(bytes.len() as u64);
            self.skip -= skipped;
            return Ok(Some(skipped as usize));
        }
        let Some(field) = Field::read(bytes)? else { return Ok(None) };
        if self.list_left == 0 {
            *(if field.number == 2 { &mut self.list_left } else { &mut self.skip }) = field.length;
            return Ok(Some(field.header));
        }

        let left = (self.list_left.checked_sub(field.header as u64))
            .and_then(|left| left.checked_sub(field.length))
            .ok_or(Malformed("an item is longer than its list"))?;
        if field.length > LARGEST_OBJECT as u64 || !matches!(field.number, 1 | 2) {
            if field.number == 2 {
                each(Item::undecodable(format!(
                    "its {} bytes are over the limit of {LARGEST_OBJECT}",
                    field.length
                )));
            }
            (self.list_left, self.skip) = (left, field.length);
            return Ok(Some(field.header));
        }
        let end = field.header + field.length as usize;
        let Some(body) = bytes.get(field.header..end) else { return Ok(None) };
        self.list_left = left;
        match field.number {
            1 => {
                self.page = Some(
                    Page::decode(body)
                        .map_err(|_| Malformed("the list's metadata does not decode"))?,
                )
            }
            _ => each(Item::decode(self.kind, body)),
        }
        Ok(Some(end))
    }
}

/// The start of a protobuf field.
struct Field {
    number: u64,
    header: usize,
    /// The length of what follows the header.
    length: u64,
}

impl Field {
    fn read(bytes: &[u8]) -> Result<Option<Self>, Malformed> {
        let Some((key, key_size)) = varint(bytes)? else { return Ok(None) };
        let Some((value, value_size)) = varint(&bytes[key_size..])? else { return Ok(None) };
        let (number, header) = (key >> 3, key_size + value_size);
        match key & 7 {
            0 if number > 2 => Ok(Some(Self { number, header, length: 0 })),
            2 => Ok(Some(Self { number, header, length: value })),
            _ => Err(Malformed("a field of the list has an unexpected type")),
        }
    }
}

/// Unlike prost's, this tells a number that is incomplete from one that is wrong.
fn varint(bytes: &[u8]) -> Result<Option<(u64, usize)>, Malformed> {
    const LONGEST: usize = 10;
    match bytes.iter().take(LONGEST).position(|byte| *byte < 0x80) {
        Some(last) => {
            let value = bytes[..=last]
                .iter()
                .rev()
                .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
            Ok(Some((value, last + 1)))
        }
        None if bytes.len() < LONGEST => Ok(None),
        None => Err(Malformed("a number is too long")),
    }
}
