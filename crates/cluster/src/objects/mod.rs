//! The fields of Kubernetes objects that DNS needs, as protobuf and as YAML or JSON.
//!
//! Tags are those of `generated.proto` in k8s.io/api and k8s.io/apimachinery. Other fields are
//! skipped without being copied.

mod convert;

use std::collections::BTreeMap;

use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub(crate) use convert::{KubernetesObject, SERVICE_LABEL};

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object's metadata")]
pub(crate) struct Metadata {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub namespace: Option<String>,
    #[prost(string, tag = "6")]
    #[serde(skip)]
    pub resource_version: String,
    #[prost(message, repeated, tag = "11")]
    #[serde(deserialize_with = "entries")]
    pub labels: Vec<Entry>,
    #[prost(message, repeated, tag = "12")]
    #[serde(deserialize_with = "entries")]
    pub annotations: Vec<Entry>,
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
#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct Namespace {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct Service {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<ServiceSpec>,
    #[prost(message, optional, tag = "3")]
    pub status: Option<ServiceStatus>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Service's spec")]
pub(crate) struct ServiceSpec {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "list")]
    pub ports: Vec<Port>,
    #[prost(string, optional, tag = "3")]
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub r#type: Option<String>,
    #[prost(string, repeated, tag = "5")]
    #[serde(rename = "externalIPs", deserialize_with = "list")]
    pub external_ips: Vec<String>,
    #[prost(string, optional, tag = "10")]
    pub external_name: Option<String>,
    #[prost(string, repeated, tag = "18")]
    #[serde(rename = "clusterIPs", deserialize_with = "list")]
    pub cluster_ips: Vec<String>,
}

/// ServicePort and EndpointPort have these in common.
#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, expecting = "a port, such as `{name: http, port: 80}`")]
pub(crate) struct Port {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub protocol: Option<String>,
    #[prost(int32, optional, tag = "3")]
    #[serde(deserialize_with = "port_number")]
    pub port: Option<i32>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServiceStatus {
    #[prost(message, optional, tag = "1")]
    pub load_balancer: Option<LoadBalancer>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct LoadBalancer {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "list")]
    pub ingress: Vec<Host>,
}

/// A LoadBalancerIngress, or a PodIP, which has only the first field.
#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct Host {
    #[prost(string, optional, tag = "1")]
    pub ip: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub hostname: Option<String>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EndpointSlice {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, repeated, tag = "2")]
    #[serde(deserialize_with = "list")]
    pub endpoints: Vec<Endpoint>,
    #[prost(message, repeated, tag = "3")]
    #[serde(deserialize_with = "list")]
    pub ports: Vec<Port>,
    #[prost(string, optional, tag = "4")]
    pub address_type: Option<String>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    expecting = "an endpoint, such as `{addresses: [10.0.0.1]}`"
)]
pub(crate) struct Endpoint {
    #[prost(string, repeated, tag = "1")]
    #[serde(deserialize_with = "list")]
    pub addresses: Vec<String>,
    #[prost(message, optional, tag = "2")]
    pub conditions: Option<Conditions>,
    #[prost(string, optional, tag = "3")]
    pub hostname: Option<String>,
    #[prost(message, optional, tag = "4")]
    pub target_ref: Option<Reference>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct Conditions {
    #[prost(bool, optional, tag = "1")]
    pub ready: Option<bool>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct Reference {
    #[prost(string, optional, tag = "3")]
    pub name: Option<String>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, optional, tag = "3")]
    pub status: Option<PodStatus>,
}

#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default)]
pub(crate) struct PodStatus {
    #[prost(string, optional, tag = "1")]
    pub phase: Option<String>,
    #[prost(string, optional, tag = "6")]
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
    #[prost(message, repeated, tag = "12")]
    #[serde(rename = "podIPs", deserialize_with = "list")]
    pub pod_ips: Vec<Host>,
}

/// `kubectl` and Helm write an empty list as null.
pub(crate) fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

fn port_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    let value = serde_json::Value::deserialize(input)?;
    let mistake =
        |_| D::Error::custom(format!("a port is a whole number without quotes, not {value}"));
    Option::deserialize(&value).map_err(mistake)
}

fn entries<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Entry>, D::Error> {
    let map = Option::<BTreeMap<String, Option<String>>>::deserialize(input)?.unwrap_or_default();
    Ok(map
        .into_iter()
        .map(|(key, value)| Entry { key, value: value.unwrap_or_default().into_bytes() })
        .collect())
}
