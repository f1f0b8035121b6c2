//! The part of each Kubernetes object that DNS depends on, and how it changes.

use std::net::IpAddr;

use crate::{Dashed, Keep};

/// One step from a source to the records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds the object, or replaces the one of its kind with the same key.
    Put(Object),
    Delete(Kind, Key),
    /// A full list of this kind follows. Known objects keep answering meanwhile.
    /// A list that breaks off simply begins again.
    ListBegan(Kind),
    /// Deletes every object of this kind that was not put since the list began.
    ListEnded(Kind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Service,
    Slice,
    Pod,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Namespace(String),
    Service(Service),
    Slice(Slice),
    Pod(Pod),
}

/// Identifies an object within its kind. A Namespace's key has an empty `namespace`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub key: Key,
    pub kind: ServiceKind,
    pub ports: Vec<Port>,
    /// Whether the `tolerate-unready-endpoints` annotation is `"true"`.
    pub tolerate_unready: bool,
    /// External IPs, and the load balancer's addresses and host names.
    pub external: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    /// Empty until the API server assigns an address.
    ClusterIp(Vec<IpAddr>),
    Headless,
    ExternalName(String),
}

/// An EndpointSlice. One that names no Service is never put.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    pub key: Key,
    /// The name of its Service, in the same namespace.
    pub service: String,
    pub ports: Vec<Port>,
    pub endpoints: Vec<Endpoint>,
}

/// One address of an endpoint. An endpoint with several addresses becomes several of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub address: Address,
    pub hostname: Option<String>,
    /// The name of the pod behind it.
    pub pod: Option<String>,
    /// `conditions.ready` is true or absent.
    pub ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Ip(IpAddr),
    Fqdn(String),
}

/// A port with a number. One without is left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    /// Empty for an unnamed port.
    pub name: String,
    pub protocol: Protocol,
    pub number: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Tcp, Self::Udp, Self::Sctp];

    /// As in an SRV name, without the underscore.
    pub fn label(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Sctp => "sctp",
        }
    }
}

/// A pod that has not ended. One that has is deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub key: Key,
    pub addresses: Vec<IpAddr>,
}

impl Endpoint {
    /// The label that it has below its Service while it is ready. An FQDN has none.
    pub fn label(&self, keep: Keep) -> Option<String> {
        let Address::Ip(address) = self.address else { return None };
        let pod = self.pod.as_ref().filter(|_| keep.pod_names);
        let name = self.hostname.iter().chain(pod).find(|name| fits_label(name.as_bytes()));
        Some(name.cloned().unwrap_or_else(|| Dashed::new(address).to_string()))
    }
}

/// Whether a name from an object can stand as one label of a domain name.
#[inline]
pub fn fits_label(name: &[u8]) -> bool {
    (1..=63).contains(&name.len()) && !name.contains(&b'.')
}
