//! One DNS server with kubeadm's Corefile and a stub domain, and upstreams that only it uses.

use std::net::{Ipv4Addr, SocketAddr};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::cluster::relay::Relay;
use testbed::process::Signal;
use testbed::sandbox;
use testbed::server::{Launch, Server};
use testbed::unbound::{TLS_NAME, Unbound};
use testbed::upstream::{Script, Upstream};

use super::names::{self, NODE_DOMAIN, PodDns, STUB_DOMAIN, USUAL_POD};
use super::setup::{Route, Setup};

/// CoreDNS keeps an answer for 5 s, however short its TTL.
const PAST_ANY_SHORT_TTL: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
pub enum Subject {
    Portolan,
    /// Portolan, on the node of this pod.
    OnNode {
        pod: PodDns,
        autopath: bool,
    },
    CoreDns,
}

pub struct Rig {
    pub server: Server,
    /// The pod that the clients stand for.
    pub pod: PodDns,
    /// Which addresses are right at present.
    pub generation: u8,
    pub public: Upstream,
    pub stub: Upstream,
    /// The second upstream of the routes that have two.
    reserve: Upstream,
    /// The way to the API server.
    pub relay: Relay,
    corefile: String,
    /// Real servers between the one under test and [`Self::public`].
    _between: (Option<Server>, Option<Unbound>),
}

impl Rig {
    pub fn start(subject: Subject, setup: &Setup, apiserver: SocketAddr) -> Result<Self> {
        let public = Upstream::start(&names::public_zone(0, setup.ttl))?;
        let stub = Upstream::start(&names::stub_zone(0, setup.ttl))?;
        // A resolver held in reserve knows none of the first one's private names.
        let spare_zone = (!setup.holds_reserve).then(|| names::public_zone(0, setup.ttl));
        let reserve = Upstream::start(&spare_zone.unwrap_or_default())?;

        let (mut coredns, mut unbound) = (None, None);
        let mut options = setup.options.to_owned();
        let upstreams = match setup.route {
            Route::Direct => public.address.to_string(),
            Route::Pair => format!("{} {}", public.address, reserve.address),
            Route::CoreDns => {
                let corefile = format!(". {{\nforward . {}\n}}", public.address);
                coredns.insert(Launch::coredns().corefile(&corefile).start()?).address.to_string()
            }
            Route::Unbound => {
                unbound.insert(Unbound::forwarding_to(public.address)?).address.to_string()
            }
            Route::UnboundOverTls => {
                let unbound = unbound.insert(Unbound::forwarding_to(public.address)?);
                let authority = unbound.authority.display();
                options += &format!("\ntls {authority}\ntls_servername {TLS_NAME}");
                format!("tls://{}", unbound.tls_address)
            }
        };

        // resolv.conf cannot name a port, so each server has port 53 of an address of its own.
        let [high, low] = sandbox::port().to_be_bytes();
        let ip = Ipv4Addr::new(127, 53, high, low);
        let forward = format!("forward . {upstreams} {{\nmax_concurrent 1000\n{options}\n}}");
        let (pod, directives) = match subject {
            Subject::OnNode { pod, autopath: true } => (pod, "autopath @kubernetes"),
            Subject::OnNode { pod, .. } => (pod, setup.directives),
            Subject::Portolan | Subject::CoreDns => (USUAL_POD, setup.directives),
        };
        let corefile = corefile(ip, &forward, directives, stub.address);
        let relay = Relay::start(sandbox::address(), apiserver)?;
        let mut launch = match subject {
            Subject::CoreDns => Launch::coredns(),
            _ if setup.keeps_snapshot => {
                Launch::portolan().arg("--state-dir").arg(sandbox::scratch("state")?)
            }
            _ => Launch::portolan(),
        };
        if let Subject::OnNode { .. } = subject {
            let mount = "mount --bind node.conf /etc/resolv.conf && exec \"$@\"";
            launch = (launch.args(["--node-name", pod.node]))
                .file("node.conf", &format!("search {NODE_DOMAIN}\n"))
                .under(&["unshare", "--mount", "sh", "-c", mount, "sh"]);
        }
        let launch = launch.corefile(&corefile).file("pod.conf", &pod.resolv_conf(ip.into()));
        let server = launch.through(&relay).at((ip, 53).into()).start()?;
        server.eventually("web.shop.svc.cluster.local A", "A 10.96.1.1")?;
        server.eventually("10-244-1-1.pods.shop.svc.cluster.local A", "A 10.244.1.1")?;
        let _between = (coredns, unbound);
        Ok(Self { server, pod, generation: 0, public, stub, reserve, relay, corefile, _between })
    }

    /// Gives the upstreams of both the root and the stub domain this behaviour.
    pub fn fault(&mut self, script: Script) -> Result<()> {
        self.public.set_script(script);
        self.stub.set_script(script);
        Ok(())
    }

    /// Gives every outside name new addresses.
    pub fn renumber(&mut self) -> Result<&mut Self> {
        self.generation += 1;
        self.public.set_zone(&names::public_zone(self.generation, 300))?;
        self.stub.set_zone(&names::stub_zone(self.generation, 300))?;
        Ok(self)
    }

    /// Lets answers with a short TTL, and cached failures, expire.
    pub fn expire(&mut self) -> &mut Self {
        thread::sleep(PAST_ANY_SHORT_TTL);
        self
    }

    /// Reloads with other upstreams, which have other addresses for every name.
    pub fn replace_upstreams(&mut self) -> Result<()> {
        for upstream in [&mut self.public, &mut self.stub] {
            let old = std::mem::replace(upstream, Upstream::start("")?).address;
            self.corefile = self.corefile.replace(&old.to_string(), &upstream.address.to_string());
        }
        self.renumber()?;
        self.server.volume.publish(&[("Corefile", &self.corefile)])?;
        self.server.process.signal(Signal::USR1)?;
        self.server.process.wait_for_log("Reloading complete").map(drop)
    }

    /// Stops the server in good order, and starts it again with no way to the API server.
    pub fn restart_without_api(&mut self) -> Result<()> {
        self.server.process.terminate()?;
        self.relay.close();
        self.server.restart()?;
        self.server.eventually("ready.example A", "NXDOMAIN").map(drop)
    }

    /// Health checks and loop probes ask for other types, and do not count.
    pub fn ensure_reserve_unused(&self) -> Result<()> {
        let mut leaked = self.reserve.asked();
        leaked.retain(|question| question.ends_with(" A") || question.ends_with(" AAAA"));
        ensure!(leaked.is_empty(), "the upstream in reserve was asked {leaked:?}");
        Ok(())
    }
}

fn corefile(ip: Ipv4Addr, forward: &str, directives: &str, stub: SocketAddr) -> String {
    format!(
        ".:53 {{
            bind {ip}
            errors
            health {ip}:8080 {{
                lameduck 5s
            }}
            ready {ip}:8181
            kubernetes cluster.local in-addr.arpa ip6.arpa {{
                pods insecure
                fallthrough in-addr.arpa ip6.arpa
                ttl 30
            }}
            prometheus {ip}:9153
            {forward}
            cache 30
            loop
            reload
            loadbalance
            {directives}
        }}
        {STUB_DOMAIN}:53 {{
            bind {ip}
            errors
            cache 30
            forward . {stub}
        }}"
    )
}
