//! The servers that are compared, each with its own upstream.

use std::net::SocketAddr;

use anyhow::Result;
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::world::SEARCH;
use crate::bench::servers::{Contender, Kind, unbound};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Portolan,
    Autopath,
    NotKeptFresh,
    CoreDns,
    CoreDnsPrefetch,
    UnboundPrefetch,
}

impl Setup {
    pub const ALL: [Self; 6] = [
        Self::Portolan,
        Self::Autopath,
        Self::NotKeptFresh,
        Self::CoreDns,
        Self::CoreDnsPrefetch,
        Self::UnboundPrefetch,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Portolan => "Portolan",
            Self::Autopath => "Portolan, `autopath`",
            Self::NotKeptFresh => "Portolan, `keep_fresh off`",
            Self::CoreDns => "CoreDNS",
            Self::CoreDnsPrefetch => "CoreDNS, `prefetch`",
            Self::UnboundPrefetch => "Unbound, `prefetch`",
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Portolan | Self::Autopath | Self::NotKeptFresh => Kind::Portolan,
            Self::CoreDns | Self::CoreDnsPrefetch => Kind::CoreDns,
            Self::UnboundPrefetch => Kind::Unbound,
        }
    }

    /// Every server denies the cluster's names itself, and keeps no answer for more than 30 s.
    pub fn start(self, who: &Contender, at: SocketAddr, upstream: SocketAddr) -> Result<Server> {
        let launch = Launch::binary(&format!("{:?}", who.kind).to_lowercase(), &who.program).at(at);
        let (host, upstream) = (at.ip().to_string(), upstream.ip());
        let (directive, option) = match self {
            Self::Portolan | Self::CoreDns => ("", ""),
            Self::Autopath => ("autopath search.conf", ""),
            Self::NotKeptFresh => ("", "keep_fresh off"),
            // One query makes a name popular, which is the most that `prefetch` can be asked for.
            Self::CoreDnsPrefetch => ("", "prefetch 1 10m"),
            Self::UnboundPrefetch => {
                let text = unbound(&host, at.port(), upstream)
                    + "server:
                       prefetch: yes
                       cache-max-ttl: 30
                       cache-max-negative-ttl: 30
                       local-zone: cluster.local. always_nxdomain\n";
                return launch.file("server.conf", &text).args(["-d", "-c", "server.conf"]).start();
            }
        };
        let corefile = format!(
            ".:53 {{
                bind {host}
                errors
                {directive}
                template ANY ANY cluster.local {{
                    rcode NXDOMAIN
                }}
                forward . {upstream}
                cache 30 {{
                    {option}
                }}
            }}\n"
        );
        let launch = launch.env("PORTOLAN_TOP", sandbox::address().to_string());
        launch.file("search.conf", SEARCH).corefile(&corefile).start()
    }
}
