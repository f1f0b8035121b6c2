//! Where the server listens in NodeLocal DNSCache's place, besides what its Corefile says.

use std::net::{IpAddr, SocketAddr};

use portolan_wire::DNS_PORT;

/// By default, everything is where the configuration says.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The addresses whose queries are to be kept from conntrack and kube-proxy.
    pub taken: Vec<IpAddr>,
    /// A further address that serves the metrics.
    pub more_metrics: Option<SocketAddr>,
}

impl Placement {
    /// The taken addresses that one of `listeners` serves.
    pub fn served(&self, listeners: &[SocketAddr]) -> Vec<IpAddr> {
        let is_served = |address: &&IpAddr| {
            let mut on_port = listeners.iter().filter(|listener| listener.port() == DNS_PORT);
            on_port.any(|listener| listener.ip() == **address || listener.ip().is_unspecified())
        };
        self.taken.iter().filter(is_served).copied().collect()
    }
}
