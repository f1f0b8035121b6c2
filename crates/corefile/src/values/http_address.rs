//! The address of an HTTP endpoint.

use std::fmt;

use portolan_host::{Endpoint, EndpointError, Host};

use super::BAD_PORT;

/// The address that an HTTP endpoint listens on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HttpAddress {
    pub host: Host,
    pub port: u16,
}

impl fmt::Display for HttpAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Any => write!(f, ":{}", self.port),
            Host::Address(ip) => std::net::SocketAddr::new(*ip, self.port).fmt(f),
            Host::Name(name) => write!(f, "{name}:{}", self.port),
        }
    }
}

pub(crate) fn parse_http_address(text: &str) -> Result<HttpAddress, String> {
    match Endpoint::parse(text) {
        Ok(Endpoint { host, scope: None, port: Some(port) }) => {
            Ok(HttpAddress { host: host.canonical(), port })
        }
        Err(EndpointError::Port) => Err(BAD_PORT.into()),
        _ => Err("write `:PORT`, `HOST:PORT` or `[IPV6]:PORT`".into()),
    }
}
