//! Where the server listens when it runs on a node's own network. docs/node.md has the reasons.
//!
//! One Corefile serves the central replicas and the nodes. On a node its addresses would clash
//! with the node's own, or be open to the node's neighbours, so they are moved.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, ensure};
use portolan_corefile::config::{Bind, BindTarget, Config, Upstream};
use portolan_node::{DNS_PORT, Redirect};

use crate::admin::{self, Content, Layout, Page};

/// By default, everything is where the configuration says.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The Service addresses to take over.
    pub taken: Vec<Taken>,
    /// Has every plain HTTP page, in place of the configuration's addresses.
    pub http: Option<SocketAddr>,
    /// Has the metrics too.
    pub more_metrics: Option<SocketAddr>,
}

#[derive(Clone, Copy, Debug)]
pub struct Taken {
    pub address: IpAddr,
    /// The node's address, on a free port of which the server listens for it. Without one, the
    /// configuration itself listens on `address`.
    pub through: Option<IpAddr>,
}

impl Placement {
    /// Binds each block that other machines could reach to the addresses that it is now asked at.
    /// Those are then what it gives as its own, as in `ns.dns.cluster.local`.
    pub fn adapt(&self, config: &mut Config) {
        let moved = self.taken.iter().filter(|taken| taken.through.is_some());
        let moved: Vec<_> = moved.map(|taken| taken.address).collect();
        let Some(&first) = moved.first() else { return };
        let targets = moved.into_iter().map(BindTarget::Address).collect();
        let bind = Bind { targets, except: Vec::new() };
        let mut loopback_stays = false;
        for block in &mut config.blocks {
            let mut written = block.binds.iter().flat_map(|bind| &bind.targets);
            if block.binds.is_empty() || !written.all(is_loopback) {
                block.binds = vec![bind.clone()];
            } else {
                loopback_stays |= block.keys.iter().any(|key| key.port == DNS_PORT);
            }
        }
        // A block that forwards to another through loopback must follow it.
        let forwards = config.blocks.iter_mut().flat_map(|block| &mut block.forward);
        for upstream in forwards.flat_map(|forward| &mut forward.to) {
            if let Upstream::Address { address, .. } = upstream
                && address.ip().is_loopback()
                && address.port() == DNS_PORT
                && !loopback_stays
            {
                address.set_ip(first);
            }
        }
    }

    /// The socket for an address of an adapted configuration. Only port 53 is taken over, so any
    /// other serves the node alone.
    pub fn socket_for(&self, address: SocketAddr) -> SocketAddr {
        let taken = self.taken.iter().find(|taken| taken.address == address.ip());
        match taken.and_then(|taken| taken.through) {
            None => address,
            Some(node) if address.port() == DNS_PORT => (node, 0).into(),
            Some(IpAddr::V4(_)) => (Ipv4Addr::LOCALHOST, address.port()).into(),
            Some(IpAddr::V6(_)) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        }
    }

    /// The address that clients ask in order to reach `socket`.
    pub fn asked_at(&self, socket: SocketAddr) -> SocketAddr {
        let mut services = self.taken.iter().map(|taken| (taken.address, DNS_PORT).into());
        services.find(|&service| self.socket_for(service) == socket).unwrap_or(socket)
    }

    /// The taken addresses that have a listener. Each of those is given as wanted and as bound.
    pub fn redirects(&self, listeners: &[(SocketAddr, SocketAddr)]) -> Vec<Redirect> {
        let redirect = |&Taken { address, through }| {
            let service = (address, DNS_PORT).into();
            let listener = listeners.iter().find_map(|&(wanted, bound)| {
                let is_wildcard = wanted.ip().is_unspecified() && wanted.port() == DNS_PORT;
                let exact = (wanted == self.socket_for(service)).then_some(bound);
                exact.or((is_wildcard && through.is_none()).then_some(service))
            })?;
            Some(Redirect { address, listener })
        };
        self.taken.iter().filter_map(redirect).collect()
    }

    /// The pages that each address serves. It may block, to resolve a host name.
    pub fn layout(&self, config: &Config) -> Result<Layout> {
        // Metrics that the Corefile puts behind TLS stay there, and are on no plain port of ours.
        let mut metrics = config.blocks.iter().filter_map(|block| block.prometheus.as_ref());
        let is_guarded = metrics.any(|metrics| metrics.tls.is_some());
        let mut layout =
            if self.http.is_none() || is_guarded { admin::layout(config)? } else { Layout::new() };
        if let Some(address) = self.http {
            layout.retain(|_, content| content.certificate.is_some());
            ensure!(
                !layout.contains_key(&address),
                "`prometheus` has `tls` on {address}, so give --http another address"
            );
            let mut pages = vec![Page::Health, Page::Ready];
            pages.extend((!is_guarded).then_some(Page::Metrics));
            layout.insert(address, Content { pages, certificate: None });
        }
        if let Some(address) = self.more_metrics.filter(|_| !is_guarded) {
            layout.entry(address).or_default().pages.push(Page::Metrics);
        }
        Ok(layout)
    }
}

fn is_loopback(target: &BindTarget) -> bool {
    match target {
        BindTarget::Address(address) => address.is_loopback(),
        BindTarget::Interface(name) => name == "lo",
    }
}
