//! Why a cluster cannot be followed or read.

use std::path::PathBuf;

/// Why a cluster cannot be followed or read. Each message includes its causes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A manifest's text cannot be used.
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    Manifest {
        path: PathBuf,
        /// Lines count from 1. A fault of the whole file has none.
        line: Option<usize>,
        problem: String,
    },
    /// A manifest cannot be opened. Unlike a fault in its text, this may pass without an edit.
    #[error("{}: {problem}", path.display())]
    Unopened { path: PathBuf, problem: String },
    /// The text is not a label selector.
    #[error(
        "{0:?} is not a label selector; write terms such as `app=web, tier in (a, b), !canary`"
    )]
    Selector(String),
    /// The address or the credentials of the API server cannot be used.
    #[error("{0}")]
    Connection(String),
    #[error("cannot list {resource} at {address}: {problem}")]
    List {
        resource: &'static str,
        address: String,
        /// What went wrong, with the cure if one is known.
        problem: String,
    },
    /// The pod that a command names does not exist.
    #[error("there is no pod {name} in {namespace}; name its namespace with -n, or give -n alone")]
    NoPod { namespace: String, name: String },
    /// The system refused a thread, or its runtime.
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
