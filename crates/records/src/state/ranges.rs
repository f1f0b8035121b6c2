//! Which node an address belongs to, where the network plugin gives each node a range.
//!
//! The ranges are read off the pods' addresses, because many plugins ignore a Node's `podCIDRs`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::State;
use crate::{NodeId, Stage};

/// The usual sizes of a node's range, as bits after the prefix. A smaller range shows itself when
/// two nodes share one of this size.
const USUAL_V4: &[u32] = &[8];
const USUAL_V6: &[u32] = &[8, 64];

/// Nodes whose pods lie closer together than this share one flat network.
const LEAST_RANGE: u32 = 4;

/// A range begins with the network's address and the gateway's, which the node itself sends from.
const RESERVED: u128 = 2;

/// Pods that are examined for one address. Two ranges hold fewer.
const MAX_EXAMINED: usize = 1024;

/// A cluster's pods lie in networks with at least this many half bytes in common: a /16 or a /48.
const NETWORK_NIBBLES: [usize; 2] = [4, 12];

impl State {
    /// Returns the node whose pods get addresses such as this one.
    pub(super) fn node_of(&self, address: IpAddr) -> Option<NodeId> {
        self.range_of(address).filter(|&(_, is_reserved)| !is_reserved).map(|(node, _)| node)
    }

    /// Returns whether a pod could be given this address: it lies among the pods', and is not one
    /// that a node keeps for itself.
    pub fn may_be_a_pods(&self, address: IpAddr) -> bool {
        let range = || self.range_of(address.to_canonical());
        self.is_among_pods(address) && range().is_none_or(|(_, is_reserved)| !is_reserved)
    }

    /// Returns the node whose range holds the address, and whether it is one of the reserved ones.
    fn range_of(&self, address: IpAddr) -> Option<(NodeId, bool)> {
        let (own, sizes) = (bits(address), if address.is_ipv4() { USUAL_V4 } else { USUAL_V6 });
        let has_pods =
            |&&size: &&u32| self.clients.any_within(address, nibbles(address, size), |_, _| true);
        let usual = *sizes.iter().find(has_pods)?;
        let (mut size, mut examined) = (usual, 0);
        let (mut previous, mut nearest) = (None, None);
        // Ranges are handed out in order, so the block before shows their size if this one does not.
        for block in own.checked_sub(1 << usual).into_iter().chain([own]) {
            let block = with_bits(address, block);
            let gave_up = self.clients.any_within(block, nibbles(address, usual), |at, pod| {
                examined += 1;
                // A terminating pod may be left over from a node whose range has passed to another.
                if pod.lifecycle.stage == Stage::Running {
                    let (at, node) = (bits(at), pod.lifecycle.node.filter(|_| !pod.host_network));
                    if let Some((before, other)) = previous.replace((at, node))
                        && other != node
                    {
                        size = size.min(distance(before, at).saturating_sub(1));
                    }
                    if nearest.is_none_or(|(least, _)| distance(at, own) < least) {
                        nearest = Some((distance(at, own), node));
                    }
                }
                size < LEAST_RANGE || examined > MAX_EXAMINED
            });
            if gave_up {
                return None;
            }
        }
        let node = nearest.filter(|&(distance, _)| distance <= size)?.1?;
        Some((node, own % (1 << size) < RESERVED))
    }

    /// Returns whether pods have addresses in the same network as this one.
    pub fn is_among_pods(&self, address: IpAddr) -> bool {
        let (address, mut examined, mut found) = (address.to_canonical(), 0, false);
        let nibbles = NETWORK_NIBBLES[usize::from(address.is_ipv6())];
        self.clients.any_within(address, nibbles, |_, pod| {
            (examined, found) = (examined + 1, !pod.host_network);
            found || examined > MAX_EXAMINED
        });
        found
    }
}

/// The size of the smallest range that holds both addresses.
fn distance(a: u128, b: u128) -> u32 {
    u128::BITS - (a ^ b).leading_zeros()
}

/// The half bytes in the prefix of a range of this size.
fn nibbles(family: IpAddr, size: u32) -> usize {
    let all = if family.is_ipv4() { Ipv4Addr::BITS } else { Ipv6Addr::BITS };
    (all - size) as usize / 4
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_bits().into(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

fn with_bits(family: IpAddr, bits: u128) -> IpAddr {
    match family {
        IpAddr::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
        IpAddr::V6(_) => Ipv6Addr::from_bits(bits).into(),
    }
}
