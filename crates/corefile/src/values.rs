//! The kinds of value that several directives take. An error is the reason, for a person to read.

mod duration;
mod http_address;
mod meta_label;
mod pattern;
mod selector;
mod zones;

use std::net::{IpAddr, SocketAddr};

use ipnet::{IpNet, Ipv4Net};
use portolan_wire::{NameBuf, Rcode};

pub use duration::format_duration;
pub(crate) use duration::parse_duration;
pub(crate) use http_address::parse_http_address;
pub use http_address::{Host, HttpAddress};
pub use meta_label::{MetaLabel, NamePart};
pub use pattern::Pattern;
pub(crate) use pattern::PatternBudget;
pub use selector::{Requirement, parse_selector};
pub(crate) use zones::parse_zones;
pub use zones::{Key, Zones};

/// The largest TTL (RFC 2181, 8).
pub(crate) const MAX_TTL: u32 = i32::MAX as u32;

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
    text.parse().map_err(|_| "a port is a number up to 65535".into())
}

/// Reads a whole number in `base`, from 2 to 36. As in Go, base 0 lets a prefix such as `0x` choose.
pub fn parse_unsigned(text: &str, base: u32) -> Option<u64> {
    let (digits, base) = match (base, text.as_bytes()) {
        (0, [b'0', b'x' | b'X', ..]) => (&text[2..], 16),
        (0, [b'0', b'o' | b'O', ..]) => (&text[2..], 8),
        (0, [b'0', b'b' | b'B', ..]) => (&text[2..], 2),
        (0, [b'0', ..]) => (text, 8),
        (0, _) => (text, 10),
        _ => (text, base),
    };
    let is_valid = (2..=36).contains(&base) && !digits.starts_with('+');
    is_valid.then(|| u64::from_str_radix(digits, base).ok())?
}

/// Reads two hexadecimal digits for each byte.
pub(crate) fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| parse_unsigned(text.get(at..at + 2)?, 16).map(|byte| byte as u8);
    (0..text.len()).step_by(2).map(byte).collect()
}

/// An IPv4 address in IPv6's mapped form counts as IPv4.
pub(crate) fn parse_address(text: &str) -> Result<IpAddr, String> {
    text.parse::<IpAddr>().map(|address| address.to_canonical()).map_err(|_| String::new())
}

/// Reads a name server's address, with port 53 unless it has another.
pub(crate) fn parse_server(text: &str) -> Result<SocketAddr, String> {
    let mut server = match (text.parse::<SocketAddr>(), parse_address(text)) {
        (Ok(server), _) => server,
        (_, Ok(address)) => (address, 53).into(),
        _ if text.contains('/') => return Err("list each server; `acl` takes networks".into()),
        _ => return Err(String::new()),
    };
    server.set_ip(server.ip().to_canonical());
    Ok(server)
}

/// Reads an address or a network. A mapped one, such as `::ffff:10.0.0.0/104`, becomes IPv4,
/// because the clients that it is compared with do too.
pub(crate) fn parse_network(text: &str) -> Result<IpNet, String> {
    let single = text.parse::<IpAddr>().map(IpNet::from);
    let network = single.or_else(|_| text.parse().map_err(|_| String::new()))?.trunc();
    Ok(match (network, network.addr().to_canonical()) {
        (IpNet::V6(v6), IpAddr::V4(v4)) => Ipv4Net::new_assert(v4, v6.prefix_len() - 96).into(),
        _ => network,
    })
}

/// A mistyped address such as `10.0.0.256` is not a host name.
pub(crate) fn is_host_name(text: &str) -> bool {
    let last_label = text.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !last_label.bytes().all(|byte| byte.is_ascii_digit())
        && text.parse::<NameBuf>().is_ok()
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
