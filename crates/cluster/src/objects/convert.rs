//! Converts Kubernetes objects to the records' model.

use std::collections::BTreeMap;
use std::time::SystemTime;

use k8s_openapi::jiff::Timestamp;
use portolan_records::{self as model, Address, Key, Kind, Object, ServiceKind, Stage};

use super::object::KubernetesObject;
use super::values::{find, ip, labels, ports, present};
use super::{EndpointSlice, Metadata, Namespace, Pod, Service};
use super::{claimants, plugin_annotations, pod_lifecycle};

pub(crate) const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const TOLERATE_UNREADY: &str = "service.alpha.kubernetes.io/tolerate-unready-endpoints";
const TRIGGER_TIME: &str = "endpoints.kubernetes.io/last-change-trigger-time";

impl Metadata {
    pub fn key(&self, kind: Kind) -> Key {
        let namespace = match kind.is_namespaced() {
            true => present(self.namespace.as_deref()).unwrap_or("default"),
            false => "",
        };
        Key { namespace: namespace.to_owned(), name: self.name.clone().unwrap_or_default() }
    }

    pub fn label_map(&self) -> BTreeMap<String, String> {
        self.labels
            .iter()
            .map(|label| (label.key.clone(), String::from_utf8_lossy(&label.value).into()))
            .collect()
    }

    /// The workload of the pod that has this metadata.
    fn controller(&self) -> Option<model::Controller> {
        let owner = self.owners.iter().find(|it| it.controller()).or(self.owners.first())?;
        let created = self.created.and_then(|time| time.seconds.try_into().ok());
        let hash = find(&self.labels, "pod-template-hash");
        model::Controller::of(owner.kind(), owner.name(), hash, created)
    }

    /// When the change that led to this EndpointSlice happened, as its controller says.
    pub fn trigger_time(&self) -> Option<SystemTime> {
        find(&self.annotations, TRIGGER_TIME)?.parse::<Timestamp>().ok().map(SystemTime::from)
    }
}

impl KubernetesObject for Namespace {
    const KIND: Kind = Kind::Namespace;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn convert(self, key: Key, _: &mut Vec<String>) -> Option<Object> {
        let labels = labels(self.metadata);
        Some(Object::Namespace(model::Namespace { name: key.name, labels }))
    }
}

impl KubernetesObject for Service {
    const KIND: Kind = Kind::Service;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn convert(self, key: Key, odd: &mut Vec<String>) -> Option<Object> {
        let mut spec = self.spec.unwrap_or_default();
        if spec.cluster_ips.is_empty() {
            spec.cluster_ips.extend(present(spec.cluster_ip));
        }
        let kind = if spec.r#type.as_deref() == Some("ExternalName") {
            let Some(target) = present(spec.external_name) else {
                odd.push("its externalName is missing".to_owned());
                return None;
            };
            ServiceKind::ExternalName(target)
        } else if spec.cluster_ips.first().is_some_and(|first| first == "None") {
            ServiceKind::Headless
        } else {
            ServiceKind::ClusterIp(
                spec.cluster_ips.iter().filter_map(|text| ip(text, odd)).collect(),
            )
        };

        let mut external: Vec<_> =
            spec.external_ips.iter().filter_map(|text| ip(text, odd)).map(Address::Ip).collect();
        let external_ips = external.len();
        for host in self.status.and_then(|status| status.load_balancer).unwrap_or_default().ingress
        {
            external.extend(match present(host.ip) {
                Some(text) => ip(&text, odd).map(Address::Ip),
                None => present(host.hostname).map(Address::Fqdn),
            });
        }
        let tolerate_unready = find(&self.metadata.annotations, TOLERATE_UNREADY) == Some("true");
        let ports = ports(spec.ports, odd);
        let mut service =
            model::Service { key, kind, ports, tolerate_unready, external, claimant: None };
        let is_balanced = spec.r#type.as_deref() == Some("LoadBalancer");
        service.claimant =
            claimants::of_service(&service, self.metadata, is_balanced, external_ips);
        Some(Object::Service(service))
    }
}

impl KubernetesObject for EndpointSlice {
    const KIND: Kind = Kind::Slice;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn convert(self, key: Key, odd: &mut Vec<String>) -> Option<Object> {
        let service = present(find(&self.metadata.labels, SERVICE_LABEL))?.to_owned();
        Some(Object::Slice(self.into_slice(key, service, odd)))
    }
}

impl EndpointSlice {
    pub(super) fn into_slice(
        self,
        key: Key,
        service: String,
        odd: &mut Vec<String>,
    ) -> model::Slice {
        let has_names = self.address_type.as_deref() == Some("FQDN");
        let mut endpoints = Vec::with_capacity(self.endpoints.len());
        for endpoint in self.endpoints {
            let ready = endpoint.conditions.and_then(|conditions| conditions.ready).unwrap_or(true);
            let names = (
                present(endpoint.hostname),
                present(endpoint.target_ref.and_then(|target| target.name)),
                present(endpoint.zone),
            );
            // `repeat_n` moves its last copy, so the usual lone address clones nothing.
            let names = std::iter::repeat_n(names, endpoint.addresses.len());
            for (text, (hostname, pod, zone)) in endpoint.addresses.into_iter().zip(names) {
                let address = if has_names {
                    Some(Address::Fqdn(text))
                } else {
                    ip(&text, odd).map(Address::Ip)
                };
                endpoints.extend(address.map(|address| model::Endpoint {
                    address,
                    hostname,
                    pod,
                    zone,
                    ready,
                }));
            }
        }
        model::Slice { key, service, ports: ports(self.ports, odd), endpoints }
    }
}

impl KubernetesObject for Pod {
    const KIND: Kind = Kind::Pod;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn convert(self, key: Key, odd: &mut Vec<String>) -> Option<Object> {
        let (spec, status) = (self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        if matches!(status.phase(), "Succeeded" | "Failed") {
            return None;
        }
        let mut texts: Vec<_> =
            status.pod_ips.iter().filter_map(|host| present(host.ip.as_deref())).collect();
        if texts.is_empty() {
            texts.extend(present(status.pod_ip.as_deref()));
        }
        let lifecycle = pod_lifecycle::lifecycle(&self.metadata, &spec, &status, !texts.is_empty());
        if texts.is_empty() && (lifecycle.node.is_none() || spec.host_network()) {
            return None;
        }
        let may_claim =
            matches!(lifecycle.stage, Stage::Starting(_)) && self.metadata.deleted.is_none();
        Some(Object::Pod(model::Pod {
            key,
            addresses: texts.iter().filter_map(|text| ip(text, odd)).collect(),
            lifecycle,
            claimed: if may_claim {
                plugin_annotations::addresses(&self.metadata)
            } else {
                Vec::new()
            },
            host_network: spec.host_network == Some(true),
            search: spec.search(),
            controller: self.metadata.controller(),
            labels: labels(self.metadata),
        }))
    }
}
