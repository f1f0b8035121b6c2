//! Objects as the writer keeps them. Names are in lower case, and equal objects have equal bytes.

mod pod;

use std::collections::BTreeMap;
use std::net::IpAddr;

pub(crate) use self::pod::{PackedPod, pod, read_pod};
use crate::bytes::{Cursor, Pack, PortRef, Ports};
use crate::{
    Address, Endpoint, Keep, Key, Namespace, ObjectLabels, Port, Service, ServiceKind, Slice,
};

/// An address starts with a byte that gives its kind and, for an endpoint, the flags below.
const V4: u8 = 0;
const V6: u8 = 1;
const FQDN: u8 = 2;
const KIND: u8 = 3;
const READY: u8 = 4;
const HAS_HOSTNAME: u8 = 8;
const HAS_POD: u8 = 16;
const HAS_ZONE: u8 = 32;

const CLUSTER_IP: u8 = 0;
const HEADLESS: u8 = 1;
const EXTERNAL_NAME: u8 = 2;

/// Names one after another, so that a namespace's key starts the keys of all that is in it.
pub(crate) fn key(names: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    names.iter().for_each(|name| bytes.lowercase(name));
    bytes
}

pub(crate) fn service(service: &Service) -> Vec<u8> {
    let mut bytes = vec![service.tolerate_unready.into()];
    bytes.field(&ports(&service.ports));
    match &service.kind {
        ServiceKind::ClusterIp(ips) => {
            bytes.push(CLUSTER_IP);
            bytes.field(&addresses(ips));
        }
        ServiceKind::Headless => bytes.push(HEADLESS),
        ServiceKind::ExternalName(target) => {
            bytes.push(EXTERNAL_NAME);
            bytes.lowercase(target);
        }
    }
    service.external.iter().for_each(|external| push_address(&mut bytes, external, 0));
    bytes
}

/// A Service as the compiler reads it.
pub(crate) struct PackedService<'a> {
    /// The Service's label and its namespace's, in wire form.
    pub key: &'a [u8],
    pub kind: ServiceKind,
    pub ports: Ports<'a>,
    pub tolerate_unready: bool,
    pub external: Vec<Address>,
}

pub(crate) fn read_packed_service<'a>(key: &'a [u8], bytes: &'a [u8]) -> PackedService<'a> {
    let mut cursor = Cursor(bytes);
    let (tolerate_unready, ports) = (cursor.byte() != 0, Ports(cursor.field()));
    let kind = match cursor.byte() {
        CLUSTER_IP => ServiceKind::ClusterIp(read_addresses(cursor.field()).collect()),
        HEADLESS => ServiceKind::Headless,
        _ => ServiceKind::ExternalName(cursor.text()),
    };
    let external = cursor.each(read_endpoint).map(|endpoint| endpoint.address.to_owned()).collect();
    PackedService { key, kind, ports, tolerate_unready, external }
}

pub(crate) fn read_service(key: &[u8], bytes: &[u8]) -> Service {
    let PackedService { kind, ports, tolerate_unready, external, .. } =
        read_packed_service(key, bytes);
    let (key, ports) = (read_key(key), read_ports(ports));
    Service { key, kind, ports, tolerate_unready, external, claimant: None }
}

pub(crate) fn slice(slice: &Slice, keep: Keep) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(32 + 5 * slice.endpoints.len());
    bytes.push(keep.zones.into());
    bytes.number(slice.endpoints.len());
    bytes.field(&ports(&slice.ports));
    for endpoint in &slice.endpoints {
        let pod = endpoint.pod.as_ref().filter(|_| keep.pod_names);
        let zone = endpoint.zone.as_ref().filter(|_| keep.zones);
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        let flags = flag(endpoint.ready, READY)
            | flag(endpoint.hostname.is_some(), HAS_HOSTNAME)
            | flag(pod.is_some(), HAS_POD)
            | flag(zone.is_some(), HAS_ZONE);
        push_address(&mut bytes, &endpoint.address, flags);
        endpoint.hostname.iter().chain(pod).chain(zone).for_each(|name| bytes.lowercase(name));
    }
    bytes
}

pub(crate) struct PackedSlice<'a> {
    has_zones: bool,
    pub len: usize,
    pub ports: Ports<'a>,
    /// Each hostname is valid, and may be several labels, as in `web-0.cluster-a`.
    pub is_qualified: bool,
    endpoints: Cursor<'a>,
}

impl<'a> PackedSlice<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Self {
        let mut cursor = Cursor(bytes);
        let has_zones = cursor.byte() != 0;
        let (len, ports) = (cursor.number(), Ports(cursor.field()));
        Self { has_zones, len, ports, is_qualified: false, endpoints: cursor }
    }

    pub fn endpoints(&self) -> impl Iterator<Item = EndpointRef<'a>> + use<'a> {
        self.endpoints.each(read_endpoint)
    }

    /// Packs the endpoints of each topology zone as a slice, which is not split any further.
    pub fn by_zone(&self) -> impl Iterator<Item = (&'a [u8], Vec<u8>)> {
        let mut zones = BTreeMap::<_, Vec<_>>::new();
        let mut rest = self.endpoints;
        while self.has_zones && !rest.0.is_empty() {
            let from = rest.0;
            if let Some(zone) = read_endpoint(&mut rest).zone {
                zones.entry(zone).or_default().push(&from[..from.len() - rest.0.len()]);
            }
        }
        zones.into_iter().map(|(zone, endpoints)| {
            let mut bytes = vec![false.into()];
            bytes.number(endpoints.len());
            bytes.field(self.ports.0);
            bytes.extend(endpoints.concat());
            (zone, bytes)
        })
    }
}

