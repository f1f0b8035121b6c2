//! Turns what a configuration says about addresses into this machine's own.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6, ToSocketAddrs};

use anyhow::{Context, Result, bail, ensure};
use portolan_corefile::config::{Bind, BindTarget, Host, HttpAddress};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType, socket};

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
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        addresses = interfaces.iter().filter(|i| !i.is_link_local()).map(|i| i.ip()).collect();
    }
    if addresses.iter().any(|address| !address.is_loopback()) {
        addresses.retain(|address| !address.is_loopback());
    }
    addresses
}

pub fn http(address: &HttpAddress) -> Result<SocketAddr> {
    Ok(match &address.host {
        Host::Any => everywhere(address.port),
        Host::Address(ip) => with_port(*ip, address.port),
        // The image has no hosts file of its own, and we may be the only resolver.
        Host::Name(name) if name == "localhost" => (Ipv4Addr::LOCALHOST, address.port).into(),
        Host::Name(name) => {
            let found = (name.as_str(), address.port).to_socket_addrs().ok();
            let first = found.and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
            first.with_context(|| format!("cannot resolve {address}: write an IP address"))?
        }
    })
}

/// Adds the cure to an error from `bind`.
pub fn explain(address: SocketAddr, error: io::Error) -> anyhow::Error {
    let cure = match error.kind() {
        io::ErrorKind::AddrInUse => "stop the program that uses it, or choose another port",
        io::ErrorKind::PermissionDenied => {
            "a port below 1024 needs the NET_BIND_SERVICE capability"
        }
        io::ErrorKind::AddrNotAvailable => "use an address that this machine has",
        _ => "check the address and the process's limits",
    };
    anyhow::anyhow!("cannot listen on {address}: {error}; {cure}")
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
fn with_port(ip: IpAddr, port: u16) -> SocketAddr {
    if ip.is_unspecified() { everywhere(port) } else { SocketAddr::new(ip, port) }
}

fn everywhere(port: u16) -> SocketAddr {
    match socket(AddressFamily::INET6, SocketType::DGRAM, None) {
        Err(Errno::AFNOSUPPORT) => (Ipv4Addr::UNSPECIFIED, port).into(),
        _ => (Ipv6Addr::UNSPECIFIED, port).into(),
    }
}
