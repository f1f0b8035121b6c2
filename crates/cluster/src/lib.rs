//! Follows an API server, manifests or a snapshot for Portolan.
//!
//! A [`Cluster`] owns the one writer of the records, on a thread of its own. Each change is applied
//! as it is decoded, so there is no queue to grow: flow control holds back a fast API server.

mod api;
mod cluster;
mod currency;
mod environment;
mod error;
mod identity;
pub mod json;
mod manifests;
mod objects;
mod overrides;
mod pod_dns;
pub mod protobuf;
mod publisher;
mod resource;
mod selector;
mod settings;
pub mod snapshot;
mod stats;
#[cfg(test)]
mod tests;
mod timing;

pub use api::{check_connection, client};
pub use cluster::{Cluster, load};
pub use currency::Currency;
pub use environment::service_variable;
pub use error::Error;
pub use manifests::{parse_manifests, read_manifests};
pub use overrides::{Overrides, PodsForRecord};
pub use pod_dns::{PodDns, load_pod_dns};
pub use portolan_corefile::config::{Connection, EndpointTls};
pub use settings::{ClusterSettings, Limits, Origin};
pub use stats::{Programming, ProgrammingTime, Progress, RequestTime, Requests, Stats, Watch};
