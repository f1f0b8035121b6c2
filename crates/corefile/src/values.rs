//! The kinds of value that several directives take. An error is the reason, for a person to read.

mod duration;
mod pattern;
mod selector;

use std::net::IpAddr;

use ipnet::IpNet;
use portolan_wire::{NameBuf, Rcode};

pub use duration::format_duration;
pub(crate) use duration::parse_duration;
pub(crate) use pattern::PatternBudget;
pub(crate) use selector::check_selector;

use crate::config::{Host, HttpAddress};

/// RFC 2181, 8.
pub(crate) const MAX_TTL: u32 = i32::MAX as u32;

/// In lower case.
pub(crate) fn parse_name(text: &str) -> Result<NameBuf, String> {
    if !text.is_ascii() {
        return Err("write an international name in its `xn--` form".into());
    }
    if let Some(stray) = text.chars().find(|c| !c.is_ascii_graphic() || "{}\",;:".contains(*c)) {
        return Err(format!("it holds {stray:?}"));
    }
    text.to_ascii_lowercase().parse().map_err(|error| format!("{error}"))
}

/// `[dns://]ZONE[:PORT]`, where a network stands for its reverse zones.
pub(crate) fn parse_zones(text: &str) -> Result<(Vec<NameBuf>, Option<u16>), String> {
    let text = match text.split_once("://") {
        Some(("dns", rest)) => rest,
        Some(_) => return Err("Portolan serves only `dns://`, over UDP and TCP".into()),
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

pub(crate) fn parse_port(text: &str) -> Result<u16, String> {
    text.parse().map_err(|_| "a port is a number up to 65535".into())
}

/// An IPv4 address in IPv6's mapped form counts as IPv4.
pub(crate) fn parse_address(text: &str) -> Result<IpAddr, String> {
    text.parse::<IpAddr>().map(|address| address.to_canonical()).map_err(|_| String::new())
}

/// A mistyped address such as `10.0.0.256` is not a host name.
pub(crate) fn is_host_name(text: &str) -> bool {
    let last_label = text.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !last_label.bytes().all(|byte| byte.is_ascii_digit())
        && text.parse::<NameBuf>().is_ok()
}

pub(crate) fn parse_http_address(text: &str) -> Result<HttpAddress, String> {
    let form = || "write `:PORT`, `HOST:PORT` or `[IPV6]:PORT`".to_owned();
    let (host, port) = text.rsplit_once(':').ok_or_else(form)?;
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(v6) => Host::Address(parse_address(v6)?),
        None if host.is_empty() => Host::Any,
        None if is_host_name(host) => Host::Name(host.into()),
        None => Host::Address(IpAddr::V4(host.parse().map_err(|_| form())?)),
    };
    Ok(HttpAddress { host, port: parse_port(port)? })
}

/// A mnemonic or a number.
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
