//! Reads `HOST:PORT`, for flags, Corefiles and resolv.conf alike.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use portolan_wire::NameBuf;

/// `HOST[%SCOPE][:PORT]`. The caller decides which parts it takes, and gives the defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint<'a> {
    /// An IPv6 address needs brackets only ahead of a port.
    pub host: Host,
    /// An interface, or after `tls://` a server's name.
    pub scope: Option<&'a str>,
    /// `None` if none was written.
    pub port: Option<u16>,
}

/// The host of an [`Endpoint`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// No host was written. For a listener, that is every address of both IP families.
    Any,
    /// An IP address.
    Address(IpAddr),
    /// A name such as `localhost`, not yet resolved.
    Name(String),
}

/// The part of an [`Endpoint`] that is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndpointError {
    /// It is neither an IP address nor a host name.
    Host,
    /// It is not a number up to 65535.
    Port,
}

impl<'a> Endpoint<'a> {
    /// Resolves no name.
    pub fn parse(text: &'a str) -> Result<Self, EndpointError> {
        let (host, port) = match text.rsplit_once(':') {
            // Otherwise the colon is an IPv6 address's own.
            Some((host, port)) if !host.contains(':') || host.contains([']', '%']) => {
                (host, Some(port.parse().map_err(|_| EndpointError::Port)?))
            }
            _ => (text, None),
        };
        let brackets = host.matches(['[', ']']).count();
        if brackets != 0 && !(brackets == 2 && host.starts_with('[') && host.contains(']')) {
            return Err(EndpointError::Host);
        }
        let (host, scope) = match host.split_once('%') {
            Some((host, scope)) => (host, Some(scope.trim_end_matches(']'))),
            None => (host, None),
        };
        let bare = host.trim_matches(['[', ']']);
        let host = match bare.parse() {
            Ok(ip) => Host::Address(ip),
            Err(_) if host.is_empty() => Host::Any,
            Err(_) if is_host_name(bare) => Host::Name(bare.into()),
            Err(_) => return Err(EndpointError::Host),
        };
        Ok(Self { host, scope, port })
    }

    /// Puts `ip` in the place of a missing host.
    pub fn or_host(self, ip: impl Into<IpAddr>) -> Self {
        if self.host == Host::Any { Self { host: Host::Address(ip.into()), ..self } } else { self }
    }

    /// Puts 127.0.0.1 in the place of `localhost`. The image has no hosts file to say so.
    pub fn resolve_localhost(self) -> Self {
        match &self.host {
            Host::Name(name) if name == "localhost" => {
                Self { host: Host::Address(std::net::Ipv4Addr::LOCALHOST.into()), ..self }
            }
            _ => self,
        }
    }

    /// `None` unless the host is an IP address, any scope is an IPv6 interface's number, and there
    /// is a port, written or by default.
    pub fn socket_address(&self, default_port: Option<u16>) -> Option<SocketAddr> {
        let Host::Address(ip) = self.host else { return None };
        let mut address = SocketAddr::new(ip, self.port.or(default_port)?);
        match (&mut address, self.scope) {
            (_, None) => {}
            (SocketAddr::V6(address), Some(scope)) => address.set_scope_id(scope.parse().ok()?),
            (SocketAddr::V4(_), Some(_)) => return None,
        }
        Some(address)
    }
}

impl Host {
    /// Makes an IPv4 address in IPv6's mapped form IPv4.
    pub fn canonical(self) -> Self {
        match self {
            Self::Address(ip) => Self::Address(ip.to_canonical()),
            other => other,
        }
    }
}

/// An IPv6 address has no brackets here.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => Ok(()),
            Self::Address(ip) => ip.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// A mistyped address such as `10.0.0.256` is not a host name.
pub fn is_host_name(text: &str) -> bool {
    let last_label = text.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !last_label.bytes().all(|byte| byte.is_ascii_digit())
        && text.parse::<NameBuf>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_its_parts() {
        for (text, expected) in [
            ("192.0.2.1", ("192.0.2.1", None, None)),
            ("192.0.2.1:53", ("192.0.2.1", None, Some(53))),
            (":53", ("", None, Some(53))),
            ("dns.test:853", ("dns.test", None, Some(853))),
            ("fd00::1:53", ("fd00::1:53", None, None)),
            ("[fd00::1]", ("fd00::1", None, None)),
            ("[fd00::1]:53", ("fd00::1", None, Some(53))),
            ("fe80::1%eth0", ("fe80::1", Some("eth0"), None)),
            ("[fe80::1%eth0]:53", ("fe80::1", Some("eth0"), Some(53))),
            ("[fd00::1]%dns.test:853", ("fd00::1", Some("dns.test"), Some(853))),
        ] {
            let Endpoint { host, scope, port } = Endpoint::parse(text).expect(text);
            assert_eq!((&*host.to_string(), scope, port), expected, "{text}");
        }
    }

    #[test]
    fn an_error_names_the_part() {
        for text in
            ["10.0.0.256", "53", "a b:53", "[]:53", "10.0.0.0/8", "fd00::g", "[::1:53", "::1]:53"]
        {
            assert_eq!(Endpoint::parse(text), Err(EndpointError::Host), "{text}");
        }
        for text in ["a.test:", "192.0.2.1:65536", "[::1]:dns"] {
            assert_eq!(Endpoint::parse(text), Err(EndpointError::Port), "{text}");
        }
    }

    #[test]
    fn a_socket_address_needs_an_ip_address_and_a_port() {
        let address = |text, port| Endpoint::parse(text).unwrap().socket_address(port);
        assert_eq!(address("[fe80::1%2]:54", Some(53)), "[fe80::1%2]:54".parse().ok());
        assert_eq!(address("192.0.2.1", Some(53)), "192.0.2.1:53".parse().ok());
        for text in ["192.0.2.1", "a.test:53", ":53", "192.0.2.1%2:53", "[fe80::1%eth0]:53"] {
            assert_eq!(address(text, None), None, "{text}");
        }
    }
}
