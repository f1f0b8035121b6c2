//! The protobuf messages for listeners, and for what attaches to them. Never reuse a tag or a code.

use std::collections::BTreeSet;

use portolan_records::{Allowed, Key, Kind, Listener, Parent, Requirement};
use prost::Message;

use super::lists::{all, records};

#[derive(Message)]
pub(super) struct ListenerRecord {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    hostname: String,
    #[prost(uint32, tag = "3")]
    port: u32,
    #[prost(string, tag = "4")]
    protocol: String,
    #[prost(string, repeated, tag = "5")]
    kinds: Vec<String>,
    /// Format 2 lacks this field. Its listeners take every accepted route, as they did when it was
    /// written.
    #[prost(message, optional, tag = "6")]
    namespaces: Option<AllowedRecord>,
    #[prost(bool, tag = "7")]
    is_conflicted: bool,
}

#[derive(Message)]
pub(super) struct AllowedRecord {
    #[prost(uint32, tag = "1")]
    from: u32,
    #[prost(message, repeated, tag = "2")]
    selector: Vec<TermRecord>,
}

#[derive(Message)]
pub(super) struct TermRecord {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(uint32, tag = "2")]
    operator: u32,
    #[prost(string, repeated, tag = "3")]
    values: Vec<String>,
}

#[derive(Message)]
pub(super) struct ParentRecord {
    #[prost(string, tag = "1")]
    namespace: String,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    section: String,
    #[prost(bool, tag = "4")]
    is_accepted: bool,
    #[prost(string, tag = "5")]
    refusal: String,
    #[prost(uint32, tag = "6")]
    port: u32,
    #[prost(bool, tag = "7")]
    is_listener_set: bool,
}

impl From<Listener> for ListenerRecord {
    fn from(own: Listener) -> Self {
        let Listener { name, hostname, port, protocol, kinds, namespaces, is_conflicted } = own;
        let namespaces = (namespaces != Allowed::All).then(|| namespaces.into());
        Self { name, hostname, port: port.into(), protocol, kinds, namespaces, is_conflicted }
    }
}

impl ListenerRecord {
    pub fn into_listener(self) -> Option<Listener> {
        let Self { name, hostname, port, protocol, kinds, namespaces, is_conflicted } = self;
        let namespaces = namespaces.map_or(Some(Allowed::All), AllowedRecord::into_allowed)?;
        let port = port.try_into().ok()?;
        Some(Listener { name, hostname, port, protocol, kinds, namespaces, is_conflicted })
    }
}

impl From<Allowed> for AllowedRecord {
    fn from(allowed: Allowed) -> Self {
        let (from, terms) = match allowed {
            Allowed::All => (0, Vec::new()),
            Allowed::None => (1, Vec::new()),
            Allowed::Same => (2, Vec::new()),
            Allowed::Selected(terms) => (3, terms),
        };
        Self { from, selector: records(terms) }
    }
}

impl AllowedRecord {
    pub fn into_allowed(self) -> Option<Allowed> {
        Some(match self.from {
            0 => Allowed::All,
            1 => Allowed::None,
            2 => Allowed::Same,
            3 => Allowed::Selected(all(self.selector, TermRecord::into_requirement)?),
            _ => return None,
        })
    }
}

impl From<Requirement> for TermRecord {
    fn from(term: Requirement) -> Self {
        let (operator, key, values) = match term {
            Requirement::In(key, values) => (0, key, values),
            Requirement::Equal(key, value) => (0, key, [value].into()),
            Requirement::NotIn(key, values) => (1, key, values),
            Requirement::NotEqual(key, value) => (1, key, [value].into()),
            Requirement::Exists(key) => (2, key, BTreeSet::new()),
            Requirement::DoesNotExist(key) => (3, key, BTreeSet::new()),
        };
        Self { key, operator, values: values.into_iter().collect() }
    }
}

impl TermRecord {
    pub fn into_requirement(self) -> Option<Requirement> {
        let (key, values) = (self.key, self.values.into_iter().collect());
        Some(match self.operator {
            0 => Requirement::In(key, values),
            1 => Requirement::NotIn(key, values),
            2 => Requirement::Exists(key),
            3 => Requirement::DoesNotExist(key),
            _ => return None,
        })
    }
}

impl From<Parent> for ParentRecord {
    fn from(own: Parent) -> Self {
        let Parent { kind, key: Key { namespace, name }, section, port, is_accepted, refusal } =
            own;
        let (port, is_listener_set) = (port.into(), kind == Kind::ListenerSet);
        Self { namespace, name, section, is_accepted, refusal, port, is_listener_set }
    }
}

impl ParentRecord {
    pub fn into_parent(self) -> Option<Parent> {
        let Self { namespace, name, section, is_accepted, refusal, port, is_listener_set } = self;
        let kind = if is_listener_set { Kind::ListenerSet } else { Kind::Gateway };
        let (key, port) = (Key { namespace, name }, port.try_into().ok()?);
        Some(Parent { kind, key, section, port, is_accepted, refusal })
    }
}
