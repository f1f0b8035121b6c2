//! The server's flags in NodeLocal DNSCache's place.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};
use portolan_host::Endpoint;
use portolan_host::interfaces::with_port;
use tracing::warn;

use crate::placement::Placement;
use crate::template::Template;
use crate::upkeep::NodeSetup;

/// These take one dash as well as two.
pub const GO_FLAGS: [&str; 15] = [
    "localip",
    "setupinterface",
    "setupiptables",
    "setupebtables",
    "interfacename",
    "syncinterval",
    "metrics-listen-address",
    "prometheus-listen-address",
    "basecorefile",
    "corefile",
    "kubednscm",
    "upstreamsvc",
    "health-port",
    "skipteardown",
    "reloadwithsignal",
];

#[derive(Args)]
#[command(next_help_heading = "In NodeLocal DNSCache's place")]
pub struct NodeCacheFlags {
    /// The addresses to answer at on this node
    #[arg(long, value_name = "IP", value_delimiter = ',', conflicts_with_all = ["listen", "zone", "pods", "upstream"])]
    localip: Vec<Optional>,

    /// Keep those addresses on a link
    #[arg(long, value_name = "BOOL", default_value = "true")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    setupinterface: bool,

    /// That link's name
    #[arg(long, value_name = "NAME", default_value = "nodelocaldns")]
    interfacename: String,

    /// Keep their queries from kube-proxy and conntrack, and let them through iptables
    #[arg(long, value_name = "BOOL", default_value = "true")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    setupiptables: bool,

    /// Seconds between checks of the link and the iptables rules; `60ns` means 60 too
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = sync_interval)]
    syncinterval: Duration,

    /// Leave the link and the iptables rules at exit
    #[arg(long, value_name = "BOOL", default_value = "false")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    skipteardown: bool,

    /// The Corefile's template. If there is no such file, the Corefile is served as it is
    #[arg(long, value_name = "FILE", default_value = "/etc/coredns/Corefile.base")]
    basecorefile: PathBuf,

    /// Where the Corefile is written, unless -conf says
    #[arg(long, value_name = "FILE", default_value = "/etc/Corefile")]
    corefile: PathBuf,

    /// Where the kube-dns ConfigMap is mounted
    #[arg(long, value_name = "DIR", default_value = "/etc/kube-dns")]
    kubednscm: PathBuf,

    /// The Service of the central replicas
    #[arg(long, value_name = "NAME", default_value = "kube-dns")]
    upstreamsvc: String,

    /// Serve the metrics here too
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:9353", value_parser = http_address)]
    metrics_listen_address: SocketAddr,

    /// What replaces __PROMETHEUS__ENDPOINT__ in the template
    #[arg(long, value_name = "ADDRESS", default_value = ":9253")]
    prometheus_listen_address: String,

    // Accepted for the manifests that pass them. The probe needs no rule of its own, a new
    // Corefile is always loaded at once, and a bridge needs no help.
    #[arg(long, hide = true)]
    health_port: Option<u16>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    reloadwithsignal: Option<Option<String>>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    setupebtables: Option<Option<String>>,
}

/// An address, or nothing where an installer has filled a placeholder with that.
#[derive(Clone)]
struct Optional(Option<IpAddr>);

impl std::str::FromStr for Optional {
    type Err = std::net::AddrParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (!text.is_empty()).then(|| text.parse()).transpose().map(Self)
    }
}

fn http_address(text: &str) -> Result<SocketAddr, &'static str> {
    let endpoint =
        Endpoint::parse(text).map(|it| it.or_host(Ipv4Addr::UNSPECIFIED).resolve_localhost());
    let address = endpoint.ok().and_then(|endpoint| endpoint.socket_address(None));
    let address =
        address.ok_or("write an IP address and a port, such as 192.0.2.1:9353 or :9353")?;
    Ok(with_port(address.ip(), address.port()))
}

/// NodeLocal DNSCache reads a duration, and takes its nanoseconds as seconds.
fn sync_interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim_end_matches("ns").trim_end_matches('s').parse().ok();
    let seconds = seconds.filter(|seconds| *seconds > 0).ok_or("write a number of seconds")?;
    Ok(Duration::from_secs(seconds))
}

impl NodeCacheFlags {
    pub fn placement(&self, is_taken: fn(SocketAddr) -> bool) -> Placement {
        let local = self.addresses();
        let more_metrics = (!local.is_empty()).then_some(self.metrics_listen_address);
        let more_metrics = more_metrics.filter(|&address| {
            let is_taken = is_taken(address);
            if is_taken {
                warn!("Another program has {address}. Give -metrics-listen-address a free port");
            }
            !is_taken
        });
        Placement { taken: if self.setupiptables { local } else { Vec::new() }, more_metrics }
    }

    /// What `-localip` and its companions ask for, if it is given.
    pub fn cache(&self, conf: Option<&Path>, port: u16) -> Result<Option<NodeSetup>> {
        if self.localip.is_empty() {
            return Ok(None);
        }
        let addresses = self.addresses();
        addresses.first().context("give -localip an address")?;
        Ok(Some(NodeSetup {
            addresses: addresses.clone(),
            link: self.setupinterface.then(|| self.interfacename.clone()),
            sets_rules: self.setupiptables,
            sync_interval: self.syncinterval,
            tears_down: !self.skipteardown,
            template: Template {
                base: self.basecorefile.clone(),
                corefile: conf.unwrap_or(&self.corefile).into(),
                kube_dns: self.kubednscm.clone(),
                upstream_service: self.upstreamsvc.clone(),
                prometheus: self.prometheus_listen_address.clone(),
                addresses,
                port,
            },
        }))
    }

    fn addresses(&self) -> Vec<IpAddr> {
        self.localip.iter().filter_map(|address| address.0).collect()
    }
}