/// `key` is the namespace, the Service and the slice's own name.
pub(crate) fn read_slice(key: &[u8], bytes: &[u8]) -> Slice {
    let (mut key, slice) = (Cursor(key), PackedSlice::read(bytes));
    let (namespace, service, name) = (key.text(), key.text(), key.text());
    let endpoints = slice.endpoints().map(|endpoint| Endpoint {
        address: endpoint.address.to_owned(),
        hostname: endpoint.hostname.map(text),
        pod: endpoint.pod.map(text),
        zone: endpoint.zone.map(text),
        ready: endpoint.ready,
    });
    let (ports, endpoints) = (read_ports(slice.ports), endpoints.collect());
    Slice { key: Key { namespace, name }, service, ports, endpoints }
}

pub(crate) fn namespace(namespace: &Namespace, keeps_labels: bool) -> Vec<u8> {
    if keeps_labels { labels(&namespace.labels) } else { Vec::new() }
}

pub(crate) fn read_namespace(key: &[u8], bytes: &[u8]) -> Namespace {
    Namespace { name: Cursor(key).text(), labels: read_labels(bytes) }
}

/// Labels keep their letter case, which matters to Kubernetes.
fn labels(labels: &ObjectLabels) -> Vec<u8> {
    let mut sorted = Vec::from_iter(labels);
    sorted.sort();
    let mut bytes = Vec::new();
    for (key, value) in sorted {
        bytes.field(key.as_bytes());
        bytes.field(value.as_bytes());
    }
    bytes
}

fn read_labels(bytes: &[u8]) -> ObjectLabels {
    Cursor(bytes).each(|cursor| (cursor.text(), cursor.text())).collect()
}

/// The value of one of these packed labels.
pub(crate) fn label<'a>(labels: &'a [u8], key: &str) -> Option<&'a [u8]> {
    each_label(labels).find(|label| label.0 == key.as_bytes()).map(|label| label.1)
}

#[inline]
pub(crate) fn each_label(labels: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
    Cursor(labels).each(|cursor| (cursor.field(), cursor.field()))
}

pub(crate) fn addresses(addresses: &[IpAddr]) -> Vec<u8> {
    let mut bytes = Vec::new();
    addresses.iter().for_each(|&ip| push_address(&mut bytes, &Address::Ip(ip), 0));
    bytes
}

pub(crate) fn read_addresses(bytes: &[u8]) -> impl Iterator<Item = IpAddr> {
    Cursor(bytes).each(read_endpoint).filter_map(|endpoint| match endpoint.address {
        AddressRef::Ip(ip) => Some(ip),
        AddressRef::Fqdn(_) => None,
    })
}

pub(crate) struct EndpointRef<'a> {
    pub address: AddressRef<'a>,
    pub hostname: Option<&'a [u8]>,
    pub pod: Option<&'a [u8]>,
    pub zone: Option<&'a [u8]>,
    pub ready: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum AddressRef<'a> {
    Ip(IpAddr),
    Fqdn(&'a [u8]),
}

impl AddressRef<'_> {
    fn to_owned(self) -> Address {
        match self {
            Self::Ip(ip) => Address::Ip(ip),
            Self::Fqdn(name) => Address::Fqdn(text(name)),
        }
    }
}

fn push_address(bytes: &mut Vec<u8>, address: &Address, flags: u8) {
    match address {
        Address::Ip(ip) => match ip.to_canonical() {
            IpAddr::V4(v4) => bytes.extend([V4 | flags].into_iter().chain(v4.octets())),
            IpAddr::V6(v6) => bytes.extend([V6 | flags].into_iter().chain(v6.octets())),
        },
        Address::Fqdn(name) => {
            bytes.push(FQDN | flags);
            bytes.lowercase(name);
        }
    }
}

#[inline]
fn read_endpoint<'a>(cursor: &mut Cursor<'a>) -> EndpointRef<'a> {
    let flags = cursor.byte();
    EndpointRef {
        address: match flags & KIND {
            V4 => AddressRef::Ip(cursor.array::<4>().into()),
            V6 => AddressRef::Ip(cursor.array::<16>().into()),
            _ => AddressRef::Fqdn(cursor.field()),
        },
        hostname: (flags & HAS_HOSTNAME != 0).then(|| cursor.field()),
        pod: (flags & HAS_POD != 0).then(|| cursor.field()),
        zone: (flags & HAS_ZONE != 0).then(|| cursor.field()),
        ready: flags & READY != 0,
    }
}

fn ports(ports: &[Port]) -> Vec<u8> {
    let names: Vec<_> = ports.iter().map(|port| port.name.to_ascii_lowercase()).collect();
    Ports::pack(ports.iter().zip(&names).map(|(&Port { number, protocol, .. }, name)| PortRef {
        number,
        protocol,
        name: name.as_bytes(),
    }))
}

fn read_ports(ports: Ports<'_>) -> Vec<Port> {
    let owned = |PortRef { number, protocol, name }| Port { name: text(name), protocol, number };
    ports.iter().map(owned).collect()
}

fn read_key(bytes: &[u8]) -> Key {
    let mut cursor = Cursor(bytes);
    Key { namespace: cursor.text(), name: cursor.text() }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
