//! A node with one pod for each way to run DNS, and the central servers that they share.
//!
//! Each is a network namespace. The sandbox routes between the nodes and the central servers, and
//! has the upstream and the control plane.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::cluster::objects::{endpoint, headless, pod, slice, with};
use testbed::cluster::relay::Relay;
use testbed::network::{PodNetwork, ip, nft};
use testbed::sandbox;
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;

use super::Bench;
use super::node_servers::{
    KUBE_DNS, NODE_NAME, Setup, UPSTREAM, kubeadm, start_dns_pod, start_node_local, text,
};
use super::servers::{Contender, Kind};
use crate::rig::Rig;
use crate::rig::dns::wait_synced;

pub const OUTSIDE_NAME: &str = "www.shop.example";
pub const OUTSIDE_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);

/// The most that a kubelet runs by default.
const PODS_ON_NODE: u8 = 110;

/// The Service whose endpoints may relay to the central server.
const NODE_SERVERS: &str = "default/node-servers";

pub struct Node {
    pub setup: Setup,
    pub who: Contender,
    pub host: PodNetwork,
    pub pod: PodNetwork,
    /// The DNS server on the node, if it has one, and then its standby.
    pub local: Vec<Server>,
    /// Those, and the central server.
    pub pids: Vec<u32>,
    _api: Relay,
}

pub struct Nodes {
    pub all: Vec<Node>,
    central: Vec<(Server, Relay)>,
    _upstream: Upstream,
}

impl Nodes {
    /// A server that keeps failing in the background spends CPU that no lookup asked for.
    pub fn ensure_no_errors(&self) -> Result<()> {
        let local = self.all.iter().flat_map(|node| &node.local);
        for server in local.chain(self.central.iter().map(|(server, _)| server)) {
            let log = server.process.log();
            let error = log.lines().find(|line| line.contains("plugin/errors"));
            ensure!(error.is_none(), "a server logged {}", error.unwrap_or_default());
        }
        Ok(())
    }
}

/// The names that the upstream knows, all at [`OUTSIDE_ADDRESS`].
pub fn outside_names() -> impl Iterator<Item = String> {
    let others = (1..1000).map(|number| format!("www-{number}.example"));
    [OUTSIDE_NAME.to_owned()].into_iter().chain(others)
}

impl Bench {
    pub fn start_nodes(&self) -> Result<Nodes> {
        sandbox::own_address(UPSTREAM.into())?;
        // This one serves TCP too, over which NodeLocal's loop probes come.
        let zone = outside_names().map(|name| format!("{name}. 3600 IN A {OUTSIDE_ADDRESS}\n"));
        let _upstream = Upstream::start_at((UPSTREAM, 53).into(), &String::from_iter(zone))?;
        self.rig.plane.api.create(&headless(NODE_SERVERS, &[]))?;
        let (mut all, mut central) = (Vec::new(), Vec::new());
        for (kind, name, subnet) in
            [(Kind::Portolan, "portolan", 1), (Kind::CoreDnsUncached, "coredns", 2)]
        {
            let Some(who) = self.chosen(&[kind]).into_iter().next() else { continue };
            let (rig, core) = (&self.rig, self.cores.generator);
            let network = PodNetwork::new(name, subnet)?;
            let (server, relay) = network.inside(|| start_central(rig, &who, &network, core))?;
            for setup in Setup::ALL.into_iter().filter(|setup| setup.kind() == kind) {
                let mut node = self.start_node(setup, &who, network.addresses[0])?;
                node.pids.push(server.process.id());
                all.push(node);
            }
            central.push((server, relay));
        }
        Ok(Nodes { all, central, _upstream })
    }

