//! The protobuf messages of a snapshot. Tags and codes are part of the format: never reuse one.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::{Duration, UNIX_EPOCH};

use portolan_records::{
    Address, Key, Namespace, NodeId, Object, Pod, Port, Protocol, Search, Service, ServiceKind,
    Slice,
};
use prost::Message;

use super::address::AddressRecord;
use super::claimant::{ClaimantRecord, LabelRecord};
use super::lists::{all, records};
use super::policy::PolicyRecord;
use super::{Header, Identity};

const NAMESPACE: u32 = 1;
const CLUSTER_IP_SERVICE: u32 = 2;
const HEADLESS_SERVICE: u32 = 3;
const EXTERNAL_NAME_SERVICE: u32 = 4;
const SLICE: u32 = 5;
const POD: u32 = 6;
const CLAIMANT: u32 = 7;
const POLICY: u32 = 8;

/// IANA's numbers.
const PROTOCOLS: [(Protocol, u32); 3] =
    [(Protocol::Tcp, 6), (Protocol::Udp, 17), (Protocol::Sctp, 132)];

#[derive(Message)]
pub(super) struct HeaderRecord {
    #[prost(string, tag = "1")]
    address: String,
    #[prost(bytes = "vec", repeated, tag = "2")]
    authorities: Vec<Vec<u8>>,
    #[prost(string, tag = "3")]
    scope: String,
    #[prost(uint64, tag = "4")]
    current_at: u64,
}

#[derive(Message)]
pub(super) struct ObjectRecord {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(string, tag = "2")]
    namespace: String,
    #[prost(string, tag = "3")]
    name: String,
    /// A slice's Service, or an ExternalName's target.
    #[prost(string, tag = "4")]
    target: String,
    #[prost(message, repeated, tag = "5")]
    ports: Vec<PortRecord>,
    /// Cluster IPs, a slice's endpoints or a pod's addresses.
    #[prost(message, repeated, tag = "6")]
    addresses: Vec<AddressRecord>,
    #[prost(message, repeated, tag = "7")]
    external: Vec<AddressRecord>,
    #[prost(bool, tag = "8")]
    tolerate_unready: bool,
    #[prost(bool, tag = "9")]
    host_network: bool,
    // These tags leave room for fields of version 1.
    #[prost(message, optional, tag = "20")]
    claimant: Option<ClaimantRecord>,
    /// Whether the Service is a ServiceImport, or the slice belongs to one.
    #[prost(bool, tag = "21")]
    is_imported: bool,
    /// An imported slice's cluster.
    #[prost(string, tag = "22")]
    cluster: String,
    /// The labels of a Namespace or a Pod.
    #[prost(message, repeated, tag = "23")]
    labels: Vec<LabelRecord>,
    #[prost(message, optional, tag = "24")]
    policy: Option<PolicyRecord>,
    /// A Pod's own search domains.
    #[prost(string, repeated, tag = "25")]
    searches: Vec<String>,
    /// The same for the Pods of one node, which shows the nodes' ranges.
    #[prost(uint32, tag = "26")]
    node: u32,
}

#[derive(Message)]
struct PortRecord {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, tag = "2")]
    protocol: u32,
    #[prost(uint32, tag = "3")]
    number: u32,
}

impl From<&Header> for HeaderRecord {
    fn from(header: &Header) -> Self {
        let Identity { address, authorities } = header.identity.clone();
        let current_at = header.current_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        Self { address, authorities, scope: header.scope.clone(), current_at }
    }
}

impl HeaderRecord {
    pub fn into_header(self) -> Option<Header> {
        let Self { address, authorities, scope, current_at } = self;
        let current_at = UNIX_EPOCH.checked_add(Duration::from_secs(current_at))?;
        Some(Header { identity: Identity { address, authorities }, scope, current_at })
    }
}

