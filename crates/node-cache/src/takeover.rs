//! Keeps queries for the node-cache's addresses from conntrack and kube-proxy, for only as long as
//! the server proves that it works.
//!
//! A query that the rules pass over goes its usual way, through kube-proxy to a central replica.
//! So every failure ends in rules that do not match: the table goes with its process, the lease
//! runs out unless it is renewed, and a client whose queries something drops is left alone.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::Duration;

use portolan_wire::DNS_PORT;

use crate::family::End::{Destination, Source};
use crate::family::{Family, Protocol};
use crate::netlink::Socket;
use crate::nftables::{self, Batch, Hook, Key, Rule};

/// For how long after a renewal the rules take new queries.
pub const LEASE: Duration = Duration::from_millis(2500);

const TABLE: &str = "portolan";

/// The priority before conntrack (-200) and iptables' raw table (-300), and after defragmentation
/// (-400).
const FIRST: i32 = -310;

/// The priority after the usual filters (0 to 50), and before IPVS (98) could claim the Service's
/// address.
const AFTER_FILTERS: i32 = 90;

/// The priority after source NAT (100), when nothing more can drop a reply.
const LAST: i32 = 500;

/// For how long a client counts as allowed by the filters after one of its packets got through them.
const TRUST: Duration = Duration::from_secs(2);

/// How long a client that lost a packet to a filter is left to the central replicas. Each new
/// trial that fails costs it one query.
const BYPASS: Duration = Duration::from_secs(600);

/// Far above the listener's idle timeout. A connection that is silent for longer is reset.
const CONNECTION_MEMORY: Duration = Duration::from_secs(60);

/// The sizes of the sets. A connection beyond them goes to the central replicas.
const MAX_CLIENTS: u32 = 65_535;
const MAX_CONNECTIONS: u32 = 65_535;

/// The client of a query, and of a reply. A filter may treat UDP and TCP differently.
const SENDER: Key = Key::AddressAndProtocol(Source);
const RECEIVER: Key = Key::AddressAndProtocol(Destination);

/// The rules, which last until this is dropped or the process ends.
pub struct Takeover {
    _owner: Socket,
    /// One for each IP family, connected to itself.
    heartbeats: Vec<UdpSocket>,
}

impl Takeover {
    /// Installs the rules for port 53 of these addresses, which the node must have. They take no
    /// query before the first [`Self::renew`].
    pub fn install(addresses: &[IpAddr]) -> io::Result<Self> {
        let owner = nftables::open()?;
        let mut heartbeats = Vec::new();
        for family in Family::BOTH {
            let mut addresses = addresses.to_vec();
            addresses.retain(|&address| Family::of(address) == family);
            let Some(&first) = addresses.first() else { continue };
            let heartbeat = UdpSocket::bind((first, 0))?;
            heartbeat.connect(heartbeat.local_addr()?)?;
            heartbeat.set_nonblocking(true)?;
            table(family, &addresses, heartbeat.local_addr()?).commit(&owner)?;
            heartbeats.push(heartbeat);
        }
        Ok(Self { _owner: owner, heartbeats })
    }

    /// Has the rules take queries for the next [`LEASE`]. It does not block.
    ///
    /// A packet renews the lease, and not a transaction: each of those makes a running `nft` or
    /// `iptables-restore` start again, and kube-proxy's can take seconds.
    pub fn renew(&self) -> io::Result<()> {
        self.heartbeats.iter().try_for_each(|heartbeat| match heartbeat.send(&[]) {
            // The rule that renews the lease then drops the packet, which proves that it ran.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            Err(error) => Err(error),
            Ok(_) => Err(io::Error::other("the rules are gone")),
        })
    }
}

