//! A generated zone, for servers that read it from a file.

use std::net::Ipv4Addr;

pub const ORIGIN: &str = "corp.example";
pub const HOSTS: u32 = 100_000;

/// The hosts are spread over this many subdomains, which have no records of their own.
const SITES: u32 = 100;

/// The name and the address of one host.
pub fn host(number: u32) -> (String, Ipv4Addr) {
    let name = format!("host-{number:05}.site-{:02}.{ORIGIN}", number % SITES);
    (name, Ipv4Addr::from_bits(10 << 24 | number))
}

pub fn file() -> String {
    let apex = "$TTL 300\n@ SOA ns admin 1 7200 1800 86400 300\n@ NS ns\nns A 192.0.2.53\n";
    let hosts = (0..HOSTS).map(host).map(|(name, address)| format!("{name}. A {address}\n"));
    std::iter::once(apex.to_owned()).chain(hosts).collect()
}
