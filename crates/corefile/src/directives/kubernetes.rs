//! `kubernetes` answers from the cluster's Services, endpoints and pods.

mod connection;
mod isolate;

use std::num::NonZeroU32;
use std::time::Duration;

pub use portolan_records::PodMode;
use portolan_wire::Name;

pub use self::connection::{Connection, EndpointTls};
pub use self::isolate::Isolate;
use super::Block;
use crate::line::{Line, Options};
use crate::values::{Zones, parse_label, parse_selector};

/// CoreDNS's own limit.
pub(super) const MAX_CLUSTER_TTL: u32 = 3600;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kubernetes {
    /// It answers for these zones. PTR records point into the first that is not a reverse zone, and
    /// there always is one.
    pub zones: Zones,
    /// The zones in which it answers from ServiceImports. Each is one of `zones`.
    pub multicluster: Zones,
    /// How to reach the API server.
    pub connection: Connection,
    /// Only these namespaces are exposed. With none, all are.
    pub namespaces: Vec<String>,
    /// Only the namespaces that match this label selector are exposed.
    pub namespace_labels: Option<String>,
    /// Only the objects that match this label selector are exposed.
    pub labels: Option<String>,
    /// Which names under `pod` exist.
    pub pods: PodMode,
    /// If set, a client sees only some of the namespaces.
    pub isolate: Option<Isolate>,
    /// An endpoint with no hostname takes its pod's name.
    pub endpoint_pod_names: bool,
    /// Its records have this TTL, in seconds.
    pub ttl: u32,
    /// EndpointSlices are not watched.
    pub noendpoints: bool,
    /// A headless Service has names for the endpoints of each topology zone.
    pub zonal: bool,
    /// An unknown name in these zones goes on to the next directive.
    pub fallthrough: Zones,
    /// A Service with no ready endpoint does not exist.
    pub ignore_empty_service: bool,
    /// The server waits this long for the first sync before it starts to answer.
    pub startup_timeout: Duration,
    /// The mean time between requests that `apiserver_qps` allows.
    pub apiserver_interval: Option<Duration>,
    /// This many requests may start at once after a lull.
    pub apiserver_burst: Option<NonZeroU32>,
    /// This many requests may be under way together.
    pub apiserver_max_inflight: Option<NonZeroU32>,
}

impl Kubernetes {
    pub(crate) const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);

    /// Returns what `kubernetes ZONES...` means with no options.
    pub fn new(zones: Zones) -> Self {
        Self {
            zones,
            multicluster: Zones::default(),
            connection: Connection::InCluster,
            namespaces: Vec::new(),
            namespace_labels: None,
            labels: None,
            pods: PodMode::Disabled,
            isolate: None,
            endpoint_pod_names: false,
            ttl: 5,
            noendpoints: false,
            zonal: false,
            fallthrough: Zones::default(),
            ignore_empty_service: false,
            startup_timeout: Self::STARTUP_TIMEOUT,
            apiserver_interval: None,
            apiserver_burst: None,
            apiserver_max_inflight: None,
        }
    }
}

struct Draft {
    cluster: Kubernetes,
    endpoint: Option<String>,
    tls: Option<EndpointTls>,
}

