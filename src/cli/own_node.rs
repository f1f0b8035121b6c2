//! The flags of a server that answers the pods of one node.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use clap::Args;
use portolan_cluster::Node;
use portolan_corefile::config::Forward;

use super::DNS_PORT;

#[derive(Args)]
pub struct NodeFlags {
    /// Watch only the pods of this node, which the server runs on
    #[arg(long, value_name = "NAME", value_parser = node_name, conflicts_with = "manifests")]
    #[arg(help_heading = "On a node")]
    node_name: Option<String>,

    /// Ask the replicas at IP[:PORT] about other nodes' pods, for `pods verified`
    #[arg(long, value_name = "ADDRESS", value_parser = central_address, requires = "node_name")]
    #[arg(help_heading = "On a node")]
    central: Vec<SocketAddr>,
}

impl NodeFlags {
    pub fn into_node(self) -> Result<Option<Node>> {
        let most = Forward::MAX_UPSTREAMS;
        ensure!(self.central.len() <= most, "give --central at most {most} times");
        Ok(self.node_name.map(|name| Node { name, central: self.central }))
    }
}

/// The name goes into a field selector, where other characters have meanings of their own.
fn node_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    let is_valid = (1..=253).contains(&text.len()) && text.bytes().all(is_allowed);
    is_valid.then(|| text.to_owned()).ok_or("write the name as `kubectl get nodes` shows it")
}

fn central_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, DNS_PORT)));
    address
        .map_err(|_| "write an IP address and perhaps a port, such as 10.96.0.11 or [fd00::b]:53")
}
