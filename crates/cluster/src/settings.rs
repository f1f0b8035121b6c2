//! What to follow, and how to reach it.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use portolan_corefile::config::Connection;
use portolan_records::{GatewayRules, Keep, Store};

/// Says what to follow. A reload keeps a running cluster whose settings are equal to the new ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The objects come from here.
    pub origin: Origin,
    /// This label selector chooses Services, EndpointSlices and Pods.
    pub labels: Option<String>,
    /// This label selector chooses Namespaces.
    pub namespace_labels: Option<String>,
    /// EndpointSlices are followed if this is true.
    pub slices: bool,
    /// Pods are followed if this is true.
    pub pods: bool,
    /// Only the pods of the node with this name are followed.
    pub node: Option<String>,
    /// Addresses can be traced to those pods, and namespaces keep their labels, if this is true.
    pub clients: bool,
    /// Those pods keep their labels too if this is true.
    pub pod_labels: bool,
    /// Endpoints keep the names of their pods if this is true.
    pub pod_names: bool,
    /// Endpoints keep their topology zones if this is true.
    pub zones: bool,
    /// The objects that these `k8s_gateway` directives need are followed too.
    pub gateways: Vec<GatewayRules>,
    /// Nothing else is followed if this is true.
    pub gateways_only: bool,
    /// ServiceImports and their EndpointSlices are followed if this is true.
    pub multicluster: bool,
    /// ClusterDNSPolicies are followed if this is true.
    pub policies: bool,
    /// A snapshot of what the API server said is kept in this directory.
    pub state_dir: Option<PathBuf>,
    /// Requests to the API server stay within these limits.
    pub limits: Limits,
}

/// Limits the requests to the API server. The default sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Requests are this far apart on average, or 200 ms if only `burst` is set.
    pub interval: Option<Duration>,
    /// This many requests may start at once after a lull, or 10 if only `interval` is set.
    pub burst: Option<NonZeroU32>,
    /// This many requests may be under way together. An open watch does not count.
    pub max_in_flight: Option<NonZeroU32>,
}

impl Settings {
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

    /// Returns an empty store for these settings.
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

/// Says where a cluster's objects come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// They are read from these files and folders of YAML or JSON.
    Manifests(Vec<PathBuf>),
    /// They are listed and watched at an API server.
    Api(Connection),
}
