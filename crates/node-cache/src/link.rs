//! The link that holds NodeLocal DNSCache's addresses (rtnetlink(7)).

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::thread;
use std::time::Duration;

use portolan_wire::DNS_PORT;

use crate::family::{Family, octets};
use crate::netlink::{ACK, Attributes, CREATE, EXCLUSIVE, REPLACE, Request, Socket};

/// The size of `struct ifinfomsg`, which begins each message about a link.
const LINK_HEADER: usize = 16;

/// Makes the link unless it is there, and gives it each address that it lacks.
pub fn ensure_link(name: &str, addresses: &[IpAddr]) -> io::Result<()> {
    let index = match index_of(name) {
        Err(error) if is_absent(&error) => create(name).and_then(|()| index_of(name))?,
        found => found?,
    };
    // IPv4 uses the addresses of a link that is down, but IPv6 does not.
    if addresses.iter().any(IpAddr::is_ipv6) {
        let up = (libc::IFF_UP as u32).to_ne_bytes();
        ask(libc::RTM_SETLINK, 0, &[[0; 4], index, up, up].concat(), Attributes::default())?;
    }
    for &address in addresses {
        let family = Family::of(address);
        let prefix = 8 * family.address_size() as u8;
        let flags = family.choose(0, libc::IFA_F_NODAD as u8);
        let header = [[family.number(), prefix, flags, libc::RT_SCOPE_UNIVERSE], index].concat();
        let local = Attributes::default().bytes(libc::IFA_LOCAL, &octets(address));
        let is_new = match ask(libc::RTM_NEWADDR, CREATE | EXCLUSIVE, &header, local) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
            result => result.map(|_| true)?,
        };
        if let Some(source) = source_for_neighbour(address).filter(|own| !addresses.contains(own)) {
            prefer_source(index, address, source, is_new)?;
        }
    }
    Ok(())
}

/// The address that the node sends from to other Services. Connecting sends nothing.
fn source_for_neighbour(address: IpAddr) -> Option<IpAddr> {
    let (any, neighbour): (IpAddr, IpAddr) = match address {
        IpAddr::V4(ip) => {
            (Ipv4Addr::UNSPECIFIED.into(), Ipv4Addr::from_bits(ip.to_bits() ^ 1).into())
        }
        IpAddr::V6(ip) => {
            (Ipv6Addr::UNSPECIFIED.into(), Ipv6Addr::from_bits(ip.to_bits() ^ 1).into())
        }
    };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((neighbour, DNS_PORT)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

/// The node's own clients would send from `address` itself, now that the node has it. A central
/// replica on another node could not reply to that, so they would have nothing to fall back on.
fn prefer_source(link: [u8; 4], address: IpAddr, source: IpAddr, is_new: bool) -> io::Result<()> {
    let family = Family::of(address);
    let prefix = 8 * family.address_size() as u8;
    let header = |origin| {
        let kind = [libc::RT_TABLE_LOCAL, origin, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
        [[family.number(), prefix, 0, 0], kind, [0; 4]].concat()
    };
    let route = Attributes::default().bytes(libc::RTA_DST, &octets(address));
    let route = route.bytes(libc::RTA_OIF, &link);
    let ours = route.clone().bytes(libc::RTA_PREFSRC, &octets(source));
    ask(libc::RTM_NEWROUTE, CREATE | REPLACE, &header(libc::RTPROT_STATIC), ours)?;
    // In IPv6 the kernel's own route has a better metric, and so has not been replaced.
    // It comes a moment after a new address does.
    let tries = if is_new && family == Family::V6 { 100 } else { 1 };
    for left in (0..tries).rev() {
        match ask(libc::RTM_DELROUTE, 0, &header(libc::RTPROT_KERNEL), route.clone()) {
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            result => return result.map(drop),
        }
        if left > 0 {
            thread::sleep(Duration::from_millis(10));
        }
    }
    Ok(())
}

/// Removes the link with its addresses, if it is there.
pub fn remove_link(name: &str) -> io::Result<()> {
    match ask(libc::RTM_DELLINK, 0, &[0; LINK_HEADER], named(name)) {
        Err(error) if is_absent(&error) => Ok(()),
        result => result.map(drop),
    }
}

fn create(name: &str) -> io::Result<()> {
    let of_kind = |kind| {
        let kind = Attributes::default().text(libc::IFLA_INFO_KIND, kind);
        let link = named(name).nest(libc::IFLA_LINKINFO, kind);
        ask(libc::RTM_NEWLINK, CREATE | EXCLUSIVE, &[0; LINK_HEADER], link).map(drop)
    };
    match of_kind("dummy") {
        // Some kernels have no dummy links. A bridge with no ports holds addresses just as well.
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => of_kind("bridge"),
        result => result,
    }
}

/// In the machine's byte order, as messages carry it.
fn index_of(name: &str) -> io::Result<[u8; 4]> {
    let reply = ask(libc::RTM_GETLINK, 0, &[0; LINK_HEADER], named(name))?;
    let index = reply.get(4..).and_then(<[u8]>::first_chunk);
    index.copied().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

fn named(name: &str) -> Attributes {
    Attributes::default().text(libc::IFLA_IFNAME, name)
}

fn is_absent(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENODEV)
}

fn ask(kind: u16, flags: u16, header: &[u8], attributes: Attributes) -> io::Result<Vec<u8>> {
    let mut request = Request::default();
    request.push(kind, flags | ACK, header, attributes);
    let mut reply = Vec::new();
    Socket::open(None)?.ask(&request, |body| reply = body.into())?;
    Ok(reply)
}
