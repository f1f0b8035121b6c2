//! Extended DNS errors, and the codes that Portolan sends.

/// An extended error tells a client that uses EDNS why it got its answer (RFC 8914).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExtendedError {
    /// The INFO-CODE, such as [`Self::NOT_READY`].
    pub code: u16,
    /// This text explains the error to a person.
    pub text: &'static str,
}

impl ExtendedError {
    /// No other code fits, and the text gives the reason.
    pub const OTHER: u16 = 0;
    /// The records have expired, and could not be refreshed.
    pub const STALE_ANSWER: u16 = 3;
    /// The SERVFAIL came from the cache.
    pub const CACHED_ERROR: u16 = 13;
    /// The server cannot answer yet.
    pub const NOT_READY: u16 = 14;
    /// The operator's policy blocks the name.
    pub const BLOCKED: u16 = 15;
    /// The name's records were filtered out.
    pub const FILTERED: u16 = 17;
    /// The denial has expired, and could not be refreshed.
    pub const STALE_NXDOMAIN: u16 = 19;
    /// The server neither has the name nor forwards it.
    pub const NOT_AUTHORITATIVE: u16 = 20;
    /// The server does not support this kind of query.
    pub const NOT_SUPPORTED: u16 = 21;
    /// No upstream replied.
    pub const NO_REACHABLE_AUTHORITY: u16 = 22;
    /// The exchange with an upstream failed.
    pub const NETWORK_ERROR: u16 = 23;
}
