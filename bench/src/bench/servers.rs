//! The servers under test, and how each is set up.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use portolan_load::PATIENCE;
use portolan_load::cluster::Cluster;
use portolan_load::udp::lookup;
use testbed::authority::{self, Role};
use testbed::cluster::relay::Relay;
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::Bench;
use crate::rig::dns::{Cache, Corefile, wait_synced};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Portolan,
    /// With the cluster zone in its cache, as older releases of kubeadm set it.
    CoreDns,
    CoreDnsUncached,
    Knot,
    Nsd,
    Unbound,
    Echo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Listen {
    /// On every address, as in a pod
    Wildcard,
    /// On 127.0.0.1 alone, which gives every server the very same kind of socket
    Address,
}

#[derive(Clone, Debug)]
pub struct Contender {
    pub label: String,
    pub kind: Kind,
    pub program: PathBuf,
    pub flag: Option<String>,
}

impl Contender {
    pub fn new(label: &str, kind: Kind, program: PathBuf) -> Self {
        Self { label: label.into(), kind, program, flag: None }
    }
}

pub struct Running {
    pub who: Contender,
    pub server: Server,
    pub corefile: Option<Corefile>,
}

/// A server that is yet to start.
pub struct Plan {
    who: Contender,
    launch: Launch,
    corefile: Option<Corefile>,
}

impl Plan {
    pub fn args(self, arguments: &[&str]) -> Self {
        Self { launch: self.launch.args(arguments), ..self }
    }

    pub fn through(self, relay: &Relay) -> Self {
        Self { launch: self.launch.through(relay), ..self }
    }

    pub fn spawn(self) -> Result<Running> {
        Ok(Running { who: self.who, server: self.launch.spawn()?, corefile: self.corefile })
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.server.process.id()
    }

    pub fn wait_ready(&mut self, cluster: &Cluster) -> Result<()> {
        let address = self.server.address;
        match self.who.kind {
            Kind::Echo | Kind::Unbound => self
                .server
                .process
                .wait_ready(|| Ok(lookup(address, "up.example", PATIENCE)?))
                .map(drop),
            _ => wait_synced(
                &mut self.server,
                self.corefile.as_ref().map(|file| file.ready),
                cluster,
            ),
        }
    }
}

impl Bench {
    /// Starts each chosen server of these kinds on the servers' core, one after the other.
    pub fn start_all(&self, kinds: &[Kind]) -> Result<Vec<Running>> {
        self.chosen(kinds).iter().map(|who| self.start(who)).collect()
    }

    pub fn start(&self, who: &Contender) -> Result<Running> {
        let mut running = self.plan_alone(who)?.spawn()?;
        running.wait_ready(&self.rig.cluster)?;
        Ok(running)
    }

    /// On the servers' core, with a port of its own.
    pub fn plan_alone(&self, who: &Contender) -> Result<Plan> {
        self.plan(who, sandbox::address(), &self.cores.server.to_string())
    }

    /// `cores` is a list for `taskset`.
    pub fn plan(&self, who: &Contender, address: SocketAddr, cores: &str) -> Result<Plan> {
        let launch = self.launch(who, address, cores);
        let wildcard = self.options.listen == Listen::Wildcard;
        let (host, port) = (self.host(), address.port());
        let with_corefile = |launch: Launch, cache| -> Result<_> {
            let mut corefile = Corefile::new(cache);
            if !wildcard {
                corefile.more = format!("bind {host}");
            }
            let launch = launch.corefile(&corefile.text()).arg(format!("-dns.port={port}"));
            Ok((launch.in_pod(&self.rig.plane)?, Some(corefile)))
        };
        let with_config = |launch: Launch, text: String| {
            (launch.file("server.conf", &text).args(["-c", "server.conf"]), None)
        };
        let (launch, corefile) = match who.kind {
            Kind::Portolan => with_corefile(
                launch.env("PORTOLAN_TOP", sandbox::address().to_string()),
                Cache::Kubeadm,
            )?,
            Kind::CoreDns => with_corefile(launch, Cache::Everything)?,
            Kind::CoreDnsUncached => with_corefile(launch, Cache::OutsideOnly)?,
            Kind::Knot | Kind::Nsd => {
                return self.plan_zone(
                    who,
                    address,
                    "cluster.local",
                    &self.rig.cluster.zone_file(),
                );
            }
            Kind::Unbound => {
                with_config(launch.arg("-d"), unbound(host, port, sandbox::NAMESERVER.ip()))
            }
            Kind::Echo => (launch.args(["bench", &format!("--echo={host}:{port}")]), None),
        };
        Ok(Plan { who: who.clone(), launch, corefile })
    }

    /// Serves one zone from a file and nothing else, on the servers' core.
    pub fn plan_zone(
        &self,
        who: &Contender,
        address: SocketAddr,
        origin: &str,
        text: &str,
    ) -> Result<Plan> {
        let launch = self.launch(who, address, &self.cores.server.to_string());
        let (host, port) = (self.host(), address.port());
        let path = sandbox::scratch("zone")?.join(origin);
        sandbox::write(&path, text)?;
        let zones = [authority::Zone { origin, role: Role::Alone }];
        let listen = SocketAddr::new(host.parse()?, port);
        let launch = match who.kind {
            Kind::Knot => authority::knot(launch, listen, &path.with_file_name(""), &zones),
            Kind::Nsd => authority::nsd(launch, listen, &path.with_file_name(""), &zones),
            _ => {
                let bind =
                    if self.options.listen == Listen::Address { "bind 127.0.0.1" } else { "" };
                let (path, metrics) = (path.display(), sandbox::address());
                let corefile = format!(
                    "{origin}:{port} {{\nfile {path}\nprometheus {metrics}\nerrors\n{bind}\n}}"
                );
                launch.corefile(&corefile).env("PORTOLAN_TOP", sandbox::address().to_string())
            }
        };
        Ok(Plan { who: who.clone(), launch, corefile: None })
    }

    pub fn launch(&self, who: &Contender, address: SocketAddr, cores: &str) -> Launch {
        let name = format!("{:?}", who.kind).to_lowercase();
        let launch = Launch::binary(&name, &who.program).args(&who.flag).at(address);
        launch.under(&["taskset", "--cpu-list", cores])
    }

    fn host(&self) -> &'static str {
        if self.options.listen == Listen::Wildcard { "0.0.0.0" } else { "127.0.0.1" }
    }
}

/// It forwards, and does not validate.
pub fn unbound(host: &str, port: u16, upstream: IpAddr) -> String {
    format!(
        r#"server:
           interface: {host}@{port}
           access-control: 127.0.0.0/8 allow
           num-threads: 1
           module-config: "iterator"
           do-not-query-localhost: no
           outgoing-range: 4096
           so-rcvbuf: 2m
           username: ""
           chroot: ""
           directory: ""
           pidfile: ""
           use-syslog: no
         forward-zone:
           name: "."
           forward-addr: {upstream}
        "#
    )
}
