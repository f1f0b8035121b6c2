//! What differs between IPv4 and IPv6, and between UDP and TCP.

use std::net::IpAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub const BOTH: [Self; 2] = [Self::V4, Self::V6];

    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub fn choose<T>(self, v4: T, v6: T) -> T {
        if self == Self::V4 { v4 } else { v6 }
    }

    /// Netfilter numbers these two families as sockets do.
    pub fn number(self) -> u8 {
        self.choose(libc::AF_INET, libc::AF_INET6) as u8
    }

    pub fn address_size(self) -> u32 {
        self.choose(4, 16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Udp = libc::IPPROTO_UDP as isize,
    Tcp = libc::IPPROTO_TCP as isize,
}

impl Protocol {
    pub const BOTH: [Self; 2] = [Self::Udp, Self::Tcp];
}

/// One end of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Source,
    Destination,
}

impl End {
    pub const BOTH: [Self; 2] = [Self::Source, Self::Destination];
}

pub fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}
