//! Reads the name servers and the search domains in a resolv.conf file.

pub mod search_list;

use std::net::SocketAddr;
use std::str::SplitWhitespace;

use portolan_host::{Endpoint, Host};
use rustix::net::{AddressFamily, SocketType, netdevice, socket};

use crate::Error;

/// The arguments of each line that starts with one of `keywords`, in any letter case.
fn lines_of<'a>(text: &'a str, keywords: &[&str]) -> impl Iterator<Item = SplitWhitespace<'a>> {
    text.lines().filter_map(|line| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        let first = words.next()?;
        keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(first)).then_some(words)
    })
}

/// Each `nameserver` line's address, or why it cannot be used.
pub(crate) fn nameservers(text: &str) -> impl Iterator<Item = Result<SocketAddr, String>> {
    lines_of(text, &["nameserver"]).map(|mut words| address(words.next().unwrap_or("")))
}

/// A port is not standard, but CoreDNS takes one.
fn address(word: &str) -> Result<SocketAddr, String> {
    let Ok(Endpoint { host: Host::Address(ip), scope, port }) = Endpoint::parse(word) else {
        return Err(format!("{word:?} is not an IP address"));
    };
    scoped(SocketAddr::new(ip, port.unwrap_or(53)), scope).map_err(|error| error.to_string())
}

/// Ties an IPv6 address to an interface, given by name or number.
pub(crate) fn scoped(
    mut address: SocketAddr,
    interface: Option<&str>,
) -> Result<SocketAddr, Error> {
    if let (SocketAddr::V6(address), Some(interface)) = (&mut address, interface) {
        let by_name = |_| {
            let any = socket(AddressFamily::UNIX, SocketType::DGRAM, None)?;
            netdevice::name_to_index(any, interface)
        };
        let index = interface.parse().or_else(by_name);
        address.set_scope_id(index.map_err(|_| Error::Interface(interface.to_owned()))?);
    }
    Ok(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        nameservers(text).map(|line| line.map_or_else(|why| why, |a| a.to_string())).collect()
    }

    #[test]
    fn only_nameserver_lines_count() {
        let text = "# nameserver 192.0.2.9\r\n; nameserver 192.0.2.8\r\nsearch a.example\r\n\
                    \tnameserver\t192.0.2.1 # café\r\noptions ndots:5 edns0\r\n\
                    NAMESERVER 2001:db8::1;second\nnameserver 192.0.2.2:5353";
        assert_eq!(read(text), ["192.0.2.1:53", "[2001:db8::1]:53", "192.0.2.2:5353"]);
    }

    #[test]
    fn a_scope_is_an_interface_name_or_number() {
        let text = "nameserver fe80::1%lo\nnameserver fe80::2%7";
        assert_eq!(read(text), ["[fe80::1%1]:53", "[fe80::2%7]:53"]);
    }

    #[test]
    fn a_bad_line_names_its_fault_and_spares_the_others() {
        let lines = read("nameserver dns.example\nnameserver fe80::1%absent0\nnameserver ::1");
        assert_eq!(lines[0], "\"dns.example\" is not an IP address");
        assert!(lines[1].contains("no network interface \"absent0\""));
        assert_eq!(lines[2], "[::1]:53");
    }
}
