//! What the HTTP pages show of the running server, and do to it.

use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use portolan_cluster::Cluster;

use super::{Status, reload, takeover, udp_errors};
use crate::admin::Subject;
use crate::node_cache::SetupError;
use crate::observe::metrics::{self, Exposition};
use crate::observe::selection::{Clients, Names};
use crate::observe::top;

impl Subject for ArcSwap<Status> {
    fn health(&self) -> Result<(), String> {
        self.load().health()
    }

    fn readiness(&self) -> Result<(), String> {
        self.load().readiness()?;
        match takeover::is_serving() {
            Some(false) => Err("the node's queries do not come here; the log says why".into()),
            _ => Ok(()),
        }
    }

    fn metrics(&self) -> String {
        let status = self.load();
        let pipelines: Vec<_> = status.listeners().iter().map(|one| one.pipeline()).collect();
        let mut out = metrics::export(&status.blocks, &pipelines, &clusters(&status));
        listeners(&mut out, &status);
        reloads(&mut out, &status);
        node(&mut out);
        out.to_string()
    }

    fn top(&self, clients: &Clients) -> top::Report {
        let status = self.load();
        let listening: Vec<_> = status.listeners().iter().map(|one| one.address()).collect();
        top::report(&status.blocks, &listening, &clusters(&status), clients)
    }

    fn flush(&self, names: &Names) -> usize {
        let status = self.load_full();
        let caches = status.blocks.iter().filter_map(|block| block.cache.as_ref());
        caches.map(|cache| cache.flush(|name| names.includes(name))).sum()
    }
}

fn clusters(status: &Status) -> Vec<&Cluster> {
    status.clusters.iter().map(|(_, cluster)| &**cluster).collect()
}

fn listeners(out: &mut Exposition, status: &Status) {
    for listener in status.listeners() {
        let metric = ("portolan_udp_receive_drops_total", "Queries that the kernel dropped.");
        out.counter(metric, &[], listener.receive_drops() as f64);
    }
    for errors in [&udp_errors::RECEIVE, &udp_errors::SEND] {
        let metric = ("portolan_udp_errors_total", "Failed receives and sends on DNS listeners.");
        out.counter(metric, &[("operation", errors.operation)], errors.total() as f64);
    }
}

fn reloads(out: &mut Exposition, status: &Status) {
    let failed = reload::FAILURES.load(Relaxed);
    out.counter(("coredns_reload_failed_total", "Failed reloads."), &[], failed as f64);
    if let Some(digest) = &status.digest {
        let metric =
            ("coredns_reload_version_info", "Always 1, with the Corefile's hash as a label.");
        out.gauge(metric, &[("hash", "sha512"), ("value", digest)], 1.0);
    }
}

fn node(out: &mut Exposition) {
    if let Some(serving) = takeover::is_serving() {
        let metric = ("portolan_node_serving", "1 while the node's queries come to this server.");
        out.gauge(metric, &[], f64::from(serving));
    }
    for (kind, total) in SetupError::totals() {
        let metric = ("coredns_nodecache_setup_errors_total", "Failures to set up the node.");
        out.counter(metric, &[("errortype", kind)], total as f64);
    }
}