const OPTIONS: &Options<Draft> = &[
    ("endpoint", |d, line| {
        if line.rest.len() > 1 {
            line.notice("only the first `endpoint` is used");
        }
        d.endpoint = line.each(|line| line.value("a URL", endpoint)).into_iter().next();
    }),
    ("tls", |d, line| {
        d.tls = Some(EndpointTls {
            cert: line.path_as_written(),
            key: line.path_as_written(),
            ca: line.path_as_written(),
        });
    }),
    ("kubeconfig", |d, line| d.cluster.connection = kubeconfig(line)),
    ("multicluster", |d, line| {
        if !line.has_more() {
            return line.notice(
                "`multicluster` does nothing unless it names a zone, such as clusterset.local",
            );
        }
        d.cluster.multicluster = line.zones();
        if let Some(zone) =
            d.cluster.multicluster.0.iter().find(|zone| !d.cluster.zones.0.contains(zone))
        {
            line.conflict(format!(
                "{zone} is not one of the directive's zones; add it after `kubernetes`"
            ));
        }
    }),
    ("namespaces", |d, line| {
        d.cluster.namespaces.extend(line.each(|line| line.value("a namespace", parse_label)));
    }),
    ("namespace_labels", |d, line| d.cluster.namespace_labels = selector(line)),
    ("labels", |d, line| d.cluster.labels = selector(line)),
    ("pods", |d, line| {
        d.cluster.pods = line.choice(&PodMode::NAMES).unwrap_or_default();
    }),
    ("isolate", |d, line| {
        if d.cluster.isolate.is_some() {
            line.conflict("`isolate` is already in this directive; merge the two");
        }
        d.cluster.isolate = Some(isolate::read(line));
    }),
    ("endpoint_pod_names", |d, _| d.cluster.endpoint_pod_names = true),
    ("ttl", |d, line| d.cluster.ttl = line.number(0..=MAX_CLUSTER_TTL)),
    ("noendpoints", |d, _| d.cluster.noendpoints = true),
    ("zonal", |d, _| d.cluster.zonal = true),
    ("fallthrough", |d, line| d.cluster.fallthrough = line.zones_or_root()),
    ("ignore", |d, line| {
        d.cluster.ignore_empty_service = line.choice(&[("empty_service", ())]).is_some();
    }),
    ("startup_timeout", |d, line| d.cluster.startup_timeout = line.duration(..)),
    ("apiserver_qps", |d, line| {
        d.cluster.apiserver_interval =
            line.value("a number of requests a second", interval).flatten();
    }),
    ("apiserver_burst", |d, line| d.cluster.apiserver_burst = limit(line)),
    ("apiserver_max_inflight", |d, line| d.cluster.apiserver_max_inflight = limit(line)),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let zones = line.zones_or_block();
    if !zones.0.is_empty() && zones.iter().all(Name::is_reverse) {
        line.conflict("`kubernetes` needs a zone that is not a reverse one, such as cluster.local");
    }
    let mut draft = Draft { cluster: Kubernetes::new(zones), endpoint: None, tls: None };
    line.options(&mut draft, OPTIONS);

    let Draft { mut cluster, endpoint, tls } = draft;
    if !cluster.namespaces.is_empty() && cluster.namespace_labels.is_some() {
        line.conflict("write `namespaces` or `namespace_labels`, not both");
    }
    if cluster.zonal && cluster.noendpoints {
        line.conflict("`zonal` answers from endpoints; delete it or `noendpoints`");
    }
    if cluster.isolate.is_some() && cluster.labels.is_some() {
        line.notice(
            "`labels` selects pods too, so `isolate` takes any other pod for an unknown client",
        );
    }
    match (&cluster.connection, endpoint) {
        (Connection::Kubeconfig { .. }, Some(_)) => {
            line.notice("`endpoint` is not used, since there is a `kubeconfig`");
        }
        (_, Some(mut url)) => {
            if !url.contains("://") {
                url.insert_str(0, if tls.is_some() { "https://" } else { "http://" });
            }
            cluster.connection = Connection::Endpoint { url, tls };
        }
        (_, None) if tls.is_some() => {
            line.notice("`tls` is not used, since there is no `endpoint`")
        }
        (_, None) => {}
    }
    block.kubernetes = Some(cluster);
}

pub(super) fn kubeconfig(line: &mut Line<'_, '_>) -> Connection {
    let path = Some(line.path_as_written());
    let context = if line.has_more() { line.text("a context") } else { None };
    Connection::Kubeconfig { path, context }
}

fn endpoint(text: &str) -> Result<String, String> {
    match text.split_once("://").unwrap_or(("http", text)) {
        ("http" | "https", rest) if !rest.is_empty() && !rest.starts_with('/') => Ok(text.into()),
        _ => Err("write `https://HOST:PORT`".into()),
    }
}

/// The time between requests at a rate. As in CoreDNS, 0 leaves the rate unset.
fn interval(rate: &str) -> Result<Option<Duration>, String> {
    match rate.parse::<f64>() {
        Ok(0.0) => Ok(None),
        Ok(rate @ 0.001..=f64::MAX) => Ok(Some(Duration::from_secs_f64(rate.recip()))),
        _ => Err("write 0.001 or more, or 0 for no limit".into()),
    }
}

fn limit(line: &mut Line<'_, '_>) -> Option<NonZeroU32> {
    NonZeroU32::new(line.number(0..=u32::MAX))
}

pub(super) fn selector(line: &mut Line<'_, '_>) -> Option<String> {
    let selector = line.each(|line| line.text("a label selector")).join(" ");
    if let Err(reason) = parse_selector(&selector) {
        line.conflict(format!("the label selector is not valid: {reason}"));
    }
    Some(selector)
}
