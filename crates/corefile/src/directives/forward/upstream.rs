//! One upstream as `forward` takes it: an address, a host name or a file.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use portolan_host::{Endpoint, EndpointError, Host, is_host_name};

use crate::values::{BAD_PORT, parse_address};

/// One place that `forward` sends queries to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Upstream {
    /// The upstream is at a fixed address.
    Address {
        address: SocketAddr,
        /// The scope of an IPv6 address, as in `fe80::1%eth0`.
        interface: Option<String>,
        transport: Transport,
    },
    /// The upstream has a name, which is resolved in the background and again while it is in use.
    Host { name: String, port: u16, transport: Transport },
    /// The upstreams are the `nameserver` lines of this file, in the format of resolv.conf.
    File(PathBuf),
}

impl Upstream {
    pub fn plain(address: SocketAddr) -> Self {
        Self::Address { address, interface: None, transport: Transport::Plain }
    }
}

/// How an upstream is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    /// It is reached over UDP and TCP.
    Plain,
    /// It is reached over TLS (RFC 7858).
    Tls {
        /// From `tls://ADDRESS%NAME` or `tls_servername`. With none, the certificate must
        /// be valid for the address or host as written.
        server_name: Option<String>,
    },
    /// It is reached over HTTPS, at the path `/dns-query` (RFC 8484).
    Https {
        /// This is as for TLS, and is the host of each request too.
        server_name: Option<String>,
    },
}

/// Reads one upstream as `forward` takes it. The error is the reason.
impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        upstream(text)
    }
}

/// `[SCHEME://]HOST[%SCOPE][:PORT]`, or a file. With TLS the scope is the server's name.
fn upstream(text: &str) -> Result<Upstream, String> {
    let (scheme, rest) = match text.split_once("://") {
        None if is_file(text) => return Ok(Upstream::File(text.into())),
        parts => parts.unwrap_or(("dns", text)),
    };
    let (default_port, rest) = match scheme {
        "dns" => (53, rest),
        "tls" => (853, rest),
        "https" => match rest.split_once('/').unwrap_or((rest, "")) {
            (rest, "" | "dns-query") => (443, rest),
            _ => return Err("the path is always `/dns-query`".into()),
        },
        _ => return Err("the schemes are `dns://`, `tls://` and `https://`".into()),
    };
    let no_host = "write an IP address, a host name or the path of a resolv.conf";
    let Endpoint { host, scope, port } = Endpoint::parse(rest).map_err(|error| match error {
        EndpointError::Host => no_host,
        EndpointError::Port => BAD_PORT,
    })?;
    let port = port.unwrap_or(default_port);
    let name = || scope.map(server_name).transpose();
    let (transport, interface) = match scheme {
        "tls" => (Transport::Tls { server_name: name()? }, None),
        "https" => (Transport::Https { server_name: name()? }, None),
        _ => (Transport::Plain, scope.map(String::from)),
    };
    match host.canonical() {
        _ if port == 0 => Err("its port is 0".into()),
        Host::Address(IpAddr::V4(_)) | Host::Name(_) | Host::Any if interface.is_some() => {
            Err("`%` gives an IPv6 address's interface, or after `tls://` a server name".into())
        }
        Host::Address(ip) => {
            Ok(Upstream::Address { address: (ip, port).into(), interface, transport })
        }
        Host::Name(name) => Ok(Upstream::Host { name, port, transport }),
        Host::Any => Err(no_host.into()),
    }
}

/// Tells a path from a host name by its spelling first, since the file may exist only in the pod.
fn is_file(text: &str) -> bool {
    let is_network = text.parse::<ipnet::IpNet>().is_ok();
    (text.contains('/') && !is_network) || text.ends_with(".conf") || Path::new(text).is_file()
}

pub(super) fn server_name(text: &str) -> Result<String, String> {
    let valid = is_host_name(text) || parse_address(text).is_ok();
    if valid { Ok(text.into()) } else { Err("the server's name is not a host name".into()) }
}
