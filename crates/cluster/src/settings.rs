//! What to follow, and how to reach it.

use std::path::PathBuf;

/// Two clusters with equal settings hold the same objects, so a reload may keep the old one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub origin: Origin,
    /// A label selector for Services, EndpointSlices and Pods.
    pub labels: Option<String>,
    /// A label selector for Namespaces.
    pub namespace_labels: Option<String>,
    /// Whether to follow EndpointSlices.
    pub slices: bool,
    /// Whether to follow Pods.
    pub pods: bool,
    /// Whether endpoints keep the names of their pods.
    pub pod_names: bool,
    /// Where to keep a snapshot of what the API server said.
    pub state_dir: Option<PathBuf>,
}

impl Settings {
    /// Every Namespace, Service and EndpointSlice, with no snapshot.
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            labels: None,
            namespace_labels: None,
            slices: true,
            pods: false,
            pod_names: false,
            state_dir: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Files and folders of YAML or JSON.
    Manifests(Vec<PathBuf>),
    Api(Connection),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connection {
    /// The usual kubeconfig if there is one, else the pod's service account.
    Default,
    /// With no path, `$KUBECONFIG` or `~/.kube/config`. With no context, the current one.
    Kubeconfig {
        path: Option<PathBuf>,
        context: Option<String>,
    },
    /// The pod's service account.
    InCluster,
    Endpoint {
        url: String,
        tls: Option<Tls>,
    },
}

/// PEM files for [`Connection::Endpoint`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub ca: PathBuf,
}
