//! Runs Portolan or CoreDNS as kubeadm would, and knows when it has the whole cluster.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portolan_load::cluster::Cluster;
use portolan_load::udp::lookup;
use testbed::server::Server;
use testbed::{http, sandbox};

const SYNC_LIMIT: Duration = Duration::from_secs(300);

/// The directives that kubeadm gives a cluster. Only the ports differ, so that servers can coexist.
#[derive(Clone)]
pub struct Corefile {
    pub health: SocketAddr,
    pub ready: SocketAddr,
    pub metrics: SocketAddr,
    cache: Cache,
    /// Further directives.
    pub more: String,
}

#[derive(Clone, Copy)]
pub enum Cache {
    /// kubeadm's own words, which leave out the cluster zone.
    Kubeadm,
    /// The same effect, in words that CoreDNS understood before 1.9.4.
    OutsideOnly,
    /// For an hour, since a server's entries also age while it waits for its turn.
    Everything,
}

impl Corefile {
    pub fn new(cache: Cache) -> Self {
        let [health, ready, metrics] = std::array::from_fn(|_| sandbox::address());
        Self { health, ready, metrics, cache, more: String::new() }
    }

    pub fn text(&self) -> String {
        let Self { health, ready, metrics, more, .. } = self;
        let cache = match self.cache {
            Cache::Kubeadm => "{\n disable success cluster.local\n disable denial cluster.local\n}",
            Cache::OutsideOnly => "example",
            Cache::Everything => "",
        };
        let ttl = if matches!(self.cache, Cache::Everything) { 3600 } else { 30 };
        format!(
            ". {{
                kubernetes cluster.local in-addr.arpa ip6.arpa {{
                    ttl {ttl}
                    pods insecure
                    fallthrough in-addr.arpa ip6.arpa
                }}
                forward . /etc/resolv.conf {{
                    max_concurrent 1000
                }}
                cache {ttl} {cache}
                loadbalance
                loop
                errors
                reload
                prometheus {metrics}
                ready {ready}
                health {health} {{
                    lameduck 5s
                }}
                {more}
            }}\n"
        )
    }
}

/// Returns, to within a few milliseconds, when the server gives a name from the end of the lists
/// and its probe at `ready`, if it has one, agrees.
pub fn wait_synced(
    server: &mut Server,
    ready: Option<SocketAddr>,
    cluster: &Cluster,
) -> Result<()> {
    let last = cluster.last_headless().hosts().last().context("the Service has no pod")?;
    let start = Instant::now();
    // The probe goes first: a denial from a half-filled server could stay in its cache.
    while !(ready.is_none_or(|at| probe(at, "/ready")) && gives(server.address, &last.0, last.1)) {
        server.process.ensure_running()?;
        ensure!(start.elapsed() < SYNC_LIMIT, "no answer for {} in {SYNC_LIMIT:?}", last.0);
        sleep(Duration::from_millis(4));
    }
    Ok(())
}

pub fn probe(address: SocketAddr, path: &str) -> bool {
    http::get(address, path).is_ok_and(|response| response.status == 200)
}

/// Whether `name` has this address and no other.
pub fn gives(server: SocketAddr, name: &str, address: Ipv4Addr) -> bool {
    let reply = lookup(server, name, Duration::from_secs(1));
    reply.is_ok_and(|(_, addresses)| addresses == [IpAddr::V4(address)])
}
