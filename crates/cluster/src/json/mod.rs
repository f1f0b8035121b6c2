//! Kubernetes' JSON lists and watches, read from pieces of any size as they arrive.
//!
//! The API server has no protobuf for custom resources. Neither decoder holds more than one object.

mod split;

use portolan_records::{Change, Kind};

use crate::objects::Tree;
use crate::protobuf::{Event, Item, LARGEST_OBJECT, Malformed, Page, Status};
use split::Splitter;

/// Returns whether objects of this kind are asked for as JSON.
pub fn is_used_for(kind: Kind) -> bool {
    !kind.is_core() && kind != Kind::ImportSlice
}

/// Decodes a list, or one page of it, as its bytes arrive.
pub struct ListDecoder(Kind, Splitter);

impl ListDecoder {
    pub fn new(kind: Kind) -> Self {
        Self(kind, Splitter::at_depth(2))
    }

    /// Passes on each item that `input` completes.
    pub fn feed(&mut self, input: &[u8], each: &mut dyn FnMut(Item)) -> Result<(), Malformed> {
        self.1.feed(input, &mut |object| {
            each(match object.map(Tree::from_json) {
                Ok(Ok(object)) => item(self.0, &object, false),
                Ok(Err(error)) => Item::undecodable(error.to_string()),
                Err(length) => Item::undecodable(format!(
                    "its {length} bytes are over the limit of {LARGEST_OBJECT}"
                )),
            });
            Ok(())
        })
    }

    /// Fails for a list that broke off, whose missing items must not be taken for deletions.
    pub fn finish(self) -> Result<Page, Malformed> {
        let list = Tree::from_json(&self.1.finish()?)
            .map_err(|_| Malformed("the list does not decode"))?;
        let text = |key| list.get("metadata").text(key).to_owned();
        let page = Page { version: text("resourceVersion"), next: text("continue") };
        Some(page)
            .filter(|page| !page.version.is_empty())
            .ok_or(Malformed("the list has no resource version"))
    }
}

/// Decodes a watch's events as their bytes arrive.
pub struct WatchDecoder(Kind, Splitter);

impl WatchDecoder {
    pub fn new(kind: Kind) -> Self {
        Self(kind, Splitter::at_depth(0))
    }

    /// Passes on each event that `input` completes.
    pub fn feed(&mut self, input: &[u8], each: &mut dyn FnMut(Event)) -> Result<(), Malformed> {
        self.1.feed(input, &mut |event| {
            let event = event.map_err(|_| Malformed("an event is over the size limit"))?;
            let event =
                Tree::from_json(event).map_err(|_| Malformed("an event does not decode"))?;
            let object = event.get("object");
            each(match event.text("type") {
                "ADDED" | "MODIFIED" => Event::Item(item(self.0, object, false)),
                "DELETED" => Event::Item(item(self.0, object, true)),
                "BOOKMARK" => Event::Bookmark(version_of(object)),
                "ERROR" => Event::Error(status(object)),
                _ => return Err(Malformed("an event has an unknown type")),
            });
            Ok(())
        })
    }

    /// Fails if the stream ended inside an event.
    pub fn finish(self) -> Result<(), Malformed> {
        self.1.finish().map(drop)
    }
}

/// The explanation in the body of a refusal, if that is a Status.
pub(crate) fn refusal(body: &[u8]) -> Option<Status> {
    Some(status(&Tree::from_json(body).ok()?)).filter(|status| !status.message.is_empty())
}

fn status(object: &Tree) -> Status {
    Status {
        message: object.text("message").to_owned(),
        code: object.text("code").parse().unwrap_or(500),
    }
}

fn item(kind: Kind, object: &Tree, is_deleted: bool) -> Item {
    let Some(key) = object.key(kind) else { return Item::undecodable("it has no name") };
    let change = match is_deleted {
        true => Change::Delete(kind, key),
        false if kind == Kind::Policy => match object.policy(&key) {
            Ok(policy) => Change::Put(policy),
            Err(problem) => {
                let change = Some(Change::Delete(kind, key));
                return Item { change, version: version_of(object), ..Item::undecodable(problem) };
            }
        },
        false => Change::Put(object.convert(kind, key, &mut Vec::new())),
    };
    Item { change: Some(change), version: version_of(object), ..Item::default() }
}

fn version_of(object: &Tree) -> String {
    object.get("metadata").text("resourceVersion").to_owned()
}
