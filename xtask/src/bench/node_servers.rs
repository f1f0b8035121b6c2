//! What runs on the node in each set-up: the DNS server, its Corefile and the packet rules.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Result;

use super::servers::Kind;
use crate::network::{PodNetwork, nft};
use crate::rig::dns::{Cache, Corefile};
use crate::sandbox;
use crate::server::{Launch, Server};

pub const KUBE_DNS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10)), 53);
pub const UPSTREAM: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 53);
pub const NODE_NAME: &str = "measured";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    OnNode,
    Central,
    PlainCache,
    CoreDns,
    NodeLocal,
}

impl Setup {
    pub const ALL: [Self; 5] =
        [Self::OnNode, Self::Central, Self::PlainCache, Self::CoreDns, Self::NodeLocal];

    pub fn label(self) -> &'static str {
        match self {
            Self::OnNode => "Portolan on the node",
            Self::Central => "Portolan, central",
            Self::PlainCache => "Portolan, node cache",
            Self::CoreDns => "CoreDNS, central",
            Self::NodeLocal => "CoreDNS, NodeLocal",
        }
    }

    pub fn caches_cluster(self) -> bool {
        matches!(self, Self::PlainCache | Self::NodeLocal)
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::OnNode | Self::Central | Self::PlainCache => Kind::Portolan,
            Self::CoreDns | Self::NodeLocal => Kind::CoreDnsUncached,
        }
    }

    /// Of the node's network and the pod's.
    pub fn network_names(self) -> [&'static str; 2] {
        match self {
            Self::OnNode => ["node-a", "pod-a"],
            Self::Central => ["node-b", "pod-b"],
            Self::PlainCache => ["node-c", "pod-c"],
            Self::CoreDns => ["node-d", "pod-d"],
            Self::NodeLocal => ["node-e", "pod-e"],
        }
    }
}

pub fn start_local(
    setup: Setup,
    launch: Launch,
    host: &PodNetwork,
    central: &str,
) -> Result<Option<Server>> {
    let (service, node) = (KUBE_DNS.ip().to_string(), host.addresses[0].to_string());
    let take_over = ["--take-over", &service, "--node-ip", &node];
    let (launch, ready) = match setup {
        Setup::Central | Setup::CoreDns => return Ok(None),
        Setup::OnNode => {
            let mut corefile = kubeadm(Kind::Portolan);
            corefile.more = "autopath @kubernetes".to_owned();
            let launch =
                launch.args(take_over).args(["--node-name", NODE_NAME, "--central", central]);
            (launch.corefile(&text(&corefile)), "Answering for")
        }
        Setup::PlainCache => {
            (launch.args(take_over).corefile(&plain_cache(central)), "Answering for")
        }
        Setup::NodeLocal => {
            sandbox::own_address(KUBE_DNS.ip())?;
            nft(&format!(
                "table ip node-local {{
                    chain queries {{
                        type filter hook prerouting priority raw
                        ip daddr {service} th dport 53 notrack
                    }}
                    chain replies {{
                        type filter hook output priority raw
                        ip saddr {service} th sport 53 notrack
                    }}
                }}"
            ))?;
            (launch.corefile(&node_local(central)), "CoreDNS-")
        }
    };
    let server = launch.spawn()?;
    server.process.wait_for_log(ready)?;
    Ok(Some(server))
}

pub fn kubeadm(kind: Kind) -> Corefile {
    Corefile::new(if kind == Kind::Portolan { Cache::Kubeadm } else { Cache::OutsideOnly })
}

/// The sandbox's `resolv.conf` names a loopback address, which other networks cannot reach.
pub fn text(corefile: &Corefile) -> String {
    corefile.text().replace("/etc/resolv.conf", &UPSTREAM.to_string())
}

fn plain_cache(central: &str) -> String {
    format!(
        ". {{
            errors
            prometheus 127.0.0.1:9253
            cache 30 {{
                denial 9984 5
            }}
            forward cluster.local {central}
            forward . {UPSTREAM}
            loop
            reload
        }}"
    )
}

/// The settings of NodeLocal DNSCache's stock Corefile.
fn node_local(central: &str) -> String {
    let block = |zone: &str, cache: &str, forward: &str| {
        let shared = format!("errors\nreload\nloop\nbind {}\nprometheus :9253", KUBE_DNS.ip());
        format!("{zone} {{\n{shared}\ncache {cache}\nforward . {forward}\n}}\n")
    };
    let over_tcp = format!("{central} {{\nforce_tcp\n}}");
    [
        block("cluster.local", "{\nsuccess 9984 30\ndenial 9984 5\n}", &over_tcp),
        block("in-addr.arpa", "30", &over_tcp),
        block("ip6.arpa", "30", &over_tcp),
        block(".", "30", &UPSTREAM.to_string()),
    ]
    .concat()
}
