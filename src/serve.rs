//! `portolan` with no subcommand: the server.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, ensure};
use clap::Args;
use portolan_admin::top;
use portolan_cluster::{Connection, Origin, Overrides};
use portolan_corefile::config::{Block, Config, Forward, Key};
use portolan_host::Endpoint;
use portolan_node_cache::{NodeCache, NodeCacheFlags};
use portolan_server::{self as server, Access, Corefile, Options, Status, output};
use portolan_tools::{ConfigFlags, Format, print};
use portolan_wire::{DNS_PORT, NameBuf};
use tracing::{error, info};

use crate::own_node::NodeFlags;
use crate::record::RecordFlags;

pub const EXAMPLES: &str = "\
Examples:
  portolan --manifests examples/cluster        Serve files on 127.0.0.1:1053
  portolan --context staging                   Serve a cluster from your kubeconfig
  portolan -conf /etc/coredns/Corefile         Take CoreDNS's place
  portolan                                     Read ./Corefile if there is one";

/// The default port without a Corefile. Unlike 53, it needs no privilege.
const LOCAL_PORT: u16 = 1053;

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    settings: ConfigFlags,

    /// Listen on IP[:PORT] or :PORT, over UDP and TCP [default: 127.0.0.1:1053]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "conf", value_parser = listen_address)]
    listen: Vec<(IpAddr, Option<u16>)>,

    /// The port where none is written [default: 53 in a Corefile, otherwise 1053]
    #[arg(long = "dns.port", short = 'p', alias = "p", value_name = "PORT")]
    port: Option<u16>,

    /// Keep a snapshot of the cluster here, to start from when the API server is away
    #[arg(long, value_name = "DIR", env = "PORTOLAN_STATE_DIR")]
    state_dir: Option<std::ffi::OsString>,

    #[command(flatten)]
    own_node: NodeFlags,

    /// Threads that answer UDP, for each IP family on each address [default: the CPUs available, up to 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,

    /// The loopback IP:PORT or :PORT where `portolan top`, `tail` and `flush` reach this server, or `off`
    #[arg(long, value_name = "ADDRESS", env = top::VARIABLE, default_value = top::DEFAULT_ADDRESS)]
    top: TopAddress,

    /// Who may use that port
    #[arg(long, value_name = "WHO", env = "PORTOLAN_TOP_ACCESS", default_value = "owner")]
    top_access: Access,

    /// How to write the server's messages
    #[arg(long, value_name = "FORMAT", env = "PORTOLAN_LOG_FORMAT", default_value = "text")]
    log_format: Format,

    /// Write the process id to this file
    #[arg(long, value_name = "FILE")]
    pidfile: Option<PathBuf>,

    /// Leave out informational messages
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    quiet: Option<bool>,

    /// List the Corefile directives that are supported
    #[arg(long)]
    plugins: bool,

    #[command(flatten)]
    node_cache: NodeCacheFlags,

    #[command(flatten)]
    record: RecordFlags,
}

fn listen_address(text: &str) -> Result<(IpAddr, Option<u16>), &'static str> {
    let endpoint = Endpoint::parse(text).ok().filter(|_| !text.is_empty());
    let address = endpoint.map(|endpoint| endpoint.or_host(Ipv4Addr::UNSPECIFIED));
    let address = address.and_then(|it| Some((it.socket_address(Some(0))?.ip(), it.port)));
    address.ok_or("write an IP address and a port, such as 127.0.0.1:1053 or [::1]:1053")
}

#[derive(Clone, Copy)]
struct TopAddress(Option<SocketAddr>);

impl FromStr for TopAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = (text != "off").then(|| top::parse_address(text)).transpose()?;
        Ok(Self(address))
    }
}

impl Serve {
    pub fn run(self) -> Result<ExitCode> {
        if self.plugins {
            let mut names = portolan_corefile::directive_names();
            print(|out| names.try_for_each(|name| writeln!(out, "{name}")))?;
            return Ok(ExitCode::SUCCESS);
        }
        let json = self.log_format == Format::Json;
        output::install(self.quiet == Some(true), json);
        info!("Portolan {}", env!("CARGO_PKG_VERSION"));
        let result = match self.serve() {
            Err(reason) if json => {
                error!("{reason:#}");
                Ok(ExitCode::FAILURE)
            }
            result => result.map(|()| ExitCode::SUCCESS),
        };
        output::flush();
        result
    }

