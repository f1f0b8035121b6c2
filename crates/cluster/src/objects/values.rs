//! Reads the values that several kinds of object have.

use std::net::IpAddr;

use portolan_records::{self as model, Protocol};

use super::{Entry, Metadata, Port};

pub(super) fn labels(metadata: Metadata) -> model::ObjectLabels {
    let label = |Entry { key, value }| Some((key, String::from_utf8(value).ok()?));
    metadata.labels.into_iter().filter_map(label).collect()
}

pub(super) fn ports(ports: Vec<Port>, odd: &mut Vec<String>) -> Vec<model::Port> {
    let convert = |port: Port| {
        let protocol = match present(port.protocol.as_deref()).unwrap_or("TCP") {
            "TCP" => Protocol::Tcp,
            "UDP" => Protocol::Udp,
            "SCTP" => Protocol::Sctp,
            other => {
                odd.push(format!("the protocol {other:?} is not TCP, UDP or SCTP"));
                return None;
            }
        };
        let number = port.port.filter(|number| *number != 0)?;
        let number = u16::try_from(number)
            .map_err(|_| odd.push(format!("{number} is not a port number")))
            .ok()?;
        Some(model::Port { name: port.name.unwrap_or_default(), protocol, number })
    };
    ports.into_iter().filter_map(convert).collect()
}

pub(super) fn ip(text: &str, odd: &mut Vec<String>) -> Option<IpAddr> {
    let address = text.parse().ok().or_else(|| with_leading_zeros(text));
    if address.is_none() {
        odd.push(format!("{text:?} is not an IP address"));
    }
    address.as_ref().map(IpAddr::to_canonical)
}

/// Kubernetes accepts `010.000.000.001`, and reads it as decimal.
fn with_leading_zeros(text: &str) -> Option<IpAddr> {
    let octet = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
    let octets: Vec<u8> = text.split('.').map(octet).collect::<Option<_>>()?;
    <[u8; 4]>::try_from(octets).ok().map(IpAddr::from)
}

pub(super) fn find<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    str::from_utf8(&entries.iter().find(|entry| entry.key == key)?.value).ok()
}

/// Kubernetes' protobuf writes an unset string as an empty one.
pub(super) fn present<T: AsRef<str>>(text: Option<T>) -> Option<T> {
    text.filter(|text| !text.as_ref().is_empty())
}
