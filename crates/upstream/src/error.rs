//! What can go wrong: when starting, with one upstream, and with a whole lookup.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use portolan_wire::{ExtendedError, Rcode};

/// Why a resolver cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("forward: cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("forward: cannot use {} for TLS: {cause}", path.display())]
    TlsFile { path: PathBuf, cause: String },
    #[error(
        "forward: the system has no certificate authorities; name a file of them with `tls CA`"
    )]
    NoAuthorities,
    #[error("forward: {0:?} cannot be a server's name; use a host name or an IP address")]
    ServerName(String),
    #[error("forward: there is no network interface {0:?}; `ip link` lists them")]
    Interface(String),
}

/// Why one upstream gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("no reply in time")]
    Timeout,
    #[error("{0}")]
    Network(Arc<io::Error>),
    #[error("the connection closed before the reply")]
    Closed,
    #[error("its reply was malformed or incomplete")]
    Malformed,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Network(Arc::new(error))
    }
}

/// Why a client gets an error of our own.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("upstream {to}: {fault}")]
    Upstream { to: Arc<str>, fault: Fault },
    #[error("every upstream is down")]
    AllDown,
    #[error("the upstream sends queries back to this server; forward to one that does not")]
    Looping,
    #[error("no upstream is known for the name")]
    NoUpstream,
    #[error("{limit} queries already wait for {what}")]
    Overloaded { limit: usize, what: &'static str },
    #[error("the lookup was abandoned")]
    Abandoned,
}

impl Failure {
    pub(crate) fn rcode(&self) -> Rcode {
        match self {
            Self::Overloaded { .. } => Rcode::REFUSED,
            _ => Rcode::SERVFAIL,
        }
    }

    /// Clients are told the kind of cause, but no upstream's address.
    pub(crate) fn extended(&self) -> ExtendedError {
        let (code, text) = match self {
            Self::Upstream { fault: Fault::Timeout, .. } => {
                (ExtendedError::NO_REACHABLE_AUTHORITY, "no upstream replied in time")
            }
            Self::Upstream { .. } => {
                (ExtendedError::NETWORK_ERROR, "the exchange with the upstream failed")
            }
            Self::AllDown => (ExtendedError::NO_REACHABLE_AUTHORITY, "every upstream is down"),
            Self::Looping => (ExtendedError::NO_REACHABLE_AUTHORITY, "forwarding loop"),
            Self::NoUpstream => (ExtendedError::NO_REACHABLE_AUTHORITY, "no upstream is known"),
            Self::Overloaded { .. } => (ExtendedError::OTHER, "too many queries in flight"),
            Self::Abandoned => (ExtendedError::OTHER, "the lookup was abandoned"),
        };
        ExtendedError { code, text }
    }
}
