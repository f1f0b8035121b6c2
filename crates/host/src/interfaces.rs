//! Turns a block's `bind` directives into this machine's addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use anyhow::{Context, Result, bail, ensure};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType, socket};

/// The settings of one `bind` directive. A block listens on the addresses of all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bind {
    /// The block listens on these.
    pub targets: Vec<BindTarget>,
    /// These are left out of `targets`.
    pub except: Vec<BindTarget>,
}

/// An address or an interface that `bind` names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BindTarget {
    /// It is this one address.
    Address(IpAddr),
    /// It is every address that this interface has when the server starts.
    Interface(String),
}

/// Where a block with these `bind` directives listens. The ports are 0.
pub fn bound(binds: &[Bind]) -> Result<Vec<SocketAddr>> {
    if binds.is_empty() {
        return Ok(vec![everywhere(0)]);
    }
    let mut addresses = Vec::new();
    for bind in binds {
        let except = resolve(&bind.except)?;
        addresses.extend(resolve(&bind.targets)?.into_iter().filter(|a| !except.contains(a)));
    }
    addresses.sort();
    addresses.dedup();
    ensure!(
        !addresses.is_empty(),
        "`bind` leaves no address to listen on: list fewer under `except`"
    );
    Ok(addresses)
}

/// The addresses by which others know a block's server: loopback only if there is nothing else.
pub fn own(binds: &[Bind]) -> Vec<IpAddr> {
    let mut addresses: Vec<_> = bound(binds).iter().flatten().map(SocketAddr::ip).collect();
    if addresses.iter().any(IpAddr::is_unspecified) {
        addresses = self::addresses();
    }
    if addresses.iter().any(|address| !address.is_loopback()) {
        addresses.retain(|address| !address.is_loopback());
    }
    addresses
}

/// Every address of this machine that is not link-local.
pub fn addresses() -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.iter().filter(|i| !i.is_link_local()).map(|i| i.ip()).collect()
}

fn resolve(targets: &[BindTarget]) -> Result<Vec<SocketAddr>> {
    let mut addresses = Vec::new();
    for target in targets {
        match target {
            BindTarget::Address(ip) => addresses.push(with_port(*ip, 0)),
            BindTarget::Interface(name) => addresses.extend(of_interface(name)?),
        }
    }
    Ok(addresses)
}

fn of_interface(name: &str) -> Result<Vec<SocketAddr>> {
    let mut interfaces = if_addrs::get_if_addrs().context("cannot list the network interfaces")?;
    interfaces.retain(|interface| interface.name == name);
    if interfaces.is_empty() {
        bail!("`bind {name}`: no interface of that name has an address; check `ip address`");
    }
    let address = |interface: if_addrs::Interface| match (interface.ip(), interface.index) {
        (IpAddr::V6(ip), Some(scope)) if ip.is_unicast_link_local() => {
            SocketAddrV6::new(ip, 0, 0, scope).into()
        }
        (ip, _) => SocketAddr::new(ip, 0),
    };
    Ok(interfaces.into_iter().map(address).collect())
}

/// As in CoreDNS, the wildcard of either family means both.
pub fn with_port(ip: IpAddr, port: u16) -> SocketAddr {
    if ip.is_unspecified() { everywhere(port) } else { SocketAddr::new(ip, port) }
}

/// The wildcard of both IP families, or of IPv4 on a kernel that has no IPv6.
pub fn everywhere(port: u16) -> SocketAddr {
    match socket(AddressFamily::INET6, SocketType::DGRAM, None) {
        Err(Errno::AFNOSUPPORT) => (Ipv4Addr::UNSPECIFIED, port).into(),
        _ => (Ipv6Addr::UNSPECIFIED, port).into(),
    }
}