    fn start_node(&self, setup: Setup, program: &Contender, central: IpAddr) -> Result<Node> {
        let ([host_name, pod_name], number) = (setup.network_names(), setup as u8);
        let host = PodNetwork::new(host_name, 10 + number)?;
        let add_pod = |name: &str, subnet: u8| {
            let pod = host.inside(|| PodNetwork::new(name, subnet))?;
            ip(&format!("route add {} via {}", pod.addresses[0], host.addresses[0]))?;
            anyhow::Ok(pod)
        };
        let pod = add_pod(pod_name, 20 + number)?;
        if setup == Setup::OnNode {
            self.create_pods(&pod)?;
        }
        let (rig, core) = (&self.rig, self.cores.server);
        let (local, _api, backend) = if setup.has_dns_pod() {
            let dns = add_pod(&format!("dns-{number}"), 30 + number)?;
            let endpoints = [endpoint(&dns.addresses[0].to_string())];
            let name = format!("{NODE_SERVERS}-{number}");
            rig.plane.api.create(&slice(&name, "node-servers", &[], &endpoints))?;
            dns.inside(|| {
                let relay = relay_api(rig, &host)?;
                let launch = || launch(rig, program, core, &relay);
                Ok((start_dns_pod(setup, launch, central, &rig.cluster)?, relay, dns.addresses[0]))
            })?
        } else {
            host.inside(|| {
                let relay = relay_api(rig, &host)?;
                let start = || start_node_local(launch(rig, program, core, &relay)?, central);
                let server = (setup == Setup::NodeLocal).then(start).transpose()?;
                Ok((Vec::from_iter(server), relay, central))
            })?
        };
        // What kube-proxy does for the kube-dns Service.
        let proxy = format!(
            "table ip proxy {{
                chain services {{
                    type nat hook prerouting priority dstnat
                    ip daddr {} th dport 53 meta l4proto {{ tcp, udp }} dnat to {backend}
                }}
            }}",
            KUBE_DNS.ip()
        );
        host.inside(|| nft(&proxy))?;
        let who = Contender { label: setup.label().to_owned(), ..program.clone() };
        let pids = local.iter().map(|server| server.process.id()).collect();
        Ok(Node { setup, who, host, pod, local, pids, _api })
    }

    /// The pod that asks, and its neighbours.
    fn create_pods(&self, asking: &PodNetwork) -> Result<()> {
        let neighbours = (1..PODS_ON_NODE).map(|host| format!("10.244.200.{host}"));
        for (number, address) in neighbours.chain([asking.addresses[0].to_string()]).enumerate() {
            let name = format!("{}/client-{number}", self.client_namespace());
            let object = with(pod(&name, &[&address]), json!({"spec": {"nodeName": NODE_NAME}}));
            self.rig.plane.api.create_with_status(&object)?;
        }
        Ok(())
    }

    pub fn client_namespace(&self) -> String {
        self.rig.cluster.namespace(1)
    }
}

fn start_central(
    rig: &Rig,
    who: &Contender,
    network: &PodNetwork,
    core: usize,
) -> Result<(Server, Relay)> {
    let (relay, corefile) = (relay_api(rig, network)?, kubeadm(who.kind));
    let flag = (who.kind == Kind::Portolan).then(|| format!("--node-servers={NODE_SERVERS}"));
    let launch = launch(rig, who, core, &relay)?.args(flag);
    let mut server = launch.corefile(&text(&corefile)).spawn()?;
    wait_synced(&mut server, Some(corefile.ready), &rig.cluster)?;
    Ok((server, relay))
}

/// The API server's certificate is for loopback, so each network has a relay there.
fn relay_api(rig: &Rig, network: &PodNetwork) -> Result<Relay> {
    Relay::start(sandbox::address(), (network.gateways[0], rig.plane.address.port()).into())
}

fn launch(rig: &Rig, who: &Contender, core: usize, relay: &Relay) -> Result<Launch> {
    let launch = Launch::binary(&format!("{:?}", who.kind).to_lowercase(), &who.program);
    let launch = launch.args(&who.flag).at((Ipv4Addr::LOCALHOST, 53).into());
    let launch = launch.under(&["taskset", "--cpu-list", &core.to_string()]);
    Ok(launch.in_pod(&rig.plane)?.through(relay))
}
