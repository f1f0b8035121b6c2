//! The fields of Kubernetes objects that DNS needs, as protobuf. `fields.rs` has their names in
//! YAML and JSON.
//!
//! Tags are those of `generated.proto` in k8s.io/api and k8s.io/apimachinery. Other fields are
//! skipped without being copied.

mod claimants;
mod container;
mod convert;
mod fields;
mod gateway_api;
mod imports;
mod object;
mod plugin_annotations;
mod pod_lifecycle;
mod pod_spec;
mod policy;
mod tree;
mod values;

use prost::Message;

pub(crate) use convert::SERVICE_LABEL;
pub(crate) use fields::{List, fields};
pub(crate) use imports::{IMPORT_LABEL, ImportSlice};
pub(crate) use object::KubernetesObject;
use pod_lifecycle::{ContainerStatus, PodCondition};
pub(crate) use pod_spec::PodSpec;
pub(crate) use tree::Tree;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Metadata {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub namespace: Option<String>,
    #[prost(string, tag = "6")]
    pub resource_version: String,
    #[prost(message, optional, tag = "8")]
    pub created: Option<Time>,
    #[prost(message, optional, tag = "9")]
    pub deleted: Option<Time>,
    #[prost(message, repeated, tag = "11")]
    pub labels: Vec<Entry>,
    #[prost(message, repeated, tag = "12")]
    pub annotations: Vec<Entry>,
    #[prost(message, repeated, tag = "13")]
    pub owners: Vec<OwnerReference>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct OwnerReference {
    #[prost(string, optional, tag = "1")]
    pub kind: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub name: Option<String>,
    #[prost(bool, optional, tag = "6")]
    pub controller: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

/// A map's entry. Its value is bytes because nothing makes an annotation valid UTF-8.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

/// Also reads the metadata of any other kind.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Namespace {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Service {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<ServiceSpec>,
    #[prost(message, optional, tag = "3")]
    pub status: Option<ServiceStatus>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ServiceSpec {
    #[prost(message, repeated, tag = "1")]
    pub ports: Vec<Port>,
    #[prost(string, optional, tag = "3")]
    pub cluster_ip: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub r#type: Option<String>,
    #[prost(string, repeated, tag = "5")]
    pub external_ips: Vec<String>,
    #[prost(string, optional, tag = "10")]
    pub external_name: Option<String>,
    #[prost(string, repeated, tag = "18")]
    pub cluster_ips: Vec<String>,
}

/// ServicePort and EndpointPort have these in common.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Port {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub protocol: Option<String>,
    #[prost(int32, optional, tag = "3")]
    pub port: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ServiceStatus {
    #[prost(message, optional, tag = "1")]
    pub load_balancer: Option<LoadBalancer>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct LoadBalancer {
    #[prost(message, repeated, tag = "1")]
    pub ingress: Vec<Host>,
}

/// A LoadBalancerIngress, or a PodIP, which has only the first field.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Host {
    #[prost(string, optional, tag = "1")]
    pub ip: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub hostname: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct EndpointSlice {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, repeated, tag = "2")]
    pub endpoints: Vec<Endpoint>,
    #[prost(message, repeated, tag = "3")]
    pub ports: Vec<Port>,
    #[prost(string, optional, tag = "4")]
    pub address_type: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Endpoint {
    #[prost(string, repeated, tag = "1")]
    pub addresses: Vec<String>,
    #[prost(message, optional, tag = "2")]
    pub conditions: Option<Conditions>,
    #[prost(string, optional, tag = "3")]
    pub hostname: Option<String>,
    #[prost(message, optional, tag = "4")]
    pub target_ref: Option<Reference>,
    #[prost(string, optional, tag = "7")]
    pub zone: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Conditions {
    #[prost(bool, optional, tag = "1")]
    pub ready: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Reference {
    #[prost(string, optional, tag = "3")]
    pub name: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<PodSpec>,
    #[prost(message, optional, tag = "3")]
    pub status: Option<PodStatus>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PodStatus {
    #[prost(string, optional, tag = "1")]
    pub phase: Option<String>,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<PodCondition>,
    #[prost(string, optional, tag = "6")]
    pub pod_ip: Option<String>,
    #[prost(message, repeated, tag = "8")]
    pub containers: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    pub init_containers: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "12")]
    pub pod_ips: Vec<Host>,
    #[prost(message, repeated, tag = "13")]
    pub ephemeral_containers: Vec<ContainerStatus>,
}
