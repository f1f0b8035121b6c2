//! The settings of the connections to one upstream.

use std::net::IpAddr;
use std::time::Duration;

use portolan_corefile::config::Forward;

use super::Endpoint;

/// Directives that agree on all of this share their connections.
#[derive(Clone, PartialEq)]
pub(super) struct PoolSettings {
    pub endpoint: Endpoint,
    pub source: Option<IpAddr>,
    pub read_timeout: Duration,
    pub expire: Duration,
    pub max_age: Option<Duration>,
    pub max_idle: Option<usize>,
    pub is_bulk: bool,
}

impl PoolSettings {
    pub fn new(endpoint: &Endpoint, config: &Forward, is_bulk: bool) -> Self {
        Self {
            endpoint: endpoint.clone(),
            source: config.source_address,
            read_timeout: config.read_timeout,
            expire: config.expire,
            max_age: config.max_age,
            max_idle: config.max_idle_conns,
            is_bulk,
        }
    }
}
