//! What tells one cluster from another.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The API server's URL.
    pub address: String,
    /// The CA certificates that may sign the API server's certificate, in DER.
    pub authorities: Vec<Vec<u8>>,
}

impl Identity {
    /// The host and port of the address.
    pub(crate) fn host(&self) -> &str {
        let authority = self.address.split('/').nth(2).unwrap_or_default();
        authority.rsplit('@').next().unwrap_or_default()
    }

    /// Whether both may be one cluster, which can have several addresses.
    pub(crate) fn may_be(&self, other: &Self) -> bool {
        self.address == other.address
            || (!self.authorities.is_empty() && self.has_authorities_of(other))
    }

    /// A rotation adds the new CA to the bundle and later drops the old, so one bundle may extend
    /// the other. A certificate in common is not enough: it may be a company's root.
    pub(crate) fn has_authorities_of(&self, other: &Self) -> bool {
        let within = |a: &[Vec<u8>], b: &[Vec<u8>]| {
            !a.is_empty() && a.iter().all(|certificate| b.contains(certificate))
        };
        let (ours, theirs) = (&self.authorities, &other.authorities);
        ours == theirs || within(ours, theirs) || within(theirs, ours)
    }
}
