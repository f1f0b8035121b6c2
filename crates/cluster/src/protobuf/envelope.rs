//! The messages that wrap objects, from k8s.io/apimachinery.

use bytes::Bytes;
use prost::Message;

/// The bytes that precede an [`Unknown`].
pub(super) const MAGIC: &[u8] = b"k8s\0";

/// runtime.Unknown, around every object and list.
#[derive(Message)]
struct Unknown {
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

pub(super) fn unwrap(mut wrapped: Bytes) -> Option<Bytes> {
    let message = wrapped.starts_with(MAGIC).then(|| wrapped.split_off(MAGIC.len()))?;
    Unknown::decode(message).ok().map(|unknown| unknown.raw)
}

/// Why the API server refused a request or ended a watch.
#[derive(PartialEq, Eq, Message)]
pub struct Status {
    #[prost(string, tag = "3")]
    pub message: String,
    /// An HTTP status code.
    #[prost(int32, tag = "6")]
    pub code: i32,
}

impl Status {
    pub(crate) fn from_body(body: Bytes) -> Option<Self> {
        Self::decode(unwrap(body)?).ok()
    }
}
