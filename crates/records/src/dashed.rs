//! Addresses written as labels: `10-244-2-129`, `2001-db8--1`.

use std::fmt::{self, Write};
use std::net::{IpAddr, Ipv4Addr};

/// Eight groups of four digits, and the dashes between them.
const LONGEST: usize = 39;

/// An address written as a label, which names an endpoint that has no other name.
#[derive(Clone, Copy)]
pub struct Dashed {
    bytes: [u8; LONGEST],
    len: usize,
}

impl Dashed {
    /// Writes `address` with dashes for its dots or colons.
    pub fn new(address: IpAddr) -> Self {
        let mut label = Self { bytes: [0; LONGEST], len: 0 };
        _ = write!(label, "{address}");
        // A host name cannot end in a dash.
        if label.as_bytes().ends_with(b"-") {
            _ = label.write_str("0");
        }
        label
    }

    /// Returns the label, without a length byte.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Reads the address in `label`, however an IPv6 address is abbreviated.
    pub fn parse(label: &[u8]) -> Option<IpAddr> {
        if let Some(v4) = parse_v4(label) {
            return Some(v4.into());
        }
        let mut text = [0; LONGEST];
        let text = text.get_mut(..label.len())?;
        for (to, &from) in text.iter_mut().zip(label) {
            *to = if from == b'-' { b':' } else { from.is_ascii_hexdigit().then_some(from)? };
        }
        str::from_utf8(text).ok()?.parse().ok().map(IpAddr::V6)
    }

    /// The address whose label is exactly `label`.
    pub(crate) fn parse_exact(label: &[u8]) -> Option<IpAddr> {
        Self::parse(label).filter(|&address| {
            address.is_ipv4() || Self::new(address).as_bytes().eq_ignore_ascii_case(label)
        })
    }
}

fn parse_v4(label: &[u8]) -> Option<Ipv4Addr> {
    let mut parts = label.split(|&byte| byte == b'-');
    let mut octets = [0u8; 4];
    for octet in &mut octets {
        let digits = parts.next().filter(|digits| !matches!(digits, [] | [b'0', _, ..]))?;
        for digit in digits {
            let value = digit.is_ascii_digit().then(|| digit - b'0')?;
            *octet = octet.checked_mul(10)?.checked_add(value)?;
        }
    }
    parts.next().is_none().then_some(octets.into())
}

impl Write for Dashed {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            let to = self.bytes.get_mut(self.len).ok_or(fmt::Error)?;
            *to = if matches!(byte, b'.' | b':') { b'-' } else { byte };
            self.len += 1;
        }
        Ok(())
    }
}

impl fmt::Display for Dashed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self.as_bytes()))
    }
}
