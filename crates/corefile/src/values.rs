//! The kinds of value that several directives take. An error is the reason, for a person to read.

mod duration;
mod http_address;
mod zones;

use std::net::{IpAddr, SocketAddr};

pub(crate) use portolan_expression::PatternBudget;
pub use portolan_expression::{MetaLabel, NamePart, Pattern};
use portolan_host::Endpoint;
pub use portolan_host::Host;
pub(crate) use portolan_records::parse_selector;
pub(crate) use portolan_wire::text::{parse_hex, parse_unsigned};
use portolan_wire::{NameBuf, Rcode};

pub use duration::format_duration;
pub use duration::parse_duration;
pub use http_address::HttpAddress;
pub(crate) use http_address::parse_http_address;
pub(crate) use zones::parse_zones;
pub use zones::{Key, Zones};

/// The largest TTL (RFC 2181, 8).
pub(crate) const MAX_TTL: u32 = i32::MAX as u32;

pub(crate) const BAD_PORT: &str = "a port is a number up to 65535";

/// Reads a domain name, and puts it in lower case.
pub(crate) fn parse_name(text: &str) -> Result<NameBuf, String> {
    if !text.is_ascii() {
        return Err("write an international name in its `xn--` form".into());
    }
    if let Some(stray) = text.chars().find(|c| !c.is_ascii_graphic() || "{}\",;:".contains(*c)) {
        return Err(format!("it holds {stray:?}"));
    }
    text.to_ascii_lowercase().parse().map_err(|error| format!("{error}"))
}

pub(crate) fn parse_label(text: &str) -> Result<String, String> {
    match parse_name(text)?.as_name().labels().count() {
        1 if !text.contains('.') => Ok(text.to_ascii_lowercase()),
        _ => Err("it must be one label, with no dot".into()),
    }
}

pub(crate) fn parse_port(text: &str) -> Result<u16, String> {
    text.parse().map_err(|_| BAD_PORT.into())
}

/// An IPv4 address in IPv6's mapped form counts as IPv4.
pub(crate) fn parse_address(text: &str) -> Result<IpAddr, String> {
    text.parse::<IpAddr>().map(|address| address.to_canonical()).map_err(|_| String::new())
}

/// Reads a name server's address, with port 53 unless it has another.
pub(crate) fn parse_server(text: &str) -> Result<SocketAddr, String> {
    let server = Endpoint::parse(text).ok().and_then(|server| server.socket_address(Some(53)));
    let reason = if text.contains('/') { "list each server; `acl` takes networks" } else { "" };
    let mut server = server.ok_or(reason)?;
    server.set_ip(server.ip().to_canonical());
    Ok(server)
}

pub(crate) fn parse_network(text: &str) -> Result<ipnet::IpNet, String> {
    portolan_wire::text::parse_network(text).ok_or_else(String::new)
}

/// Reads a response code, by its name or its number.
pub(crate) fn parse_rcode(text: &str) -> Result<Rcode, String> {
    let rcode = match text.to_ascii_uppercase().as_str() {
        "NOTIMPL" => Some(Rcode::NOTIMP),
        "BADSIG" => Some(Rcode::BADVERS),
        _ => text.parse().map(Rcode).ok().or(text.parse().ok()),
    };
    rcode.filter(|&rcode| rcode <= Rcode::BADCOOKIE).ok_or_else(|| {
        let names = Rcode::MNEMONICS.iter().map(|(name, _)| *name);
        crate::advice::suggest(text, names).unwrap_or_default()
    })
}
