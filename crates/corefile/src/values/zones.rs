//! Zones, as the keys of blocks and the arguments of directives name them.

use std::net::IpAddr;

use ipnet::IpNet;
use portolan_wire::{Name, NameBuf};

use super::{parse_name, parse_port};

/// One zone and port that a server block serves, such as `cluster.local:53`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The block gets the queries for names in this zone.
    pub zone: NameBuf,
    /// The block listens on this port, over UDP and TCP.
    pub port: u16,
    /// The port takes only TLS (RFC 7858).
    pub tls: bool,
}

/// The zones that a directive or an option applies to. An empty list matches nothing, so an
/// option that is off, such as `fallthrough`, is empty, and one that names no zones holds the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Zones(pub Vec<NameBuf>);

impl Zones {
    /// Returns the list that covers every name.
    pub fn root() -> Self {
        Self(vec![NameBuf::ROOT])
    }

    /// Returns the zones in the order written.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Name<'_>> {
        self.0.iter().map(NameBuf::as_name)
    }

    /// Tells whether `name` is one of the zones, or below one.
    #[inline]
    pub fn covers(&self, name: Name<'_>) -> bool {
        self.iter().any(|zone| name.is_within(zone))
    }

    /// Returns the longest zone that covers `name`.
    #[inline]
    pub fn closest(&self, name: Name<'_>) -> Option<Name<'_>> {
        self.iter().filter(|&zone| name.is_within(zone)).max_by_key(|zone| zone.as_bytes().len())
    }
}

/// Keeps the first of equal zones.
impl FromIterator<NameBuf> for Zones {
    fn from_iter<I: IntoIterator<Item = NameBuf>>(zones: I) -> Self {
        let mut seen = std::collections::HashSet::new();
        Self(zones.into_iter().filter(|zone| seen.insert(zone.clone())).collect())
    }
}

/// `[SCHEME://]ZONE[:PORT]`, where a network stands for its reverse zones.
pub(crate) fn parse_zones(text: &str) -> Result<(Vec<NameBuf>, Option<u16>), String> {
    let text = match text.split_once("://") {
        Some(("dns" | "tls", rest)) => rest,
        Some(_) => return Err("Portolan serves only `dns://` and `tls://`".into()),
        None => text,
    };
    let (zone, port) = match text.rsplit_once(':') {
        Some((zone, port)) if !port.contains('/') => (zone, Some(parse_port(port)?)),
        _ => (text, None),
    };
    let zones = match zone.parse::<IpNet>() {
        Ok(network) => reverse_zones(network),
        Err(_) if zone.is_empty() => return Err("the root zone is written `.`".into()),
        Err(_) if is_meant_as_network(zone) => return Err("its prefix length is not valid".into()),
        Err(_) => vec![parse_name(zone)?],
    };
    Ok((zones, port))
}

/// RFC 2317's zones, such as `0/26.2.0.192.in-addr.arpa`, have a slash too.
fn is_meant_as_network(zone: &str) -> bool {
    zone.split_once('/').is_some_and(|(address, _)| address.parse::<IpAddr>().is_ok())
}

fn reverse_zones(network: IpNet) -> Vec<NameBuf> {
    let label_bits = if network.addr().is_ipv4() { 8 } else { 4 };
    let len = network.prefix_len().next_multiple_of(label_bits);
    let host_labels = (network.max_prefix_len() - len) / label_bits;
    let subnets = network.trunc().subnets(len).into_iter().flatten();
    subnets
        .filter_map(|subnet| {
            let whole = NameBuf::reverse(subnet.network());
            let zone = (0..host_labels).try_fold(whole.as_name(), |n, _| Some(n.split_first()?.1));
            zone.map(|zone| zone.to_buf())
        })
        .collect()
}
