//! How a pod's resolver searches, as far as the pod's spec decides that.

use portolan_wire::{Name, NameBuf};

use crate::bytes::{Cursor, Pack};

/// This is what a pod's `dnsPolicy` and `dnsConfig` put into its resolv.conf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    /// The list begins with the cluster's three domains, and then the node's.
    pub cluster_first: bool,
    /// A name with at least this many dots is tried as it stands before the list.
    pub ndots: u8,
    /// The pod's own domains end the list. These are in wire form, one after another.
    domains: Box<[u8]>,
}

/// What the kubelet gives a pod that sets neither field.
impl Default for Search {
    fn default() -> Self {
        Self { cluster_first: true, ndots: 5, domains: Box::default() }
    }
}

impl Search {
    /// Makes a list that ends in `domains`.
    pub fn new(cluster_first: bool, ndots: u8, domains: &[NameBuf]) -> Self {
        let domains = domains.iter().flat_map(|domain| domain.as_name().as_bytes());
        Self { cluster_first, ndots, domains: domains.copied().collect() }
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

    /// Appends one byte for nearly every pod.
    pub(crate) fn pack(search: Option<&Self>, bytes: &mut Vec<u8>) {
        match search {
            Some(search) if *search == Self::default() => bytes.push(0),
            Some(search) => {
                bytes.extend([1, search.cluster_first.into(), search.ndots]);
                bytes.field(&search.domains);
            }
            None => bytes.push(2),
        }
    }

    pub(crate) fn read(cursor: &mut Cursor<'_>) -> Option<Self> {
        match cursor.byte() {
            0 => Some(Self::default()),
            1 => {
                let [cluster_first, ndots] = cursor.array();
                Some(Self {
                    cluster_first: cluster_first != 0,
                    ndots,
                    domains: cursor.field().into(),
                })
            }
            _ => None,
        }
    }
}
