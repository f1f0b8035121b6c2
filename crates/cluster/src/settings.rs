//! What to follow, and how to reach it.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use portolan_corefile::config::Connection;
use portolan_records::{GatewayRules, Keep, Store};

/// What to follow. A reload keeps a running cluster whose settings are equal to the new ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterSettings {
    pub origin: Origin,
    /// The label selector for Services, EndpointSlices and Pods.
    pub labels: Option<String>,
    /// The label selector for Namespaces.
    pub namespace_labels: Option<String>,
    pub slices: bool,
    pub pods: bool,
    /// If set, only this node's pods are followed.
    pub node: Option<String>,
    /// Whether addresses can be traced to pods, and namespaces keep their labels.
    pub clients: bool,
    /// Whether pods keep their labels.
    pub pod_labels: bool,
    /// Whether endpoints keep the names of their pods.
    pub pod_names: bool,
    /// Whether endpoints keep their topology zones.
    pub zones: bool,
    /// The `k8s_gateway` directives, whose objects are followed too.
    pub gateways: Vec<GatewayRules>,
    /// Whether only the objects of `gateways` are followed.
    pub gateways_only: bool,
    /// Whether ServiceImports and their EndpointSlices are followed.
    pub multicluster: bool,
    pub policies: bool,
    /// The directory for a snapshot of what the API server said.
    pub state_dir: Option<PathBuf>,
    pub limits: Limits,
}

/// Limits the requests to the API server. The default sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The average time between requests. It is 200 ms if only `burst` is set.
    pub interval: Option<Duration>,
    /// How many requests may start at once after a lull. It is 10 if only `interval` is set.
    pub burst: Option<NonZeroU32>,
    /// How many requests may be in flight. An open watch does not count.
    pub max_in_flight: Option<NonZeroU32>,
}

impl ClusterSettings {
    /// Returns what the store must keep of each object.
    pub fn keep(&self) -> Keep {
        Keep {
            pod_names: self.pod_names,
            clients: self.clients,
            pod_labels: self.pod_labels,
            starting_pods: self.clients && self.labels.is_none(),
            zones: self.zones,
        }
    }

    pub fn store(&self) -> Store {
        Store::new(self.keep()).with_gateways(self.gateways.clone())
    }

    /// Follows every Namespace, Service and EndpointSlice, with no snapshot.
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            labels: None,
            namespace_labels: None,
            slices: true,
            pods: false,
            node: None,
            clients: false,
            pod_labels: false,
            pod_names: false,
            zones: false,
            gateways: Vec::new(),
            gateways_only: false,
            multicluster: false,
            policies: false,
            state_dir: None,
            limits: Limits::default(),
        }
    }
}

/// Where a cluster's objects come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Files and folders of YAML or JSON.
    Manifests(Vec<PathBuf>),
    /// An API server, which is listed and watched.
    Api(Connection),
}
