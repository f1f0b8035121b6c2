//! A change to iptables, in terms that both of its back ends have.

use std::net::IpAddr;

use super::opening::Opening;
use crate::family::octets;

/// The built-in chains that hold its rules.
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
    /// It concerns only the rules with this address, and with one of these texts in them.
    pub marks: &'static [&'static [u8]],
    pub address: IpAddr,
    /// Those rules are replaced with these, at the top, unless there are as many already.
    pub wanted: &'a [Opening],
}

impl Edit<'_> {
    /// Both back ends keep a rule's address, target and comment as plain bytes.
    pub fn concerns(&self, rule: &[u8]) -> bool {
        let holds = |part: &[u8]| rule.windows(part.len()).any(|window| window == part);
        self.marks.iter().any(|mark| holds(mark)) && holds(&octets(self.address))
    }
}
