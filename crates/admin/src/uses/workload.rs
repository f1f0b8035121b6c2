//! The two ends of a use: who asked, and the Service that was asked for.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// Empty for a client that is no known pod.
    pub namespace: String,
    /// Such as `Deployment`, `StatefulSet`, `DaemonSet`, `CronJob` or `Job`. It is `Pod` for a pod
    /// with no owner, and [`Self::ADDRESS`] for any other client.
    pub kind: String,
    pub name: String,
}

impl Workload {
    /// The kind of a client that is no known pod. Its name is its address.
    pub const ADDRESS: &str = "Address";

    /// The name that stands for all clients for which a full record had no room.
    pub const OTHERS: &str = "(others)";

    pub fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: kind.into(), name: name.into() }
    }

    pub fn is_address(&self) -> bool {
        self.kind == Self::ADDRESS
    }

    /// Whether `text` names it, as `NAME` or `KIND/NAME`. Kinds are spelled as for `kubectl`.
    pub fn is_called(&self, text: &str) -> bool {
        let Some((kind, name)) = text.split_once('/') else { return self.name == text };
        let kind = kind.to_ascii_lowercase();
        let kind = match kind.split('.').next().unwrap_or_default() {
            "deploy" => "deployment",
            "sts" => "statefulset",
            "ds" => "daemonset",
            "cj" => "cronjob",
            "rs" => "replicaset",
            "po" => "pod",
            whole => whole,
        };
        let is_kind = |kind: &str| self.kind.eq_ignore_ascii_case(kind);
        self.name == name && (is_kind(kind) || kind.strip_suffix('s').is_some_and(is_kind))
    }
}

/// As `shop/deployment/web`, or the address.
impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_address() {
            true => out.write_str(&self.name),
            false => write!(out, "{}/{}/{}", self.namespace, self.kind.to_lowercase(), self.name),
        }
    }
}

/// A Service, which need not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Service {
    pub namespace: String,
    pub name: String,
}

/// As `data/db`.
impl fmt::Display for Service {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}
