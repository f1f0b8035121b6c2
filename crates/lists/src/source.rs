//! Where a list comes from.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// A file or an address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// A file, which is read again when it changes.
    File(PathBuf),
    /// A URL that begins with `https://`.
    Https(String),
}

/// Shows only the host of an address, since publishers put keys in both paths and queries.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Https(url) => {
                let url = url.parse::<http::Uri>().unwrap_or_default();
                write!(out, "https://{}", url.host().unwrap_or_default())
            }
        }
    }
}

/// A list as a Corefile declares it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spec {
    /// The name that policies use.
    pub name: String,
    pub source: Source,
    /// The time between checks. By default it is half a second for a file, and an hour for an address.
    pub refresh: Option<Duration>,
}

impl Spec {
    pub(crate) fn period(&self) -> Duration {
        self.refresh.unwrap_or(match self.source {
            Source::File(_) => Duration::from_millis(500),
            Source::Https(_) => Duration::from_secs(3600),
        })
    }
}
