//! How a pod's resolver searches, as far as the pod's spec decides that.

use portolan_wire::{Name, NameBuf};

/// What a pod's `dnsPolicy` and `dnsConfig` put into its resolv.conf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    /// False if the pod takes its node's options, or has a setting that resolver libraries read in
    /// different ways. Only its own domains are then known.
    pub is_settled: bool,
    /// The list begins with the cluster's three domains, and then the node's.
    pub cluster_first: bool,
    /// A name with at least this many dots is tried as it stands before the list.
    pub ndots: u8,
    /// The pod's own domains end the list. These are in wire form, one after another.
    pub(crate) domains: Box<[u8]>,
}

/// What the kubelet gives a pod that sets neither field.
impl Default for Search {
    fn default() -> Self {
        Self { is_settled: true, cluster_first: true, ndots: 5, domains: Box::default() }
    }
}

impl Search {
    /// Makes a list that ends in `domains`.
    pub fn new(cluster_first: bool, ndots: u8, domains: &[NameBuf]) -> Self {
        let domains = domains.iter().flat_map(|domain| domain.as_name().as_bytes());
        Self { is_settled: true, cluster_first, ndots, domains: domains.copied().collect() }
    }

    /// Makes a list of which only `domains` are known.
    pub fn unsettled(domains: &[NameBuf]) -> Self {
        let Self { cluster_first, ndots, .. } = Self::default();
        Self { is_settled: false, ..Self::new(cluster_first, ndots, domains) }
    }

    /// Returns the pod's own domains.
    pub fn domains(&self) -> impl Iterator<Item = Name<'_>> + Clone {
        let mut rest = &*self.domains;
        std::iter::from_fn(move || {
            let domain;
            (domain, rest) = Name::split_from(rest)?;
            Some(domain)
        })
    }
}
