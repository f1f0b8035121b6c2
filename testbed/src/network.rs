//! Pods' networks inside a sandbox, whose own network is then the node's.

use std::fs::{self, File};
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::panic::resume_unwind;
use std::thread;

use anyhow::Result;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::process::output;
use crate::{sandbox, tools};

/// A network namespace that is routed through the node, over a veth pair.
pub struct PodNetwork {
    pub addresses: [IpAddr; 2],
    /// The node's addresses on this link.
    pub gateways: [IpAddr; 2],
    namespace: File,
}

impl PodNetwork {
    /// Each of a sandbox's pods needs a `subnet` of its own. `name` is that of the namespace, and
    /// of the link on the node. In the pod, the link is `eth0`.
    pub fn new(name: &str, subnet: u8) -> Result<Self> {
        sandbox::logs()?;
        fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
        fs::write("/proc/sys/net/ipv6/conf/all/forwarding", "1")?;
        fs::write("/proc/sys/net/ipv6/conf/default/accept_dad", "0")?;
        ip(&format!("netns add {name}"))?;
        ip(&format!("link add {name} up type veth peer name eth0 netns {name}"))?;
        let host = |number: u8| -> Result<[IpAddr; 2]> {
            Ok([
                format!("10.244.{subnet}.{number}").parse()?,
                format!("fd00:244:{subnet}::{number}").parse()?,
            ])
        };
        let namespace = File::open(format!("/run/netns/{name}"))?;
        let pod = Self { addresses: host(2)?, gateways: host(1)?, namespace };
        pod.gateways.iter().try_for_each(|&gateway| add_address(name, gateway))?;
        pod.inside(|| {
            fs::write("/proc/sys/net/ipv6/conf/eth0/accept_dad", "0")?;
            ip("link set lo up")?;
            ip("link set eth0 up")?;
            pod.addresses.iter().try_for_each(|&address| add_address("eth0", address))?;
            pod.gateways.iter().try_for_each(|via| ip(&format!("route add default via {via}")))
        })?;
        Ok(pod)
    }

    /// Runs `work` on a thread of this network. The sockets, threads and processes that it makes
    /// stay there.
    pub fn inside<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let enter = || {
            move_into_link_name_space(self.namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
            work()
        };
        thread::scope(|scope| {
            scope.spawn(enter).join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}

fn add_address(link: &str, address: IpAddr) -> Result<()> {
    let prefix = if address.is_ipv4() { "24" } else { "64" };
    ip(&format!("address add {address}/{prefix} dev {link}"))
}

/// `words` are split at white space.
pub fn ip(words: &str) -> Result<()> {
    output(tools::IP.command().args(words.split_whitespace())).map(drop)
}

/// Runs an nftables script in the calling thread's network, and returns what it prints.
pub fn nft(script: &str) -> Result<String> {
    output(tools::NFT.command().arg(script))
}
