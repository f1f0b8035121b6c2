//! The directives that shape listeners and the process.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

/// A block listens on what any of its `bind` directives leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bind {
    pub targets: Vec<BindTarget>,
    pub except: Vec<BindTarget>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BindTarget {
    Address(IpAddr),
    /// Every address that this interface has when the server starts.
    Interface(String),
}

/// Where an HTTP endpoint listens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HttpAddress {
    pub host: Host,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// Every address of both IP families.
    Any,
    Address(IpAddr),
    /// Such as `localhost`. It is resolved when the server starts.
    Name(String),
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub address: HttpAddress,
    pub lameduck: Duration,
}

impl Default for Health {
    fn default() -> Self {
        Self { address: HttpAddress { host: Host::Any, port: 8080 }, lameduck: Duration::ZERO }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ready {
    pub address: HttpAddress,
}

impl Default for Ready {
    fn default() -> Self {
        Self { address: HttpAddress { host: Host::Any, port: 8181 } }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prometheus {
    pub address: HttpAddress,
}

impl Default for Prometheus {
    fn default() -> Self {
        Self { address: HttpAddress { host: Host::Name("localhost".into()), port: 9153 } }
    }
}

/// `jitter` is at most half of `interval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reload {
    pub interval: Duration,
    pub jitter: Duration,
}

impl Default for Reload {
    fn default() -> Self {
        Self { interval: Duration::from_secs(30), jitter: Duration::from_secs(15) }
    }
}

/// For TCP connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// For the first query.
    pub read: Duration,
    pub write: Duration,
    /// For each later query.
    pub idle: Duration,
    pub max_tcp_queries: Option<u64>,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            read: Duration::from_secs(3),
            write: Duration::from_secs(5),
            idle: Duration::from_secs(10),
            max_tcp_queries: None,
        }
    }
}
