//! What runs on the node in each set-up: the DNS server, its Corefile and the packet rules.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Result;
use portolan_load::cluster::Cluster;
use testbed::network::nft;
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::servers::Kind;
use crate::rig::dns::{Cache, Corefile, wait_synced};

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

    /// Whether the node's server is a pod behind the DNS Service.
    pub fn has_dns_pod(self) -> bool {
        matches!(self, Self::OnNode | Self::PlainCache)
    }

    /// Of the node's network and the asking pod's.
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

/// Starts the containers of the chart's node pod in this network: the server, and the standby.
pub fn start_dns_pod(
    setup: Setup,
    launch: impl Fn() -> Result<Launch>,
    central: IpAddr,
    cluster: &Cluster,
) -> Result<Vec<Server>> {
    let container =
        |role: &str| anyhow::Ok(launch()?.arg(format!("--central={central}")).arg(role));
    let standby = container("--node-mode=standby")?.spawn()?;
    let mut corefile = kubeadm(Kind::Portolan);
    corefile.more = "autopath @kubernetes".to_owned();
    let server = match setup {
        Setup::PlainCache => container("--node-mode=cache")?.corefile(&plain_cache(&corefile)),
        _ => container(&format!("--node-name={NODE_NAME}"))?.corefile(&text(&corefile)),
    };
    let mut server = server.spawn()?;
    wait_synced(&mut server, Some(corefile.ready), cluster)?;
    Ok(vec![server, standby])
}

/// Starts CoreDNS on the node's own network, as NodeLocal DNSCache would.
pub fn start_node_local(launch: Launch, central: IpAddr) -> Result<Server> {
    let service = KUBE_DNS.ip();
    sandbox::own_address(service)?;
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
    let server = launch.corefile(&node_local(central)).spawn()?;
    server.process.wait_for_log("CoreDNS-")?;
    Ok(server)
}

pub fn kubeadm(kind: Kind) -> Corefile {
    Corefile::new(if kind == Kind::Portolan { Cache::Kubeadm } else { Cache::OutsideOnly })
}

/// The sandbox's `resolv.conf` names a loopback address, which other networks cannot reach.
pub fn text(corefile: &Corefile) -> String {
    corefile.text().replace("/etc/resolv.conf", &UPSTREAM.to_string())
}

/// It keeps a denial for as long as NodeLocal DNSCache does.
fn plain_cache(Corefile { ready, metrics, .. }: &Corefile) -> String {
    format!(
        ". {{
            errors
            ready {ready}
            prometheus {metrics}
            cache 30 {{
                denial 9984 5
            }}
            loadbalance
        }}"
    )
}

/// The settings of NodeLocal DNSCache's stock Corefile.
fn node_local(central: IpAddr) -> String {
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
