//! The addresses of the server's HTTP ports, and why one cannot be listened on.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use portolan_corefile::config::{Host, HttpAddress};
use portolan_host::interfaces::{everywhere, with_port};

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