    fn serve(self) -> Result<()> {
        let most = Forward::MAX_UPSTREAMS;
        ensure!(self.settings.upstream.len() <= most, "give --upstream at most {most} times");
        let mut origin = self.settings.origin();
        let port = self.port.unwrap_or(DNS_PORT);
        let placement = self.node_cache.placement(server::is_taken);
        let cache = self.node_cache.cache(self.settings.conf.as_deref(), port)?;
        let made = cache.as_ref().map(|cache| cache.template.corefile.clone());
        let mut node_cache = cache.map(NodeCache::set_up).transpose()?;
        let is_standby = self.own_node.is_standby();
        let (corefile, config) = match made.or_else(|| self.corefile()) {
            _ if is_standby => (None, standby(port)),
            Some(path) => {
                let (corefile, config) = Corefile::load(path, port)?;
                (Some(corefile), config)
            }
            None => {
                origin.get_or_insert(Origin::Api(Connection::Default));
                (None, self.settings.config(&self.addresses()))
            }
        };
        let zone = (corefile.is_none() && !is_standby).then(|| self.settings.zone());
        let state_dir = self.state_dir.filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let (node, has_central) = (self.own_node.node(), self.own_node.has_central());
        let role = self.own_node.role(port)?;
        let record = (!is_standby).then(|| self.record.options(state_dir.as_deref(), &role));
        let options = Options {
            config,
            corefile,
            overrides: Overrides {
                origin,
                state_dir,
                node,
                has_central,
                record: self.record.pods(),
            },
            placement,
            role,
            record: record.unwrap_or_default(),
            cluster_zone: self.record.record_zone,
            workers: self.workers.map(usize::from).or(is_standby.then_some(1)),
            pidfile: self.pidfile,
            // A standby opens no private port, since the pod's main server has it.
            top: self.top.0.filter(|_| !is_standby).map(|address| (address, self.top_access)),
        };
        server::run(options, |status| {
            node_cache.iter_mut().for_each(NodeCache::keep_up);
            zone.into_iter().for_each(|zone| suggest_query(status, &zone))
        })
    }

    /// ./Corefile counts only if no flag describes the server instead.
    fn corefile(&self) -> Option<PathBuf> {
        let ConfigFlags { conf, zone, pods, upstream, .. } = &self.settings;
        let described = self.settings.origin().is_some()
            || zone.is_some()
            || pods.is_some()
            || !upstream.is_empty()
            || !self.listen.is_empty();
        conf.clone()
            .or_else(|| Some(PathBuf::from("Corefile")).filter(|path| !described && path.exists()))
    }

    fn addresses(&self) -> Vec<SocketAddr> {
        let default = [(Ipv4Addr::LOCALHOST.into(), None)];
        let listen = if self.listen.is_empty() { &default[..] } else { &self.listen };
        let port = |written: Option<u16>| written.or(self.port).unwrap_or(LOCAL_PORT);
        listen.iter().map(|&(ip, written)| SocketAddr::new(ip, port(written))).collect()
    }
}

/// One block that has no directive, on every address.
fn standby(port: u16) -> Config {
    let keys = vec![Key { zone: NameBuf::ROOT, port, tls: false }];
    Config { blocks: vec![Block { keys, ..Block::default() }] }
}

fn suggest_query(status: &Status, zone: &NameBuf) {
    let Some(address) = status.listeners().first().map(|listener| listener.address()) else {
        return;
    };
    let ip = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    let service =
        status.clusters.first().and_then(|(_, cluster)| cluster.reader().load().example());
    let question = match service {
        Some(key) => format!("{}.{}.svc.{zone}", key.name, key.namespace),
        None => format!("-t TXT dns-version.{zone}"),
    };
    info!("Try: dig @{ip} -p {} {}", address.port(), question.trim_end_matches('.'));
}
