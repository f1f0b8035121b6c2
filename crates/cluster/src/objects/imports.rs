//! ServiceImports and their EndpointSlices, from the Multi-Cluster Services API.

use portolan_records::{Key, Kind, Object, Service, ServiceKind};
use prost::Message;

use super::values::{find, ip, ports, present};
use super::{EndpointSlice, KubernetesObject, Metadata, Port, Tree};

pub(crate) const IMPORT_LABEL: &str = "multicluster.kubernetes.io/service-name";
const CLUSTER_LABEL: &str = "multicluster.kubernetes.io/source-cluster";

/// An EndpointSlice, read for the ServiceImport that it names.
#[derive(Default)]
pub(crate) struct ImportSlice(pub EndpointSlice);

impl ImportSlice {
    pub fn decode(bytes: &[u8]) -> Result<Self, prost::DecodeError> {
        EndpointSlice::decode(bytes).map(Self)
    }

    /// Whether the slice has the label that names a ServiceImport.
    pub fn is_one(slice: &EndpointSlice) -> bool {
        find(&slice.metadata.labels, IMPORT_LABEL).is_some()
    }
}

impl KubernetesObject for ImportSlice {
    const KIND: Kind = Kind::ImportSlice;

    fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    fn convert(self, key: Key, odd: &mut Vec<String>) -> Option<Object> {
        let label = |label| present(find(&self.0.metadata.labels, label)).map(str::to_owned);
        let (service, cluster) = (label(IMPORT_LABEL)?, label(CLUSTER_LABEL).unwrap_or_default());
        Some(Object::ImportSlice(self.0.into_slice(key, service, odd), cluster))
    }
}

pub(super) fn import(key: Key, spec: &Tree, odd: &mut Vec<String>) -> Object {
    let kind = match spec.text("type") {
        "Headless" => ServiceKind::Headless,
        _ => ServiceKind::ClusterIp(
            spec.list("ips").iter().filter_map(|one| ip(one.as_text(), odd)).collect(),
        ),
    };
    let port = |port: &Tree| Port {
        name: Some(port.text("name").to_owned()),
        protocol: Some(port.text("protocol").to_owned()),
        port: port.text("port").parse().ok(),
    };
    let ports = ports(spec.list("ports").iter().map(port).collect(), odd);
    let (external, claimant) = (Vec::new(), None);
    Object::Import(Service { key, kind, ports, tolerate_unready: false, external, claimant })
}
