//! A change to iptables, in terms that both of its back ends have.

use std::net::IpAddr;

use portolan_wire::DNS_PORT;

use super::decode::{Decoded, Target};
use super::opening::{self, Opening};

const NOTRACK_COMMENT: &[u8] = b"NodeLocal DNS Cache: skip conntrack";

/// The built-in chains that hold NodeLocal DNSCache's rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chain {
    Prerouting = libc::NF_INET_PRE_ROUTING as isize,
    Input = libc::NF_INET_LOCAL_IN as isize,
    Output = libc::NF_INET_LOCAL_OUT as isize,
}

/// A change to one chain of one table, which is made only where that table exists.
pub struct Edit<'a> {
    pub table: &'static str,
    pub chain: Chain,
    /// The edit concerns only NodeLocal DNSCache's rules with this target and this address.
    pub target: Target,
    pub address: IpAddr,
    /// The rules that replace them at the top of the chain, unless there are as many already.
    pub wanted: &'a [Opening],
}

impl Edit<'_> {
    pub fn concerns(&self, rule: Option<Decoded>) -> bool {
        let Some(rule) = rule.filter(|rule| rule.target == self.target) else { return false };
        match (rule.target, rule.comment) {
            (Target::Accept, comment) => comment == Some(opening::COMMENT),
            (Target::Notrack, Some(comment)) => comment == NOTRACK_COMMENT,
            // Older releases of NodeLocal DNSCache wrote no comment.
            (Target::Notrack, None) => rule.port == DNS_PORT,
        }
    }
}
