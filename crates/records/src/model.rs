//! The part of each Kubernetes object that DNS depends on, and how it changes.

mod address_set;
mod claimant;
mod controller;
mod kind;
mod lifecycle;

use std::net::IpAddr;
use std::sync::Arc;

use portolan_policy::Policy;

pub use self::address_set::AddressSet;
pub use self::claimant::{Allowed, Claimant, DeclaredRecords, Listener, Parent};
pub use self::controller::Controller;
pub use self::kind::Kind;
pub use self::lifecycle::{Lifecycle, NodeId, ReportDelay, Stage};
use crate::{Dashed, Search};

/// A change is what the API server, a manifest or a snapshot tells the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds the object, or replaces the one of its kind with the same key.
    Put(Object),
    /// Removes the object of this kind and key, if there is one.
    Delete(Kind, Key),
    /// A full list of this kind follows. Known objects keep answering meanwhile.
    /// A list that breaks off simply begins again.
    ListBegan(Kind),
    /// Deletes every object of this kind that was not put since the list began.
    ListEnded(Kind),
}

/// An object holds only the fields that DNS depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    /// A Namespace has names below it, and labels that `isolate` groups by.
    Namespace(Namespace),
    /// A Service gives a name, and says what that stands for.
    Service(Service),
    /// An EndpointSlice lists some of a Service's endpoints.
    Slice(Slice),
    /// A Pod matters to `pods verified`, and to whatever depends on who asks.
    Pod(Pod),
    /// An Ingress, Gateway, ListenerSet, route, DNSEndpoint or Node gives names to `k8s_gateway`.
    Claimant(Box<Claimant>),
    /// A ServiceImport is a Service of the whole cluster set.
    Import(Service),
    /// Lists endpoints of a ServiceImport. The text is their cluster's ID, or empty.
    ImportSlice(Slice, String),
    /// A ClusterDNSPolicy says which outside names some pods may resolve.
    Policy(Arc<Policy>),
}

impl Object {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Namespace(_) => Kind::Namespace,
            Self::Service(_) => Kind::Service,
            Self::Slice(_) => Kind::Slice,
            Self::Pod(_) => Kind::Pod,
            Self::Claimant(claimant) => claimant.kind,
            Self::Import(_) => Kind::Import,
            Self::ImportSlice(..) => Kind::ImportSlice,
            Self::Policy(_) => Kind::Policy,
        }
    }

    pub fn key(&self) -> Key {
        match self {
            Self::Namespace(own) => Key { namespace: String::new(), name: own.name.clone() },
            Self::Service(service) | Self::Import(service) => service.key.clone(),
            Self::Slice(slice) | Self::ImportSlice(slice, _) => slice.key.clone(),
            Self::Pod(pod) => pod.key.clone(),
            Self::Claimant(claimant) => claimant.key.clone(),
            Self::Policy(own) => Key { namespace: String::new(), name: own.name.clone() },
        }
    }
}

/// Identifies an object within its kind. A Namespace's key has an empty `namespace`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

/// An object's labels, each a key and its value.
pub type ObjectLabels = Vec<(String, String)>;

/// The part of a Namespace that DNS depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    pub name: String,
    /// The store keeps these only under [`Keep::clients`], or if they choose a zone's owners.
    pub labels: ObjectLabels,
}

/// Makes a namespace with this name and no labels.
impl From<&str> for Namespace {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), labels: Vec::new() }
    }
}

/// The part of a Service that DNS depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    /// The key gives the Service its name in DNS.
    pub key: Key,
    /// The kind says what that name stands for.
    pub kind: ServiceKind,
    /// The Service's own ports, not its pods'.
    pub ports: Vec<Port>,
    /// The `tolerate-unready-endpoints` annotation is `"true"`.
    pub tolerate_unready: bool,
    /// Its external IPs, and its load balancer's addresses and host names.
    pub external: Vec<Address>,
    /// What `k8s_gateway` needs of it. Most Services have nothing to give.
    pub claimant: Option<Box<Claimant>>,
}

/// What a Service's name stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    /// The name has these addresses. There are none until the API server assigns one.
    ClusterIp(Vec<IpAddr>),
    /// The name has the addresses of the ready endpoints.
    Headless,
    /// The name is an alias for this one.
    ExternalName(String),
}

