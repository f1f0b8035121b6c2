//! Sets up Knot and NSD, each with one thread for queries.

use std::net::SocketAddr;
use std::path::Path;

use crate::server::Launch;
use crate::tools::Tool;

pub const KNOT: Tool = Tool::debian("knotd", "knot");
pub const NSD: Tool = Tool::debian("nsd", "nsd");

/// A zone, whose file has the same name.
pub struct Zone<'a> {
    pub origin: &'a str,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Role {
    Alone,
    /// It notifies this server, and lets it transfer the zone.
    PrimaryOf(SocketAddr),
    /// It transfers the zone from this server, and takes its notifications.
    SecondaryOf(SocketAddr),
}

#[derive(Clone, Copy, Default)]
pub struct Security<'a> {
    /// The name, algorithm and secret of the TSIG key that every transfer and NOTIFY must have.
    pub key: Option<[&'a str; 3]>,
    /// It signs its zones, with NSEC.
    pub signs_zones: bool,
}

/// Writes an address as Knot and NSD do.
fn at(address: SocketAddr) -> String {
    format!("{}@{}", address.ip(), address.port())
}

/// `dir` holds the zone files, and whatever the server writes.
pub fn knot(launch: Launch, listen: SocketAddr, dir: &Path, zones: &[Zone<'_>]) -> Launch {
    knot_with(launch, listen, dir, zones, Security::default())
}

pub fn knot_with(
    launch: Launch,
    listen: SocketAddr,
    dir: &Path,
    zones: &[Zone<'_>],
    security: Security<'_>,
) -> Launch {
    let (listen, dir) = (at(listen), dir.display());
    let (mut remotes, mut sections, mut key) = (String::new(), String::new(), String::new());
    if let Some([name, algorithm, secret]) = security.key {
        remotes = format!("key:\n- id: {name}\n  algorithm: {algorithm}\n  secret: {secret}\n");
        key = format!("  key: {name}\n");
    }
    for Zone { origin, role } in zones {
        sections += &format!(
            "zone:\n- domain: {origin}\n  file: {dir}/{origin}\n  journal-content: none\n  zonefile-sync: -1\n"
        );
        sections += if security.signs_zones { "  dnssec-signing: on\n" } else { "" };
        let (peer, action, setting) = match *role {
            Role::Alone => continue,
            Role::PrimaryOf(peer) => (peer, "transfer", "notify"),
            Role::SecondaryOf(peer) => (peer, "notify", "master"),
        };
        remotes += &format!(
            "remote:\n- id: {origin}\n  address: {}\n{key}acl:\n- id: {origin}\n  address: {}\n  action: {action}\n{key}",
            at(peer),
            peer.ip(),
        );
        sections += &format!("  {setting}: {origin}\n  acl: {origin}\n");
    }
    let text = format!(
        "server:
           listen: {listen}
           rundir: {dir}
           udp-workers: 1
           tcp-workers: 1
           background-workers: 1
           udp-max-payload: 4096\n\
         log:
           - target: stderr
             any: info\n\
         database:
           storage: {dir}\n\
         {remotes}{sections}"
    );
    launch.file("server.conf", &text).args(["-c", "server.conf"])
}

/// As [`knot`]. Its rate limit is off, and so are the records that no one asked for.
pub fn nsd(launch: Launch, listen: SocketAddr, dir: &Path, zones: &[Zone<'_>]) -> Launch {
    let (listen, dir) = (at(listen), dir.display());
    let mut text = format!(
        r#"server:
           ip-address: {listen}
           server-count: 1
           username: ""
           database: ""
           zonesdir: "{dir}"
           pidfile: ""
           xfrdfile: ""
           xfrdir: "."
           xfrd-reload-timeout: 0
           zonelistfile: "zone.list"
           rrl-ratelimit: 0
           rrl-whitelist-ratelimit: 0
           minimal-responses: yes
           ipv4-edns-size: 4096
           verbosity: 1
         remote-control:
           control-enable: no
        "#
    );
    for Zone { origin, role } in zones {
        text += &format!("zone:\n name: {origin}\n zonefile: {origin}\n");
        let (peer, ask, allow) = match *role {
            Role::Alone => continue,
            Role::PrimaryOf(peer) => (peer, "notify", "provide-xfr"),
            Role::SecondaryOf(peer) => (peer, "request-xfr", "allow-notify"),
        };
        text += &format!(" {ask}: {} NOKEY\n {allow}: {} NOKEY\n", at(peer), peer.ip());
    }
    launch.file("server.conf", &text).args(["-d", "-c", "server.conf"])
}
