//! Which user is at the other end of a loopback connection.
//!
//! On the host's network every process of the node can reach loopback. Port-forwarding reaches
//! only TCP, so a Unix socket will not do, and the kernel's table of sockets names the user instead.

use std::fs;
use std::net::SocketAddr;

use portolan_admin::loopback;

/// The ID that a user of an outer user namespace appears with: the default of `kernel.overflowuid`.
const UNMAPPED: u32 = 65534;

/// Who may use the private port.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Access {
    /// The server's own user and root, which is enough for kubectl exec and --cluster
    Owner,
    /// Every process that shares the server's network
    All,
}

/// Says why the process that connected from `peer` to `local` is not admitted. It blocks.
pub fn check(peer: SocketAddr, local: SocketAddr) -> Result<(), String> {
    let found = loopback::user(peer, local).transpose();
    let own = rustix::process::geteuid().as_raw();
    let caller = match found {
        Some(Ok(user)) if user == 0 || user == own => return Ok(()),
        // The container runtime, which forwards ports, is outside a pod's user namespace.
        Some(Ok(UNMAPPED)) if is_in_user_namespace() => return Ok(()),
        Some(Ok(user)) => format!("this is user {user}"),
        Some(Err(error)) => format!("/proc/net/tcp cannot be read: {error}"),
        None => "/proc/net/tcp does not say who this is".to_owned(),
    };
    Err(format!(
        "only root and user {own} are admitted, and {caller}. The server's `--top-access all` admits everyone"
    ))
}

fn is_in_user_namespace() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map");
    map.is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn an_open_socket_has_its_user_and_a_closed_one_is_not_taken_for_roots() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert_eq!(check(peer, local), Ok(()));
        drop(client);
        assert!(check(peer, local).unwrap_err().contains("does not say who"));
    }
}