/// The part of an EndpointSlice that DNS depends on. One that names no Service is never
/// put.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The key is the slice's own, not its Service's.
    pub key: Key,
    /// The slice belongs to the Service of this name, in the same namespace.
    pub service: String,
    /// Every endpoint of the slice listens on these ports.
    pub ports: Vec<Port>,
    /// All of its endpoints, ready or not.
    pub endpoints: Vec<Endpoint>,
}

/// One address of an endpoint. An endpoint with several addresses becomes several of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub address: Address,
    /// A hostname gives the endpoint its label below the Service.
    pub hostname: Option<String>,
    /// The name of the pod behind the endpoint.
    pub pod: Option<String>,
    /// The endpoint's topology zone. The store keeps it only under [`Keep::zones`].
    pub zone: Option<String>,
    /// `conditions.ready` is true or absent.
    pub ready: bool,
}

/// An endpoint or a load balancer is reached by an IP address or by a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Ip(IpAddr),
    /// It has a domain name, which may not be valid.
    Fqdn(String),
}

/// A port with a number. One without is left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    /// The name is empty for an unnamed port.
    pub name: String,
    pub protocol: Protocol,
    /// SRV records give this number.
    pub number: u16,
}

/// The protocols that Kubernetes allows for a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    /// The port speaks TCP, which is the default.
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    /// Lists every protocol, in the order of their discriminants.
    pub const ALL: [Self; 3] = [Self::Tcp, Self::Udp, Self::Sctp];

    /// Returns the protocol as an SRV name has it, without the underscore.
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
    /// The key's namespace is the one that the pod's names are in.
    pub key: Key,
    /// The addresses in the pod's status.
    pub addresses: Vec<IpAddr>,
    /// The addresses are the node's. The store keeps this only under [`Keep::clients`].
    pub host_network: bool,
    /// The store keeps these only under [`Keep::pod_labels`].
    pub labels: ObjectLabels,
    /// The store keeps this only under [`Keep::clients`].
    pub search: Search,
    /// The store keeps this only under [`Keep::clients`].
    pub lifecycle: Lifecycle,
    /// A starting pod's annotations say that it has these addresses.
    pub claimed: Vec<IpAddr>,
    /// The store keeps this only under [`Keep::clients`].
    pub controller: Option<Controller>,
}

impl Pod {
    /// Makes a pod with a network of its own, no labels and the usual search list.
    pub fn new(key: Key, addresses: Vec<IpAddr>) -> Self {
        Self {
            key,
            addresses,
            host_network: false,
            labels: Vec::new(),
            search: Search::default(),
            lifecycle: Lifecycle::default(),
            claimed: Vec::new(),
            controller: None,
        }
    }
}

/// Which optional fields of each object the store keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keep {
    /// An endpoint with no hostname takes its pod's name (`endpoint_pod_names`).
    pub pod_names: bool,
    /// An address can be traced to its pod, and a namespace to its labels.
    pub clients: bool,
    /// Traced pods keep their labels too.
    pub pod_labels: bool,
    /// Pods with no address are kept too. Every pod must then be put, or one that is left out
    /// would be taken for one of them.
    pub starting_pods: bool,
    /// An endpoint has its topology zone (`zonal`).
    pub zones: bool,
}

impl Keep {
    /// Keeps every field.
    pub const ALL: Self =
        Self { pod_names: true, clients: true, pod_labels: true, starting_pods: true, zones: true };
}

impl Endpoint {
    /// Returns the endpoint's label below its Service. An FQDN endpoint has none.
    pub fn label(&self, keep: Keep) -> Option<String> {
        let Address::Ip(address) = self.address else { return None };
        let pod = self.pod.as_ref().filter(|_| keep.pod_names);
        let name = self.hostname.iter().chain(pod).find(|name| fits_label(name.as_bytes()));
        Some(name.cloned().unwrap_or_else(|| Dashed::new(address).to_string()))
    }
}

/// Returns whether a name from an object can stand as one label of a domain name.
#[inline]
pub fn fits_label(name: &[u8]) -> bool {
    (1..=63).contains(&name.len()) && !name.contains(&b'.')
}
