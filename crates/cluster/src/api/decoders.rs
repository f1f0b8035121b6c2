//! Chooses between protobuf and JSON, by the kind of object.

use portolan_records::Kind;

use super::reply::{JSON, PROTOBUF};
use crate::json;
use crate::protobuf::{self, Event, Item, Malformed, Page};

/// The media type to ask for.
pub(super) fn format_of(kind: Kind) -> &'static str {
    if json::is_used_for(kind) { JSON } else { PROTOBUF }
}

pub(super) enum ListDecoder {
    Protobuf(protobuf::ListDecoder),
    Json(json::ListDecoder),
}

impl ListDecoder {
    pub fn new(kind: Kind) -> Self {
        match json::is_used_for(kind) {
            true => Self::Json(json::ListDecoder::new(kind)),
            false => Self::Protobuf(protobuf::ListDecoder::new(kind)),
        }
    }

    pub fn feed(&mut self, input: &[u8], each: &mut dyn FnMut(Item)) -> Result<(), Malformed> {
        match self {
            Self::Protobuf(decoder) => decoder.feed(input, each),
            Self::Json(decoder) => decoder.feed(input, each),
        }
    }

    pub fn finish(self) -> Result<Page, Malformed> {
        match self {
            Self::Protobuf(decoder) => decoder.finish(),
            Self::Json(decoder) => decoder.finish(),
        }
    }
}

pub(super) enum WatchDecoder {
    Protobuf(protobuf::WatchDecoder),
    Json(json::WatchDecoder),
}

impl WatchDecoder {
    pub fn new(kind: Kind) -> Self {
        match json::is_used_for(kind) {
            true => Self::Json(json::WatchDecoder::new(kind)),
            false => Self::Protobuf(protobuf::WatchDecoder::new(kind)),
        }
    }

    pub fn feed(&mut self, input: &[u8], mut each: impl FnMut(Event)) -> Result<(), Malformed> {
        match self {
            Self::Protobuf(decoder) => decoder.feed(input, each),
            Self::Json(decoder) => decoder.feed(input, &mut each),
        }
    }

    pub fn finish(self) -> Result<(), Malformed> {
        match self {
            Self::Protobuf(decoder) => decoder.finish(),
            Self::Json(decoder) => decoder.finish(),
        }
    }
}
