//! The names that the objects' fields have in YAML and JSON.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{
    Conditions, Endpoint, EndpointSlice, Entry, Host, LoadBalancer, Metadata, Namespace,
    OwnerReference, Pod, PodStatus, Port, Reference, Service, ServiceSpec, ServiceStatus, Time,
    Tree,
};

/// Implements `Deserialize` for a struct with a default, from a description for errors and a list
/// of `"key" => field` or `"key" => field as Newtype`.
///
/// Of a repeated key the last counts, as many charts rely on. Derived code refuses a repeat, and
/// the YAML parser can hide repeats only by buffering the whole object.
macro_rules! fields {
    ($type:ident, $expecting:literal, { $($key:literal => $field:ident $(as $wrapper:ty)?),* $(,)? }) => {
        const _: () = {
            use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};

            #[derive(serde::Deserialize)]
            #[serde(field_identifier)]
            #[expect(non_camel_case_types, reason = "the variants are named after the fields")]
            enum Key {
                $(#[serde(rename = $key)] $field,)*
                #[serde(other)]
                Other,
            }

            struct Fields;

            impl<'de> Visitor<'de> for Fields {
                type Value = $type;

                fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                    f.write_str($expecting)
                }

                fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<$type, A::Error> {
                    let mut object = $type::default();
                    while let Some(key) = map.next_key()? {
                        match key {
                            $(Key::$field => object.$field = fields!(@value map $($wrapper)?),)*
                            Key::Other => _ = map.next_value::<IgnoredAny>()?,
                        }
                    }
                    Ok(object)
                }
            }

            impl<'de> Deserialize<'de> for $type {
                fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    input.deserialize_struct(stringify!($type), &[$($key),*], Fields)
                }
            }
        };
    };
    (@value $map:ident) => { $map.next_value()? };
    (@value $map:ident $wrapper:ty) => { $map.next_value::<$wrapper>()?.0 };
}
pub(crate) use fields;

fields!(Metadata, "an object's metadata", {
    "name" => name,
    "namespace" => namespace,
    "creationTimestamp" => created as Timestamp,
    "deletionTimestamp" => deleted as Timestamp,
    "labels" => labels as Entries,
    "annotations" => annotations as Entries,
    "ownerReferences" => owners as List<_>,
});
fields!(OwnerReference, "an owner, such as `{kind: Job, name: backup}`", {
    "kind" => kind,
    "name" => name,
    "controller" => controller,
});
fields!(Namespace, "a Namespace", { "metadata" => metadata });
fields!(Service, "a Service", { "metadata" => metadata, "spec" => spec, "status" => status });
fields!(ServiceSpec, "a Service's spec", {
    "ports" => ports as List<_>,
    "clusterIP" => cluster_ip,
    "clusterIPs" => cluster_ips as List<_>,
    "type" => r#type,
    "externalIPs" => external_ips as List<_>,
    "externalName" => external_name,
});
fields!(Port, "a port, such as `{name: http, port: 80}`", {
    "name" => name,
    "protocol" => protocol,
    "port" => port as PortNumber,
});
fields!(ServiceStatus, "a Service's status", { "loadBalancer" => load_balancer });
fields!(LoadBalancer, "a load balancer's status", { "ingress" => ingress as List<_> });
fields!(Host, "an address, such as `{ip: 10.0.0.1}`", { "ip" => ip, "hostname" => hostname });
fields!(EndpointSlice, "an EndpointSlice", {
    "metadata" => metadata,
    "endpoints" => endpoints as List<_>,
    "ports" => ports as List<_>,
    "addressType" => address_type,
});
fields!(Endpoint, "an endpoint, such as `{addresses: [10.0.0.1]}`", {
    "addresses" => addresses as List<_>,
    "conditions" => conditions,
    "hostname" => hostname,
    "targetRef" => target_ref,
    "zone" => zone,
});
fields!(Conditions, "conditions, such as `{ready: true}`", { "ready" => ready });
fields!(Reference, "a reference to an object", { "name" => name });
fields!(Pod, "a Pod", { "metadata" => metadata, "spec" => spec as Lenient<_>, "status" => status });
fields!(PodStatus, "a Pod's status", {
    "phase" => phase,
    "conditions" => conditions as List<_>,
    "containerStatuses" => containers as List<_>,
    "initContainerStatuses" => init_containers as List<_>,
    "ephemeralContainerStatuses" => ephemeral_containers as List<_>,
    "podIP" => pod_ip,
    "podIPs" => pod_ips as List<_>,
});

/// A list that may be null, which is how `kubectl` and Helm write an empty one.
pub(crate) struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(input)?.unwrap_or_default()))
    }
}

/// A value that is left out if it is malformed, so that one pod's mistake does not fail its file.
struct Lenient<T>(Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either<T> {
            Sound(T),
            Malformed(serde::de::IgnoredAny),
        }
        Ok(Self(match Either::deserialize(input)? {
            Either::Sound(value) => Some(value),
            Either::Malformed(_) => None,
        }))
    }
}

struct PortNumber(Option<i32>);

impl<'de> Deserialize<'de> for PortNumber {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(input)?;
        let mistake =
            |_| D::Error::custom(format!("a port is a whole number without quotes, not {value}"));
        Option::deserialize(&value).map(Self).map_err(mistake)
    }
}

/// `kubectl` writes null for an object that does not exist yet.
pub(super) struct Timestamp(pub Option<Time>);

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Tree::deserialize(input)?.time().map(|seconds| Time { seconds })))
    }
}

struct Entries(Vec<Entry>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let map = Option::<BTreeMap<String, Option<String>>>::deserialize(input)?;
        let entry = |(key, value): (_, Option<String>)| Entry {
            key,
            value: value.unwrap_or_default().into_bytes(),
        };
        Ok(Self(map.into_iter().flatten().map(entry).collect()))
    }
}
