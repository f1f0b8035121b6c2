//! What can go wrong: when starting, with one upstream, and with a whole lookup.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use portolan_wire::{ExtendedError, Rcode};

/// Why a resolver cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A resolv.conf or PEM file cannot be read.
    #[error("forward: cannot read {}: {cause}", .0.display(), cause = .1)]
    File(PathBuf, io::Error),
    /// A PEM file does not hold what it should.
    #[error("forward: cannot use {} for TLS: {cause}", .0.display(), cause = .1)]
    TlsFile(PathBuf, String),
    /// There is nothing to verify a TLS upstream against.
    #[error(
        "forward: the system has no certificate authorities; name a file of them with `tls CA`"
    )]
    NoAuthorities,
    /// A host or a TLS server name is not a valid name.
    #[error("forward: {0:?} cannot be a server's name; use a host name or an IP address")]
    ServerName(String),
    /// The scope of a link-local address names no interface.
    #[error("forward: there is no network interface {0:?}; `ip link` lists them")]
    Interface(String),
}

/// Why one upstream gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// `read_timeout` passed.
    #[error("no reply in time")]
    Timeout,
    /// The system or TLS reported an error.
    #[error("{0}")]
    Network(Arc<io::Error>),
    /// The upstream closed a connection on which it had answered nothing.
    #[error("the connection closed before the reply")]
    Closed,
    /// An `https://` upstream answered the request with this error.
    #[error("HTTP status {0}")]
    Status(u16),
    /// The reply does not parse.
    #[error("its reply was malformed")]
    Malformed,
    /// The reply over UDP held no record, and the rest could not be fetched.
    #[error("its reply was truncated, and it does not answer over TCP; let TCP through to it")]
    Truncated,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Network(Arc::new(error))
    }
}

/// Why a client gets an error of our own.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Every attempt failed.
    #[error("upstream {to}: {fault}")]
    Upstream {
        /// The address of the upstream that failed last.
        to: Arc<str>,
        /// How it failed.
        fault: Fault,
    },
    /// Every upstream is down, and `failfast_all_unhealthy_upstreams` is set.
    #[error("every upstream is down")]
    AllDown,
    /// Every upstream has returned a loop probe.
    #[error("the upstream sends queries back to this server; forward to one that does not")]
    Looping,
    /// The directive's files and host names give no address.
    #[error("no upstream is known for the name")]
    NoUpstream,
    /// A limit on waiting queries is reached.
    #[error("{limit} queries already wait for {what}")]
    Overloaded {
        /// How many may wait.
        limit: usize,
        /// What the limit covers.
        what: &'static str,
    },
    /// The lookup's task ended early, as at shutdown.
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
            Self::Upstream { fault, .. } => return FaultKind::of(fault).extended(),
            Self::AllDown => (ExtendedError::NO_REACHABLE_AUTHORITY, "every upstream is down"),
            Self::Looping => (ExtendedError::NO_REACHABLE_AUTHORITY, "forwarding loop"),
            Self::NoUpstream => (ExtendedError::NO_REACHABLE_AUTHORITY, "no upstream is known"),
            Self::Overloaded { .. } => (ExtendedError::OTHER, "too many queries in flight"),
            Self::Abandoned => (ExtendedError::OTHER, "the lookup was abandoned"),
        };
        ExtendedError { code, text }
    }
}

/// The part of a [`Fault`] that clients are told, and that the cache keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FaultKind {
    Timeout,
    Exchange,
}

impl FaultKind {
    pub fn of(fault: &Fault) -> Self {
        if matches!(fault, Fault::Timeout) { Self::Timeout } else { Self::Exchange }
    }

    pub fn extended(self) -> ExtendedError {
        let (code, text) = match self {
            Self::Timeout => (ExtendedError::NO_REACHABLE_AUTHORITY, "no upstream replied in time"),
            Self::Exchange => {
                (ExtendedError::NETWORK_ERROR, "the exchange with the upstream failed")
            }
        };
        ExtendedError { code, text }
    }
}
