//! A watch: WatchEvent messages, each after its length in four bytes.

use bytes::Bytes;
use portolan_records::Kind;
use prost::Message;

use super::envelope::{self, Status};
use super::{Item, LARGEST_OBJECT, Malformed, Pending};
use crate::objects::Namespace;

#[derive(Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "nearly every event is an item, and none is kept")]
pub enum Event {
    /// An object was added, changed or deleted.
    Item(Item),
    /// Nothing else has happened up to this resource version.
    Bookmark(String),
    /// The watch has failed, and the server ends it.
    Error(Status),
}

#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, required, tag = "2")]
    object: RawExtension,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "bytes", tag = "1")]
    raw: Bytes,
}

/// Decodes a watch's events as their bytes arrive.
pub struct WatchDecoder {
    kind: Kind,
    pending: Pending,
}

impl WatchDecoder {
    pub fn new(kind: Kind) -> Self {
        Self { kind, pending: Pending::default() }
    }

    /// Passes on each event that `input` completes.
    pub fn feed(&mut self, input: &[u8], mut each: impl FnMut(Event)) -> Result<(), Malformed> {
        self.pending.feed(input, |bytes| {
            let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
            let length = u32::from_be_bytes(*length) as usize;
            if length > LARGEST_OBJECT {
                return Err(Malformed("an event is over the size limit"));
            }
            let Some(frame) = rest.get(..length) else { return Ok(None) };
            each(event(self.kind, frame)?);
            Ok(Some(size_of::<u32>() + length))
        })
    }

    /// Fails if the stream ended inside an event.
    pub fn finish(self) -> Result<(), Malformed> {
        if self.pending.0.is_empty() {
            Ok(())
        } else {
            Err(Malformed("the watch ends inside an event"))
        }
    }
}

fn event(kind: Kind, frame: &[u8]) -> Result<Event, Malformed> {
    let event = WatchEvent::decode(frame).map_err(|_| Malformed("an event does not decode"))?;
    let object = envelope::unwrap(event.object.raw).ok_or(Malformed("an event holds no object"))?;
    match event.r#type.as_str() {
        "ADDED" | "MODIFIED" => Ok(Event::Item(Item::decode(kind, &object))),
        "DELETED" => Ok(Event::Item(Item::deletion(kind, &object))),
        "BOOKMARK" => Ok(Event::Bookmark(
            Namespace::decode(object).unwrap_or_default().metadata.resource_version,
        )),
        "ERROR" => Status::decode(object)
            .map(Event::Error)
            .map_err(|_| Malformed("an error does not decode")),
        _ => Err(Malformed("an event has an unknown type")),
    }
}
