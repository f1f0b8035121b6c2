//! The flags that say which cluster to read and how to answer for it.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use portolan_cluster::{Connection, Origin};
use portolan_corefile::config::{
    Bind, BindTarget, Block, Cache, Config, Errors, Forward, Key, Kubernetes, Loadbalance, PodMode,
    Prefetch, Upstream, Zones,
};
use portolan_wire::{Name, NameBuf};

const DEFAULT_ZONE: &str = "cluster.local";

/// With `--upstream`, a name that is asked for this often is refreshed before it expires.
const PREFETCH_AFTER: u32 = 10;

#[derive(Args, Clone, Default)]
pub struct ConfigFlags {
    /// Take the settings from a Corefile (also written -conf)
    #[arg(long, value_name = "FILE", conflicts_with_all = ["zone", "pods", "upstream"])]
    pub conf: Option<PathBuf>,

    /// Read the cluster from YAML or JSON files, folders of them or - for standard input, not from an API server
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    pub manifests: Vec<PathBuf>,

    /// The kubeconfig to use [default: the usual one, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,

    /// The cluster's domain [default: cluster.local]
    #[arg(long, value_name = "DOMAIN", value_parser = cluster_zone)]
    pub zone: Option<NameBuf>,

    /// Which names like 10-244-1-7.NAMESPACE.pod.cluster.local resolve [default: disabled]
    #[arg(long, value_name = "MODE", value_parser = pod_mode())]
    pub pods: Option<PodMode>,

    /// Forward other names here, and cache them: IP[:PORT], tls://IP[:PORT] or a resolv.conf file
    #[arg(long, value_name = "ADDRESS")]
    pub upstream: Vec<Upstream>,
}

fn pod_mode() -> impl TypedValueParser<Value = PodMode> {
    let values = PodMode::NAMES.map(|(name, mode)| {
        PossibleValue::new(name).help(match mode {
            PodMode::Disabled => "None",
            PodMode::Insecure => "Any address, in any namespace that exists",
            PodMode::Verified => "The addresses of that namespace's pods",
        })
    });
    PossibleValuesParser::new(values).try_map(|chosen| {
        let named = PodMode::NAMES.into_iter().find(|(name, _)| *name == chosen);
        named.map(|(_, mode)| mode).ok_or("it is not a pod mode")
    })
}

fn cluster_zone(text: &str) -> Result<NameBuf, String> {
    let zone = text.parse::<NameBuf>().map_err(|error| error.to_string())?;
    let name = zone.as_name();
    if name.is_root() || name.is_reverse() {
        return Err(format!("give the cluster's own domain, such as {DEFAULT_ZONE}"));
    }
    Ok(name.to_lowercase())
}

pub fn bound_to(address: IpAddr) -> Vec<Bind> {
    vec![Bind { targets: vec![BindTarget::Address(address)], except: Vec::new() }]
}

impl ConfigFlags {
    /// The cluster that the flags name, if they name one.
    pub fn origin(&self) -> Option<Origin> {
        if !self.manifests.is_empty() {
            return Some(Origin::Manifests(self.manifests.clone()));
        }
        let (path, context) = (self.kubeconfig.clone(), self.context.clone());
        let named = path.is_some() || context.is_some();
        named.then_some(Origin::Api(Connection::Kubeconfig { path, context }))
    }

    /// How to reach the cluster, if no flag says anything of the server's settings.
    pub fn only_connection(&self) -> Option<Connection> {
        let Self { conf, zone, pods, upstream, .. } = self;
        let is_described =
            conf.is_some() || zone.is_some() || pods.is_some() || !upstream.is_empty();
        match self.origin().unwrap_or(Origin::Api(Connection::Default)) {
            Origin::Api(connection) if !is_described => Some(connection),
            _ => None,
        }
    }

    pub fn zone(&self) -> NameBuf {
        self.zone.clone().unwrap_or_else(|| DEFAULT_ZONE.parse().expect("it is a valid name"))
    }

    /// The configuration that the flags stand for when there is no Corefile.
    pub fn config(&self, listen: &[SocketAddr]) -> Config {
        Config { blocks: listen.iter().flat_map(|&address| self.blocks(address)).collect() }
    }

    /// The cluster's zone has a block to itself, so that the cache does not cap its TTLs.
    fn blocks(&self, address: SocketAddr) -> [Block; 2] {
        let reverse = vec![Name::IN_ADDR_ARPA.to_buf(), Name::IP6_ARPA.to_buf()];
        let mut kubernetes =
            Kubernetes::new([self.zone()].into_iter().chain(reverse.clone()).collect());
        kubernetes.pods = self.pods.unwrap_or_default();
        let block = |zones: Vec<NameBuf>, kubernetes| Block {
            keys: zones
                .into_iter()
                .map(|zone| Key { zone, port: address.port(), tls: false })
                .collect(),
            binds: bound_to(address.ip()),
            errors: Some(Errors::default()),
            loadbalance: Some(Loadbalance::default()),
            kubernetes: Some(kubernetes),
            ..Block::default()
        };
        let cluster = block(vec![self.zone()], kubernetes.clone());
        if self.upstream.is_empty() {
            return [cluster, block(reverse, kubernetes)];
        }
        kubernetes.fallthrough = Zones(reverse);
        let others = Block {
            cache: Some(Cache {
                prefetch: Some(Prefetch::new(PREFETCH_AFTER)),
                ..Cache::default()
            }),
            detect_loops: true,
            forward: vec![Forward {
                prefer_udp: true,
                ..Forward::new(NameBuf::ROOT, self.upstream.clone())
            }],
            ..block(vec![NameBuf::ROOT], kubernetes)
        };
        [cluster, others]
    }
}
