//! The protobuf messages for `k8s_gateway`. Tags and codes are part of the format: never reuse one.

use portolan_records::{Address, Claimant, DeclaredRecords, Key, Kind, Listener, Parent};
use prost::Message;

use super::record::{AddressRecord, all, records};

/// A kind's code is its place here.
const KINDS: [Kind; 8] = [
    Kind::Service,
    Kind::Ingress,
    Kind::Gateway,
    Kind::HttpRoute,
    Kind::GrpcRoute,
    Kind::TlsRoute,
    Kind::DnsEndpoint,
    Kind::Node,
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
}

#[derive(Message)]
pub(super) struct LabelRecord {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct ListenerRecord {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    hostname: String,
    #[prost(uint32, tag = "3")]
    port: u32,
}

#[derive(Message)]
struct ParentRecord {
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
        let ips = |ips: Vec<_>| records(ips.into_iter().map(Address::Ip));
        let listener = |Listener { name, hostname, port }| ListenerRecord {
            name,
            hostname,
            port: port.into(),
        };
        let parent =
            |Parent { gateway: Key { namespace, name }, section, is_accepted, refusal }| {
                ParentRecord { namespace, name, section, is_accepted, refusal }
            };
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
            balancer: records(own.balancer),
            external_ips: ips(own.external_ips),
            internal_ips: ips(own.internal_ips),
            resolves_endpoints: own.resolves_endpoints,
            listeners: own.listeners.into_iter().map(listener).collect(),
            parents: own.parents.into_iter().map(parent).collect(),
            records: own.records.into_iter().map(declared).collect(),
        }
    }
}

impl ClaimantRecord {
    pub fn into_claimant(self, key: Key) -> Option<Claimant> {
        let ips = |records| all(records, |record: AddressRecord| record.ip());
        let listener = |ListenerRecord { name, hostname, port }| {
            Some(Listener { name, hostname, port: port.try_into().ok()? })
        };
        let parent = |ParentRecord { namespace, name, section, is_accepted, refusal }| Parent {
            gateway: Key { namespace, name },
            section,
            is_accepted,
            refusal,
        };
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
            balancer: all(self.balancer, AddressRecord::into_address)?,
            external_ips: ips(self.external_ips)?,
            internal_ips: ips(self.internal_ips)?,
            resolves_endpoints: self.resolves_endpoints,
            listeners: all(self.listeners, listener)?,
            parents: self.parents.into_iter().map(parent).collect(),
            records: self.records.into_iter().map(declared).collect(),
        })
    }
}
