//! The message of an address or an endpoint.

use std::net::IpAddr;

use portolan_records::{Address, Endpoint};
use prost::Message;

#[derive(Message)]
pub(super) struct AddressRecord {
    #[prost(fixed32, optional, tag = "1")]
    ipv4: Option<u32>,
    #[prost(bytes = "vec", optional, tag = "2")]
    ipv6: Option<Vec<u8>>,
    #[prost(string, optional, tag = "3")]
    fqdn: Option<String>,
    #[prost(string, optional, tag = "4")]
    hostname: Option<String>,
    #[prost(string, optional, tag = "5")]
    pod: Option<String>,
    #[prost(bool, tag = "6")]
    unready: bool,
    #[prost(string, optional, tag = "7")]
    zone: Option<String>,
}

impl From<Address> for AddressRecord {
    fn from(address: Address) -> Self {
        match address {
            Address::Ip(IpAddr::V4(ip)) => Self { ipv4: Some(ip.to_bits()), ..Self::default() },
            Address::Ip(IpAddr::V6(ip)) => {
                Self { ipv6: Some(ip.octets().into()), ..Self::default() }
            }
            Address::Fqdn(name) => Self { fqdn: Some(name), ..Self::default() },
        }
    }
}

impl From<Endpoint> for AddressRecord {
    fn from(Endpoint { address, hostname, pod, zone, ready }: Endpoint) -> Self {
        Self { hostname, pod, zone, unready: !ready, ..address.into() }
    }
}

impl AddressRecord {
    pub fn into_address(self) -> Option<Address> {
        Some(self.into_endpoint()?.address)
    }

    pub fn ip(&self) -> Option<IpAddr> {
        match self.ipv4 {
            Some(bits) => Some(IpAddr::V4(bits.into())),
            None => <[u8; 16]>::try_from(self.ipv6.as_deref()?).ok().map(IpAddr::from),
        }
    }

    pub fn into_endpoint(self) -> Option<Endpoint> {
        let address = self.ip().map(Address::Ip).or(self.fqdn.map(Address::Fqdn))?;
        Some(Endpoint {
            address,
            hostname: self.hostname,
            pod: self.pod,
            zone: self.zone,
            ready: !self.unready,
        })
    }
}
