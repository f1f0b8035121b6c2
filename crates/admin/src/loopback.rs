//! Who is asking over loopback. The private port and `portolan ui` both admit only their own user.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

/// The kernel's table is not read atomically, so a row can be skipped while other sockets close.
const TRIES: usize = 3;

/// Whether a `Host` header names loopback. This guards against DNS rebinding: a web site can point
/// its own name at loopback, but the browser then sends that name as the host.
pub fn is_host(header: &str) -> bool {
    let host = header.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = host.map_or(header, |(host, _)| host).trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The user who connected from `peer` to `local`, from the kernel's table of sockets. It blocks.
pub fn user(peer: SocketAddr, local: SocketAddr) -> io::Result<Option<u32>> {
    (0..TRIES).find_map(|_| look_up(peer, local).transpose()).transpose()
}

fn look_up(peer: SocketAddr, local: SocketAddr) -> io::Result<Option<u32>> {
    // An IPv6 socket can connect to an IPv4 address too.
    let in_v6 = || {
        let mapped = |address: SocketAddr| match address.ip() {
            IpAddr::V4(v4) => (v4.to_ipv6_mapped(), address.port()).into(),
            IpAddr::V6(_) => address,
        };
        search("/proc/net/tcp6", mapped(peer), mapped(local))
    };
    if peer.is_ipv6() {
        return in_v6();
    }
    Ok(search("/proc/net/tcp", peer, local)?.or_else(|| in_v6().ok()?))
}

fn search(table: &str, from: SocketAddr, to: SocketAddr) -> io::Result<Option<u32>> {
    let ends = format!(": {} {} ", hex(from), hex(to));
    for row in BufReader::new(File::open(table)?).lines() {
        let row = row?;
        let Some((_, rest)) = row.split_once(&ends) else { continue };
        // A socket that its process has closed has no inode, and is listed as root's.
        if let [_, _, _, _, user, _, inode, ..] = rest.split_whitespace().collect::<Vec<_>>()[..]
            && inode != "0"
        {
            return Ok(user.parse().ok());
        }
    }
    Ok(None)
}

/// The kernel prints each four bytes of an address as one number of this machine's byte order.
fn hex(address: SocketAddr) -> String {
    let octets = match address.ip() {
        IpAddr::V4(v4) => v4.octets().to_vec(),
        IpAddr::V6(v6) => v6.octets().to_vec(),
    };
    let words =
        octets.as_chunks().0.iter().map(|&word| format!("{:08X}", u32::from_ne_bytes(word)));
    format!("{}:{:04X}", words.collect::<String>(), address.port())
}
