//! How to reach the API server.

use std::path::PathBuf;

/// How to find the API server, and which credentials to use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connection {
    /// Uses the usual kubeconfig if there is one, else the pod's service account.
    Default,
    /// Uses the pod's service account. A Corefile that names no API server means this.
    InCluster,
    /// Uses an address that the Corefile gives.
    Endpoint {
        /// A URL with no scheme is HTTPS if `tls` is set, and otherwise HTTP.
        url: String,
        /// With no certificates, the requests are anonymous.
        tls: Option<EndpointTls>,
    },
    /// Uses a kubeconfig.
    Kubeconfig {
        /// With no path, it is `$KUBECONFIG` or `~/.kube/config`.
        path: Option<PathBuf>,
        /// With no context, the current one is used.
        context: Option<String>,
    },
}

/// The PEM files for [`Connection::Endpoint`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EndpointTls {
    pub cert: PathBuf,
    pub key: PathBuf,
    /// This file holds the CAs that may sign the API server's certificate.
    pub ca: PathBuf,
}
