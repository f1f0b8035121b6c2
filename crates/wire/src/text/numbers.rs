//! Numbers, hexadecimal bytes and networks as text.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};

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
pub fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| parse_unsigned(text.get(at..at + 2)?, 16).map(|byte| byte as u8);
    (0..text.len()).step_by(2).map(byte).collect()
}

/// Reads an address or a network. A mapped one, such as `::ffff:10.0.0.0/104`, becomes IPv4,
/// because the clients that it is compared with do too.
pub fn parse_network(text: &str) -> Option<IpNet> {
    let single = text.parse::<IpAddr>().map(IpNet::from);
    let network = single.ok().or_else(|| text.parse().ok())?.trunc();
    Some(match (network, network.addr().to_canonical()) {
        (IpNet::V6(v6), IpAddr::V4(v4)) => Ipv4Net::new_assert(v4, v6.prefix_len() - 96).into(),
        _ => network,
    })
}