fn table(family: Family, addresses: &[IpAddr], heartbeat: SocketAddr) -> Batch<'static> {
    let rule = || Rule::new(family);
    let mut table = Batch::new(family, TABLE);
    table.add_owned_table();
    table.add_set("lease", Key::Family, LEASE, 64);
    table.add_set("queries-pass", SENDER, TRUST, MAX_CLIENTS);
    table.add_set("replies-pass", SENDER, TRUST, MAX_CLIENTS);
    table.add_set("bypassed", SENDER, BYPASS, MAX_CLIENTS);
    table.add_set("connections", Key::SourceAddressAndPort, CONNECTION_MEMORY, MAX_CONNECTIONS);

    table.add_base_chain("from-pods", Hook::Prerouting, FIRST);
    table.add_base_chain("from-host", Hook::Output, FIRST);
    table.add_base_chain("after-filters", Hook::Input, AFTER_FILTERS);
    table.add_base_chain("replies", Hook::Output, FIRST);
    table.add_base_chain("leaving", Hook::Postrouting, LAST);

    // The host's own queries come by twice, and `from-host` has decided.
    table.append("from-pods", rule().came_by_loopback().accept());
    let beat = rule().end_is(Source, Protocol::Udp, heartbeat);
    let beat = beat.end_is(Destination, Protocol::Udp, heartbeat);
    table.append("replies", beat.refresh(Key::Family, "lease").drop());

    add_decision(&mut table, family);
    for &address in addresses {
        let service = (address, DNS_PORT).into();
        for protocol in Protocol::BOTH {
            let query = rule().end_is(Destination, protocol, service);
            table.append("from-pods", query.clone().goto("decide"));
            table.append("from-host", query.goto("decide"));
            add_delivery(&mut table, family, protocol, service);
        }
    }
    table
}

/// Adds the chain that takes a packet for the Service's address, or leaves it to kube-proxy.
fn add_decision(table: &mut Batch, family: Family) {
    let rule = || Rule::new(family);
    let (decide, take) = ("decide", "take");
    table.add_chain(take);
    table.append(take, mark_bypassed(rule(), SENDER, "queries-pass"));
    table.append(take, rule().notrack());
    table.add_chain(decide);

    // A connection stays with the server that it was opened with.
    let connection = Key::SourceAddressAndPort;
    let later_segment = || rule().opens_connection(false);
    let ours = later_segment().member(connection, "connections", true);
    table.append(decide, ours.refresh(connection, "connections").goto(take));
    table.append(decide, later_segment().accept());
    table.append(decide, rule().opens_connection(true).delete(connection, "connections"));

    table.append(decide, rule().member(Key::Family, "lease", false).accept());

    table.append(decide, rule().member(SENDER, "bypassed", true).accept());
    table.append(decide, rule().protocol_is(Protocol::Udp).goto(take));
    table.append(decide, rule().refresh(connection, "connections").goto(take));
}

/// Adds the rules that carry a taken packet to the listener, and its reply back.
fn add_delivery(table: &mut Batch, family: Family, protocol: Protocol, service: SocketAddr) {
    let rule = || Rule::new(family);
    let passed = rule().end_is(Destination, protocol, service).untracked();
    table.append("after-filters", clear_bypass(passed, SENDER, "queries-pass"));
    let reply = || rule().end_is(Source, protocol, service);
    table.append("replies", mark_bypassed(reply(), RECEIVER, "replies-pass"));
    table.append("replies", reply().notrack());
    let leaving = rule().end_is(Source, protocol, service).untracked();
    table.append("leaving", clear_bypass(leaving, RECEIVER, "replies-pass"));
}

/// A firewall or NetworkPolicy may allow the central replicas and not this node. So a client is
/// bypassed as its packet enters the filters, unless one has lately come out of them.
fn mark_bypassed(rule: Rule, client: Key, passing: &str) -> Rule {
    rule.member(client, passing, false).add(client, "bypassed")
}

/// Undoes [`mark_bypassed`], microseconds later, for a packet that has come out.
fn clear_bypass(rule: Rule, client: Key, passing: &str) -> Rule {
    rule.refresh(client, passing).delete(client, "bypassed")
}
