//! The objects that claim names in the zones of `k8s_gateway`.

use std::fmt;

use super::{AddressSet, Key, Kind, ObjectLabels};
use crate::Requirement;

/// What `k8s_gateway` needs of an object. Each kind fills only some of the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claimant {
    pub kind: Kind,
    pub key: Key,
    /// It was created at this Unix time. A manifest may give none, and then counts as the newest.
    pub created: Option<i64>,
    /// It has the label that tells `k8s_gateway` to pass it over.
    pub is_ignored: bool,
    /// An Ingress's or a Gateway's class.
    pub class: String,
    /// A Service's labels.
    pub labels: ObjectLabels,
    /// Its host names as written, which may not be valid.
    pub hostnames: Vec<String>,
    /// A host name outside the zones is relative, and is joined to each zone.
    pub is_relative: bool,
    /// The addresses in its status.
    pub balancer: AddressSet,
    /// external-dns's `target` annotation gives these in place of its other addresses.
    pub targets: AddressSet,
    /// A Service's or a Node's external IPs.
    pub external_ips: AddressSet,
    /// A Service's cluster IPs, or a Node's internal IPs.
    pub internal_ips: AddressSet,
    /// The Service's names stand for its ready endpoints.
    pub resolves_endpoints: bool,
    /// A Gateway's or a ListenerSet's listeners, or a Service's ports.
    pub listeners: Vec<Listener>,
    /// A Gateway takes the ListenerSets of these namespaces.
    pub listener_sets: Allowed,
    /// A route or a ListenerSet asks to be attached to these.
    pub parents: Vec<Parent>,
    /// A DNSEndpoint's records.
    pub records: Vec<DeclaredRecords>,
}

/// A port that a Gateway or a Service listens on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listener {
    /// A route's `sectionName` refers to this.
    pub name: String,
    /// It takes only this host name, or any if this is empty.
    pub hostname: String,
    pub port: u16,
    /// Its protocol, such as `HTTPS`, or empty if that is not known.
    pub protocol: String,
    /// It takes only routes of these kinds, or all that suit its protocol if there are none.
    pub kinds: Vec<String>,
    /// It takes the routes of these namespaces.
    pub namespaces: Allowed,
    /// Its status says that it yields to another listener.
    pub is_conflicted: bool,
}

/// The namespaces whose objects may attach to a Gateway or a listener.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Allowed {
    #[default]
    All,
    None,
    /// Only the parent's own namespace is allowed.
    Same,
    /// The namespaces whose labels meet all of these terms are allowed.
    Selected(Vec<Requirement>),
}

/// A Gateway or a ListenerSet that an object asks to be attached to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub kind: Kind,
    pub key: Key,
    /// The route asks for the listener of this name, or for any if this is empty.
    pub section: String,
    /// The route asks for the listeners on this port, or on any if this is 0.
    pub port: u16,
    /// The object's status says that the parent has accepted it.
    pub is_accepted: bool,
    /// If it has not, this is the reason that the status gives, if any.
    pub refusal: String,
}

/// One item of a DNSEndpoint, as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredRecords {
    /// The records belong to this name.
    pub name: String,
    /// Their type, such as `MX`.
    pub rtype: String,
    /// Their TTL in seconds, or 0 for the directive's.
    pub ttl: u32,
    /// Each is the data of one record, as text.
    pub targets: Vec<String>,
}

impl Claimant {
    /// Makes one that claims nothing. Its key is put in lower case, as the store's are.
    pub fn new(kind: Kind, mut key: Key) -> Self {
        key.namespace.make_ascii_lowercase();
        key.name.make_ascii_lowercase();
        Self {
            kind,
            key,
            created: None,
            is_ignored: false,
            class: String::new(),
            labels: Vec::new(),
            hostnames: Vec::new(),
            is_relative: false,
            balancer: AddressSet::default(),
            targets: AddressSet::default(),
            external_ips: AddressSet::default(),
            internal_ips: AddressSet::default(),
            resolves_endpoints: false,
            listeners: Vec::new(),
            listener_sets: Allowed::None,
            parents: Vec::new(),
            records: Vec::new(),
        }
    }

    /// Orders objects by age. Those of the same second go by name, so that all replicas agree.
    pub(crate) fn seniority(&self) -> (i64, &Key, Kind) {
        (self.created.unwrap_or(i64::MAX), &self.key, self.kind)
    }

    /// Whether its wildcards stand for several labels. An Ingress's stands for exactly one.
    pub(crate) fn has_deep_wildcards(&self) -> bool {
        self.kind.is_route() || self.kind == Kind::DnsEndpoint
    }
}

/// Such as `Ingress shop/web`.
impl fmt::Display for Claimant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Key { namespace, name } = &self.key;
        let slash = if namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name(), namespace.escape_debug(), name.escape_debug())
    }
}
