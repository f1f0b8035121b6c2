//! A node with a pod, a central replica, and NAT rules in kube-proxy's place.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use portolan_wire::{Section, Type};
use testbed::lookups::Client;
use testbed::network::{PodNetwork, ip, nft};
use testbed::process::output;
use testbed::server::{Launch, Server};
use testbed::{tools, wait};

/// The DNS Service, in each IP family.
pub const SERVICES: [SocketAddr; 2] = [
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10)), 53),
    SocketAddr::new(IpAddr::V6(Ipv6Addr::new(0xfd00, 0x96, 0, 0, 0, 0, 0, 0xa)), 53),
];

pub const READY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8181);
pub const METRICS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9253);

/// What each server says that `who.test` is.
pub const CENTRAL: &str = "192.0.2.1";
pub const NODE: &str = "192.0.2.2";

const NODE_COREFILE: &str = "
.:53 {
    bind 10.96.0.10 fd00:96::a
    ready
    prometheus :9253
    log
    hosts {
        192.0.2.2 who.test
    }
}";

pub struct Stage {
    pub pod: PodNetwork,
    pub central: PodNetwork,
    _server: Server,
}

impl Stage {
    pub fn new() -> Result<Self> {
        let pod = PodNetwork::new("pod", 1)?;
        let central = PodNetwork::new("central", 2)?;
        let corefile =
            ".:53 {\n hosts {\n 192.0.2.1 who.test\n 192.0.2.4 central.cluster.local\n }\n}";
        let launch = Launch::portolan().corefile(corefile).at((central.addresses[0], 53).into());
        let server = central.inside(|| launch.start())?;
        for (services, via) in ["10.96.0.0/16", "fd00:96::/64"].iter().zip(central.addresses) {
            ip(&format!("route add {services} via {via}"))?;
            // A replica on another node cannot reply to a Service's address.
            central.inside(|| ip(&format!("route add unreachable {services}")))?;
        }
        let stage = Self { pod, central, _server: server };
        stage.proxy()?;
        stage.eventually(CENTRAL)?;
        Ok(stage)
    }

    /// Sends the Service's traffic to the central replica.
    pub fn proxy(&self) -> Result<()> {
        let families = ["ip", "ip6"].into_iter().zip(SERVICES).zip(self.central.addresses);
        for ((family, service), replica) in families {
            let rule = format!("{family} daddr {} dnat to {replica}", service.ip());
            nft(&format!(
                "table {family} proxy {{
                    chain pods {{ type nat hook prerouting priority -100; {rule}; }}
                    chain host {{ type nat hook output priority -100; {rule}; }}
                }}"
            ))?;
        }
        Ok(())
    }

    /// The node's cache, at the Service's addresses.
    pub fn node(&self) -> Launch {
        let addresses = SERVICES.map(|service| service.ip().to_string()).join(",");
        let flags = ["-localip", &addresses, "-basecorefile", "none"];
        Launch::portolan().corefile(NODE_COREFILE).args(flags).at(SERVICES[0])
    }

    /// Removes the link that a killed cache leaves.
    pub fn remove_link(&self) -> Result<()> {
        let is_left = self.node_state()?.contains("nodelocaldns");
        if is_left { ip("link delete nodelocaldns") } else { Ok(()) }
    }

    pub fn start_node(&self) -> Result<Server> {
        let node = self.node().spawn()?;
        node.process.wait_for_log("Answering for 10.96.0.10 and fd00:96::a on this node")?;
        Ok(node)
    }

    /// Asks once from the pod and from the host, in each family, over UDP and TCP.
    pub fn all_get(&self, expected: &str) -> Result<()> {
        self.all_get_at(&SERVICES, expected)
    }

    pub fn all_get_at(&self, servers: &[SocketAddr], expected: &str) -> Result<()> {
        let check = || {
            let got = round(servers)?;
            ensure!(got.iter().all(|one| one == expected), "{got:?} are not all {expected}");
            Ok(())
        };
        self.pod.inside(check).context("from the pod")?;
        check().context("from the host")
    }

    pub fn eventually(&self, expected: &str) -> Result<()> {
        wait::until("the other server to answer", || self.all_get(expected))
    }

    /// Runs `action` while the pod and the host ask steadily, and fails if one query is lost.
    pub fn without_loss(&self, action: impl FnOnce() -> Result<()>) -> Result<()> {
        let keep_asking = |stop: &AtomicBool| {
            while !stop.load(Relaxed) {
                self.pod.inside(|| round(&SERVICES)).context("from the pod")?;
                round(&SERVICES).context("from the host")?;
                std::thread::sleep(Duration::from_millis(5));
            }
            Ok(())
        };
        let mut asked = Ok(());
        let acted = wait::beside(|stop| asked = keep_asking(stop), action);
        asked.and(acted)
    }

    /// The node's rules, addresses and routes.
    pub fn node_state(&self) -> Result<String> {
        let ip = |words: &[&str]| output(tools::IP.command().args(words));
        Ok(nft("list tables")?
            + &ip(&["-brief", "address"])?
            + &ip(&["route", "show", "table", "all"])?)
    }
}

fn round(servers: &[SocketAddr]) -> Result<Vec<String>> {
    let mut answers = Vec::new();
    for &server in servers {
        for connect in [Client::udp, Client::tcp] {
            answers.push(who(&mut connect(server)?).with_context(|| format!("asking {server}"))?);
        }
    }
    Ok(answers)
}

pub fn who(client: &mut Client) -> Result<String> {
    let answer = client.ask("who.test", Type::A)?;
    let first = answer.section(Section::Answer).next().map(|record| record.data_text());
    first.with_context(|| format!("who.test got {}", answer.rcode))
}
