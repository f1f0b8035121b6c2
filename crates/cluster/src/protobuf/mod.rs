//! Kubernetes' protobuf framing, read from pieces of any size as they arrive.
//!
//! Neither decoder holds more than one object and the piece that completes it.

mod envelope;
mod list;
mod watch;

use std::time::SystemTime;

use portolan_records::{Change, Kind};
use prost::Message;

pub use envelope::Status;
pub use list::{ListDecoder, Page};
pub use watch::{Event, WatchDecoder};

use crate::objects::{EndpointSlice, ImportSlice, KubernetesObject, Namespace, Pod, Service};

/// No larger object is read. etcd stores 1.5 MiB by default, and advises 8 MiB at most.
pub const LARGEST_OBJECT: usize = 10 << 20;

/// The stream cannot be followed past this point.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the reply is not in Kubernetes' format: {0}")]
pub struct Malformed(pub(crate) &'static str);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Item {
    /// An object that does not decode is deleted if its name can be read, as a list would drop it.
    pub change: Option<Change>,
    /// Why the object does not decode.
    pub problem: Option<String>,
    /// The object's resource version, or empty if it cannot be read.
    pub version: String,
    /// When the change that led to this EndpointSlice happened.
    pub triggered: Option<SystemTime>,
}

impl Item {
    fn decode(kind: Kind, bytes: &[u8]) -> Self {
        match kind {
            Kind::Namespace => Self::of(Namespace::decode(bytes), bytes),
            Kind::Service => Self::of(Service::decode(bytes), bytes),
            Kind::Slice => Self::of(EndpointSlice::decode(bytes), bytes),
            Kind::Pod => Self::of(Pod::decode(bytes), bytes),
            Kind::ImportSlice => Self::of(ImportSlice::decode(bytes), bytes),
            _ => Self::undecodable("its kind is read as JSON"),
        }
    }

    fn of<T: KubernetesObject>(decoded: Result<T, prost::DecodeError>, bytes: &[u8]) -> Self {
        let object = match decoded {
            Ok(object) if object.metadata().name.as_ref().is_some_and(|name| !name.is_empty()) => {
                object
            }
            Ok(_) => return Self::undecodable("it has no name"),
            Err(error) => {
                return Self { problem: Some(error.to_string()), ..Self::deletion(T::KIND, bytes) };
            }
        };
        let (version, triggered) =
            (object.metadata().resource_version.clone(), object.metadata().trigger_time());
        // The API server has checked the values. What it let through affects only this object.
        Self {
            change: Some(object.into_change(&mut Vec::new())),
            problem: None,
            version,
            triggered,
        }
    }

    fn deletion(kind: Kind, bytes: &[u8]) -> Self {
        // Damage after the metadata leaves the metadata readable.
        let mut object = Namespace::default();
        let damage = object.merge(bytes).err();
        let metadata = object.metadata;
        if metadata.name.is_none() || (kind != Kind::Namespace && metadata.namespace.is_none()) {
            return Self::undecodable(
                damage.map_or("it has no name".to_owned(), |damage| damage.to_string()),
            );
        }
        Self {
            change: Some(Change::Delete(kind, metadata.key(kind))),
            version: metadata.resource_version,
            ..Self::default()
        }
    }

    pub(crate) fn undecodable(problem: impl Into<String>) -> Self {
        Self { problem: Some(problem.into()), ..Self::default() }
    }
}

/// Bytes that have arrived and do not yet make a whole piece.
#[derive(Default)]
struct Pending(Vec<u8>);

impl Pending {
    /// Lets `read` use what it can of these bytes and `input`, and keeps the rest.
    fn feed(
        &mut self,
        input: &[u8],
        mut read: impl FnMut(&[u8]) -> Result<Option<usize>, Malformed>,
    ) -> Result<(), Malformed> {
        self.0.extend_from_slice(input);
        let mut used = 0;
        while used < self.0.len()
            && let Some(length) = read(&self.0[used..])?
        {
            used += length;
        }
        if used > 0 {
            self.0.drain(..used);
            // One large object must not cost its size for as long as the watch runs.
            self.0.shrink_to(64 << 10);
        }
        Ok(())
    }
}
