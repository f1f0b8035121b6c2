//! The smaller directives that make or change answers.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::{IpNet, Ipv6Net};
use portolan_wire::{NameBuf, Type};

use super::Zones;

/// The `round_robin` policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loadbalance {
    /// Addresses in these networks come first, in this order.
    pub prefer: Vec<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hosts {
    pub path: PathBuf,
    pub zones: Zones,
    pub inline: Vec<(IpAddr, NameBuf)>,
    pub ttl: u32,
    pub no_reverse: bool,
    /// `None` reads the file once.
    pub reload: Option<Duration>,
    pub fallthrough: Zones,
    pub fallthrough_unsupported: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acl {
    pub zones: Zones,
    pub rules: Vec<AclRule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AclRule {
    pub action: AclAction,
    /// `None` is every type.
    pub types: Option<Vec<Type>>,
    /// `None` is every client.
    pub sources: Option<Vec<IpNet>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclAction {
    Allow,
    Block,
    Filter,
    Drop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dns64 {
    /// Its length is a multiple of 8, from 32 to 96.
    pub prefix: Ipv6Net,
    pub translate_all: bool,
    pub allow_ipv4: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chaos {
    pub version: String,
    pub authors: Vec<String>,
}

/// The first word of a line of a hosts file. An IPv6 scope is dropped, since DNS cannot carry it.
pub fn hosts_address(word: &str) -> Option<IpAddr> {
    crate::values::parse_address(word.split('%').next()?).ok()
}