impl From<Object> for ObjectRecord {
    fn from(object: Object) -> Self {
        let named =
            |kind, Key { namespace, name }| Self { kind, namespace, name, ..Self::default() };
        let ips = |ips: Vec<IpAddr>| records(ips.into_iter().map(Address::Ip));
        match object {
            Object::Namespace(Namespace { name, labels }) => {
                Self { kind: NAMESPACE, name, labels: records(labels), ..Self::default() }
            }
            Object::Claimant(claimant) => {
                let record = named(CLAIMANT, claimant.key.clone());
                Self { claimant: Some(ClaimantRecord::from(*claimant)), ..record }
            }
            Object::Import(import) => Self { is_imported: true, ..Object::Service(import).into() },
            Object::ImportSlice(slice, cluster) => {
                Self { is_imported: true, cluster, ..Object::Slice(slice).into() }
            }
            Object::Service(Service { key, kind, ports, tolerate_unready, external, claimant }) => {
                let record = match kind {
                    ServiceKind::ClusterIp(addresses) => {
                        Self { addresses: ips(addresses), ..named(CLUSTER_IP_SERVICE, key) }
                    }
                    ServiceKind::Headless => named(HEADLESS_SERVICE, key),
                    ServiceKind::ExternalName(target) => {
                        Self { target, ..named(EXTERNAL_NAME_SERVICE, key) }
                    }
                };
                Self {
                    ports: records(ports),
                    external: records(external),
                    tolerate_unready,
                    claimant: claimant.map(|claimant| ClaimantRecord::from(*claimant)),
                    ..record
                }
            }
            Object::Slice(Slice { key, service, ports, endpoints }) => Self {
                target: service,
                ports: records(ports),
                addresses: records(endpoints),
                ..named(SLICE, key)
            },
            Object::Pod(Pod {
                key, addresses, host_network, labels, search, lifecycle, ..
            }) => Self {
                searches: search.domains().map(|domain| domain.to_string()).collect(),
                node: lifecycle.node.map_or(0, |node| node.0.get()),
                addresses: ips(addresses),
                host_network,
                labels: records(labels),
                ..named(POD, key)
            },
            Object::Policy(policy) => {
                let (name, policy) = (policy.name.clone(), Some(PolicyRecord::from(&*policy)));
                Self { kind: POLICY, name, policy, ..Self::default() }
            }
        }
    }
}

impl ObjectRecord {
    pub fn into_object(self) -> Option<Object> {
        let key = Key { namespace: self.namespace, name: self.name };
        let ports = all(self.ports, PortRecord::into_port)?;
        let claimant = match self.claimant {
            Some(record) => Some(Box::new(record.into_claimant(key.clone())?)),
            None => None,
        };
        // A claimant of the kind Service must be inside a Service's record, and no other claimant may
        // be.
        let is_service = matches!(self.kind, CLUSTER_IP_SERVICE..=EXTERNAL_NAME_SERVICE);
        let claimant = claimant.filter(|claimant| claimant.kind.is_core() == is_service);
        let labels = self.labels.into_iter().map(LabelRecord::into_label).collect();
        let kind = match self.kind {
            NAMESPACE => return Some(Object::Namespace(Namespace { name: key.name, labels })),
            POLICY => return Some(Object::Policy(self.policy?.into_policy(key.name)?.into())),
            CLAIMANT => return claimant.map(Object::Claimant),
            CLUSTER_IP_SERVICE => {
                ServiceKind::ClusterIp(all(self.addresses, |record| record.ip())?)
            }
            HEADLESS_SERVICE => ServiceKind::Headless,
            EXTERNAL_NAME_SERVICE => ServiceKind::ExternalName(self.target),
            SLICE => {
                let endpoints = all(self.addresses, AddressRecord::into_endpoint)?;
                let slice = Slice { key, service: self.target, ports, endpoints };
                return Some(match self.is_imported {
                    true => Object::ImportSlice(slice, self.cluster),
                    false => Object::Slice(slice),
                });
            }
            POD => {
                let mut pod = Pod::new(key, all(self.addresses, |record| record.ip())?);
                pod.lifecycle.node = NonZeroU32::new(self.node).map(NodeId);
                if !self.searches.is_empty() {
                    pod.search = Search::unsettled(&all(self.searches, |text| text.parse().ok())?);
                }
                return Some(Object::Pod(Pod { host_network: self.host_network, labels, ..pod }));
            }
            _ => return None,
        };
        let external = all(self.external, AddressRecord::into_address)?;
        let tolerate_unready = self.tolerate_unready;
        let service = Service { key, kind, ports, tolerate_unready, external, claimant };
        Some(if self.is_imported { Object::Import(service) } else { Object::Service(service) })
    }
}

impl From<Port> for PortRecord {
    fn from(port: Port) -> Self {
        let protocol = PROTOCOLS
            .iter()
            .find(|(known, _)| *known == port.protocol)
            .map_or(0, |(_, code)| *code);
        Self { name: port.name, protocol, number: port.number.into() }
    }
}

impl PortRecord {
    fn into_port(self) -> Option<Port> {
        let (protocol, _) = PROTOCOLS.into_iter().find(|(_, code)| *code == self.protocol)?;
        Some(Port { name: self.name, protocol, number: self.number.try_into().ok()? })
    }
}
