//! The flags of a node's server, and of the central replicas that it relays to.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use portolan_cluster::service_variable;
use portolan_engine::NodeMode;
use portolan_records::Key;
use portolan_relay::Directory;
use portolan_server::{NodeOptions, RoleOptions};
use portolan_wire::DNS_PORT;

#[derive(Args)]
#[command(next_help_heading = "On every node")]
pub struct NodeFlags {
    /// Watch only the pods of this node, which the server runs on
    #[arg(long, value_name = "NAME", value_parser = node_name, conflicts_with = "manifests")]
    node_name: Option<String>,

    /// When in doubt, relay to the central replicas: their Service as NAMESPACE/NAME, or IP[:PORT]
    #[arg(long, value_name = "WHERE", conflicts_with = "localip")]
    central: Vec<Central>,

    /// What this node's server answers by itself
    #[arg(long, value_name = "MODE", requires = "central")]
    node_mode: Option<Mode>,

    /// The pods' DNS Service, which is asked where the replicas' Service has gone
    #[arg(long, value_name = "NAME", default_value = "kube-dns")]
    dns_service: String,

    /// On a central replica: take relayed queries from this Service's endpoints, and no one else
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = service, conflicts_with = "central")]
    node_servers: Option<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mode {
    /// All that it is sure of (the default)
    Full,
    /// What it has cached of the replicas' replies
    Cache,
    /// Nothing. It gets the pod's queries while the pod's server is not running
    Standby,
}

#[derive(Clone)]
enum Central {
    Service(Key),
    Address(SocketAddr),
}

impl FromStr for Central {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address =
            text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, DNS_PORT)));
        address.map(Self::Address).or_else(|_| service(text).map(Self::Service)).map_err(
            |_| "write a Service or an address, such as kube-system/portolan-central or 10.96.0.11",
        )
    }
}

impl NodeFlags {
    pub fn node(&self) -> Option<String> {
        self.node_name.clone()
    }

    pub fn has_central(&self) -> bool {
        !self.central.is_empty()
    }

    pub fn is_standby(&self) -> bool {
        self.node_mode == Some(Mode::Standby)
    }

    /// `port` is the one that the DNS Service sends queries to.
    pub fn role(&self, port: u16) -> Result<RoleOptions> {
        let (mut services, mut fixed) = (Vec::new(), Vec::new());
        for central in &self.central {
            match central {
                Central::Service(key) => services.push(key.clone()),
                Central::Address(address) => fixed.push(*address),
            }
        }
        ensure!(services.len() <= 1, "give --central at most one Service");
        let service = services.pop();
        let mut informants = Vec::new();
        if service.is_some() {
            // The pod's own server is the first to learn that the Service has moved.
            let own = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port);
            informants.extend(self.is_standby().then_some(own));
            informants
                .extend(address_of(&self.dns_service).map(|ip| SocketAddr::new(ip, DNS_PORT)));
        }
        let name = service.as_ref().map(|key| key.name.clone()).unwrap_or_default();
        let first_address = address_of(&name);
        let directory =
            Directory { service: name, port: DNS_PORT, first_address, fixed, informants };
        let mode = match self.node_mode {
            None | Some(Mode::Full) => NodeMode::Full,
            Some(Mode::Cache) => NodeMode::Cache,
            Some(Mode::Standby) => NodeMode::Standby,
        };
        Ok(RoleOptions {
            node_servers: self.node_servers.clone(),
            node: self.has_central().then_some(NodeOptions { mode, service, directory, port }),
        })
    }
}

fn address_of(service: &str) -> Option<IpAddr> {
    std::env::var(service_variable(service)).ok()?.parse().ok()
}

/// A name may go into a field selector, where other characters have meanings of their own.
fn is_name(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    (1..=253).contains(&text.len()) && text.bytes().all(is_allowed)
}

fn node_name(text: &str) -> Result<String, &'static str> {
    is_name(text).then(|| text.to_owned()).ok_or("write the name as `kubectl get nodes` shows it")
}

pub fn service(text: &str) -> Result<Key, &'static str> {
    let is_label = |text: &str| is_name(text) && !text.contains('.');
    match text.split_once('/') {
        Some((namespace, name)) if is_label(namespace) && is_label(name) => {
            Ok(Key { namespace: namespace.into(), name: name.into() })
        }
        _ => Err("write a namespace and a Service, such as kube-system/portolan-node"),
    }
}
