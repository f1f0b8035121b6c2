//! Why a cluster cannot be followed or read.

use std::path::PathBuf;

/// Each message is complete: it includes its causes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    Manifest { path: PathBuf, line: Option<usize>, problem: String },
    /// Unlike a fault in a manifest's text, this may pass while the file stays the same.
    #[error("{}: {problem}", path.display())]
    Unopened { path: PathBuf, problem: String },
    #[error(
        "{0:?} is not a label selector; write terms such as `app=web, tier in (a, b), !canary`"
    )]
    Selector(String),
    /// The address or the credentials of the API server cannot be used.
    #[error("{0}")]
    Connection(String),
    #[error("cannot list {resource} at {address}: {problem}")]
    List { resource: &'static str, address: String, problem: String },
    #[error("there is no pod {name} in {namespace}; name its namespace with -n, or give -n alone")]
    NoPod { namespace: String, name: String },
    #[error("cannot start the thread that follows the cluster: {0}")]
    Thread(String),
}

/// An error and its causes on one line. Some errors repeat their cause and some do not.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |error| error.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
