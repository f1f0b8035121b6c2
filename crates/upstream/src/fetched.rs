//! The outcome of a lookup, shared by every client that waited for it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use portolan_wire::{Answer, Name};

use crate::Failure;
use crate::entry::{Entry, Serving};
use crate::packed::Packed;

/// Must be polled inside a Tokio runtime, and without delay, since that may be what drives the
/// lookup. Dropping it does not stop the lookup.
pub type Pending = Pin<Box<dyn Future<Output = Fetched> + Send>>;

/// What [`Resolver::fetch`](crate::Resolver::fetch) gives at once.
pub enum Fetch {
    /// There is nothing to wait for: the query was refused, or the cache can answer after all.
    Ready(Fetched),
    /// A lookup is in flight.
    Pending(Pending),
}

/// An answer, or the reason why there is none.
#[derive(Clone, Debug)]
pub struct Fetched(Outcome, Option<Arc<Responder>>);

/// The upstream whose reply a lookup ended with.
#[derive(Debug)]
pub struct Responder {
    /// Its address, as the metrics have it.
    pub address: Arc<str>,
    /// How long the lookup took, with any wait for upstreams that were asked earlier.
    pub took: Duration,
}

#[derive(Clone, Debug)]
enum Outcome {
    Uncached(Arc<Packed>),
    Cached(Arc<Entry>, Serving),
    Failed(Failure),
}

impl Fetched {
    pub(crate) fn uncached(packed: Packed) -> Self {
        Self(Outcome::Uncached(Arc::new(packed)), None)
    }

    pub(crate) fn cached(entry: Arc<Entry>, serving: Serving) -> Self {
        Self(Outcome::Cached(entry, serving), None)
    }

    /// An expired answer that stands in for the reply is not credited to `responder`.
    pub(crate) fn answered_by(self, responder: Option<Responder>) -> Self {
        let responder = responder.filter(|_| !self.is_stale());
        Self(self.0, responder.map(Arc::new))
    }

    /// Which upstream answered. It is `None` for a failure, and for what the cache had already.
    pub fn responder(&self) -> Option<&Arc<Responder>> {
        self.1.as_ref()
    }

    /// Appends the records for the name that was `asked`, and sets the code, flags and error.
    pub fn write(&self, asked: Name<'_>, answer: &mut Answer) {
        match &self.0 {
            Outcome::Uncached(packed) => packed.write(asked, None, answer),
            Outcome::Cached(entry, serving) => entry.write(asked, *serving, answer),
            Outcome::Failed(failure) => {
                answer.rcode = failure.rcode();
                answer.error = Some(failure.extended());
                (answer.authoritative, answer.authentic_data) = (false, false);
            }
        }
    }

    /// Whether it is an expired answer.
    pub fn is_stale(&self) -> bool {
        matches!(self.0, Outcome::Cached(_, Serving { stale: true, .. }))
    }

    /// Why the client gets an error of our own, if it does.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.0 {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl From<Failure> for Fetched {
    fn from(failure: Failure) -> Self {
        Self(Outcome::Failed(failure), None)
    }
}
