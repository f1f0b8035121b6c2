//! The protobuf messages for `k8s_gateway`. Tags and codes are part of the format: never reuse one.

use portolan_records::{AddressSet, Allowed, Claimant, DeclaredRecords, Key, Kind};
use prost::Message;

use super::address::AddressRecord;
use super::listener::{AllowedRecord, ListenerRecord, ParentRecord};
use super::lists::{all, records};

/// A kind's code is its index in this list.
const KINDS: [Kind; 9] = [
    Kind::Service,
    Kind::Ingress,
    Kind::Gateway,
    Kind::HttpRoute,
    Kind::GrpcRoute,
    Kind::TlsRoute,
    Kind::DnsEndpoint,
    Kind::Node,
    Kind::ListenerSet,
];

#[derive(Message)]
pub(super) struct ClaimantRecord {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(int64, optional, tag = "2")]
    created: Option<i64>,
    #[prost(bool, tag = "3")]
    is_ignored: bool,
    #[prost(string, tag = "4")]
    class: String,
    #[prost(message, repeated, tag = "5")]
    labels: Vec<LabelRecord>,
    #[prost(string, repeated, tag = "6")]
    hostnames: Vec<String>,
    #[prost(bool, tag = "7")]
    is_relative: bool,
    #[prost(message, repeated, tag = "8")]
    balancer: Vec<AddressRecord>,
    #[prost(message, repeated, tag = "9")]
    external_ips: Vec<AddressRecord>,
    #[prost(message, repeated, tag = "10")]
    internal_ips: Vec<AddressRecord>,
    #[prost(bool, tag = "11")]
    resolves_endpoints: bool,
    #[prost(message, repeated, tag = "12")]
    listeners: Vec<ListenerRecord>,
    #[prost(message, repeated, tag = "13")]
    parents: Vec<ParentRecord>,
    #[prost(message, repeated, tag = "14")]
    records: Vec<DeclaredRecord>,
    #[prost(message, repeated, tag = "15")]
    targets: Vec<AddressRecord>,
    #[prost(message, optional, tag = "16")]
    listener_sets: Option<AllowedRecord>,
}

#[derive(Message)]
pub(super) struct LabelRecord {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct DeclaredRecord {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    rtype: String,
    #[prost(uint32, tag = "3")]
    ttl: u32,
    #[prost(string, repeated, tag = "4")]
    targets: Vec<String>,
}

impl From<(String, String)> for LabelRecord {
    fn from((key, value): (String, String)) -> Self {
        Self { key, value }
    }
}

impl LabelRecord {
    pub fn into_label(self) -> (String, String) {
        (self.key, self.value)
    }
}

impl From<Claimant> for ClaimantRecord {
    fn from(own: Claimant) -> Self {
        let declared = |DeclaredRecords { name, rtype, ttl, targets }| DeclaredRecord {
            name,
            rtype,
            ttl,
            targets,
        };
        Self {
            kind: KINDS.iter().position(|kind| *kind == own.kind).unwrap_or(KINDS.len()) as u32,
            created: own.created,
            is_ignored: own.is_ignored,
            class: own.class,
            labels: records(own.labels),
            hostnames: own.hostnames,
            is_relative: own.is_relative,
            balancer: records(own.balancer.iter()),
            external_ips: records(own.external_ips.iter()),
            internal_ips: records(own.internal_ips.iter()),
            resolves_endpoints: own.resolves_endpoints,
            listeners: records(own.listeners),
            parents: records(own.parents),
            targets: records(own.targets.iter()),
            listener_sets: (own.listener_sets != Allowed::None).then(|| own.listener_sets.into()),
            records: own.records.into_iter().map(declared).collect(),
        }
    }
}

impl ClaimantRecord {
    pub fn into_claimant(self, key: Key) -> Option<Claimant> {
        let set = |records| all(records, AddressRecord::into_address).map(AddressSet::from_iter);
        let declared = |DeclaredRecord { name, rtype, ttl, targets }| DeclaredRecords {
            name,
            rtype,
            ttl,
            targets,
        };
        Some(Claimant {
            kind: *KINDS.get(self.kind as usize)?,
            key,
            created: self.created,
            is_ignored: self.is_ignored,
            class: self.class,
            labels: self.labels.into_iter().map(LabelRecord::into_label).collect(),
            hostnames: self.hostnames,
            is_relative: self.is_relative,
            balancer: set(self.balancer)?,
            targets: set(self.targets)?,
            external_ips: set(self.external_ips)?,
            internal_ips: set(self.internal_ips)?,
            resolves_endpoints: self.resolves_endpoints,
            listeners: all(self.listeners, ListenerRecord::into_listener)?,
            listener_sets: self
                .listener_sets
                .map_or(Some(Allowed::None), AllowedRecord::into_allowed)?,
            parents: all(self.parents, ParentRecord::into_parent)?,
            records: self.records.into_iter().map(declared).collect(),
        })
    }
}
