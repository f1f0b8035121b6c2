//! The fields that DNS needs of a kind that is read from JSON or YAML.
//!
//! One type serves every such kind, in each of its versions. A struct for each would be compiled
//! once for each parser, and a general JSON value would keep what is not needed.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Other keys are skipped, with all that is below them.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "address", "addresses", "allowedListeners", "allowedRoutes", "annotations", "code",
    "conditions", "continue", "creationTimestamp", "dnsName", "endpoints",
    "external-dns.alpha.kubernetes.io/target", "external-dns.kubernetes.io/target", "from",
    "gatewayClassName", "group", "host", "hostname", "hostnames", "ingress", "ingressClassName",
    "ip", "ips", "k8s-gateway.dns/ignore", "key", "kind", "kinds", "kubernetes.io/ingress.class",
    "labels", "listeners", "loadBalancer", "matchExpressions", "matchLabels", "message", "metadata",
    "name", "namespace", "namespaces", "object", "operator", "parentRef", "parentRefs", "parents",
    "port", "ports", "protocol", "reason", "recordTTL", "recordType", "resourceVersion",
    "resources", "rules", "sectionName", "selector", "spec", "status", "targets", "type", "value",
    "values", "version", "versions",
    // The keys of a ClusterDNSPolicy.
    "action", "domainNames", "lists", "mode", "namespaceSelector", "podSelector", "pods",
    "priority", "subject",
];

/// A map stores the first key that it skipped under this key.
const SKIPPED: &str = "";

/// A field that is absent, or has another shape than expected, reads as empty.
#[derive(Default)]
pub(crate) enum Tree {
    #[default]
    Null,
    /// Numbers and booleans are text too.
    Scalar(Box<str>),
    List(Box<[Tree]>),
    Map(Box<[(&'static str, Tree)]>),
}

impl Tree {
    pub fn from_json(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes)
    }

    /// Of a repeated key, the last counts.
    pub fn get(&self, key: &str) -> &Self {
        debug_assert!(KEYS.contains(&key), "{key} is not kept");
        let Self::Map(fields) = self else { return &Self::Null };
        fields.iter().rfind(|field| field.0 == key).map_or(&Self::Null, |field| &field.1)
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).as_text()
    }

    pub fn as_text(&self) -> &str {
        if let Self::Scalar(text) = self { text } else { "" }
    }

    pub fn list(&self, key: &str) -> &[Self] {
        match self.get(key) {
            Self::List(items) => items,
            Self::Null => &[],
            // A manifest may leave out the brackets around a single item.
            one => std::slice::from_ref(one),
        }
    }

    pub fn texts(&self, key: &str) -> Vec<String> {
        self.list(key).iter().map(|item| item.as_text().to_owned()).collect()
    }

    /// Fails unless this is a map with no other keys than these. `what` names it in the error.
    pub fn expect_only(&self, what: &str, keys: &[&str]) -> Result<(), String> {
        let Self::Map(fields) = self else {
            return Err(format!("{what} must be a map of {}", keys.join(", ")));
        };
        let Some((key, value)) = fields.iter().find(|field| !keys.contains(&field.0)) else {
            return Ok(());
        };
        let key = if *key == SKIPPED { value.as_text() } else { key };
        Err(format!("{what} has no field {key:?}, only {}", keys.join(", ")))
    }

    pub fn has(&self, key: &str) -> bool {
        !matches!(self.get(key), Self::Null)
    }

    /// In Unix seconds.
    pub fn time(&self) -> Option<i64> {
        self.as_text().parse().ok().map(Timestamp::as_second)
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        AnyTree { is_labels: false }.deserialize(input)
    }
}

struct AnyTree {
    /// A map of labels may have any keys. It is read as a list, each item with a `key` and a `value`.
    is_labels: bool,
}

impl<'de> DeserializeSeed<'de> for AnyTree {
    type Value = Tree;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Tree, D::Error> {
        input.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Tree, E> {
            Ok(Tree::Scalar(value.to_string().into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyTree {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_str: &str, visit_bool: bool, visit_f64: f64, visit_i64: i64, visit_u64: u64);

    fn visit_unit<E: Error>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Tree, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            items.push(item);
        }
        Ok(Tree::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Tree, A::Error> {
        let (mut fields, mut labels) = (Vec::new(), Vec::new());
        while let Some(key) = input.next_key::<String>()? {
            match KEYS.iter().find(|known| **known == key) {
                _ if self.is_labels => {
                    let (key, value) = (Tree::Scalar(key.into()), input.next_value()?);
                    labels.push(Tree::Map([("key", key), ("value", value)].into()));
                }
                Some(&key) => {
                    let value = AnyTree { is_labels: key == "matchLabels" };
                    fields.push((key, input.next_value_seed(value)?));
                }
                None => {
                    input.next_value::<IgnoredAny>()?;
                    if fields.iter().all(|field| field.0 != SKIPPED) {
                        fields.push((SKIPPED, Tree::Scalar(key.into())));
                    }
                }
            }
        }
        Ok(if self.is_labels { Tree::List(labels.into()) } else { Tree::Map(fields.into()) })
    }
}
