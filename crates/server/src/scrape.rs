//! What the HTTP pages show of the running server, and do to it.

use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use portolan_admin::flush::Flushed;
use portolan_admin::selection::{Clients, Names};
use portolan_admin::top;
use portolan_cluster::{Cluster, Currency};
use portolan_node_cache::SetupError;
use portolan_node_cache::lease;
use portolan_relay::{Central, Reason};
use portolan_wire::Name;

use super::{Status, lists, reload, udp_errors};
use crate::endpoints::Subject;
use crate::observe;
use crate::observe::metrics::{self, Exposition};
use crate::observe::origins;

impl Subject for ArcSwap<Status> {
    fn health(&self) -> Result<(), String> {
        self.load().health()
    }

    fn readiness(&self) -> Result<(), String> {
        self.load().readiness()?;
        match lease::is_serving() {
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
        lists::export(&mut out, &status.blocks);
        node(&mut out);
        status.role.relay().inspect(|relay| relaying(&mut out, &relay.central));
        out.to_string()
    }

    fn top(&self, clients: &Clients) -> top::TopReport {
        let status = self.load();
        let listening: Vec<_> = status.listeners().iter().map(|one| one.address()).collect();
        let mut report =
            observe::top::report(&status.blocks, &listening, &clusters(&status), clients);
        if let Some((relay, server)) = status.role.relay().zip(report.servers.first_mut()) {
            server.origins = Some(origins::recent());
            server.trouble.extend(relay_trouble(&relay.central, &status));
        }
        if let Some(server) = report.servers.first_mut() {
            server.trouble.extend(observe::top::floods(status.sockets.floods()));
            server.trouble.extend(lists::trouble(&status.blocks));
        }
        report
    }

    fn flush(&self, names: &Names) -> usize {
        let status = self.load_full();
        let caches = status.blocks.iter().filter_map(|block| block.cache.as_ref());
        caches.map(|cache| cache.flush(|name| names.includes(name))).sum()
    }

    fn preview_flush(&self, names: &Names) -> Flushed {
        const MAX_EXAMPLES: usize = 5;
        let (status, mut found) = (self.load_full(), Flushed::default());
        let is_cut_off = status.role.relay().is_some_and(|relay| !relay.central.is_up());
        for block in status.blocks.iter() {
            let Some(cache) = &block.cache else { continue };
            let is_down =
                |name: Name<'_>| block.resolver.as_ref().map_or(is_cut_off, |it| it.is_down(name));
            cache.preview_flush(
                |name| names.includes(name),
                |name, has_failed| {
                    found.entries += 1;
                    if has_failed.is_some_and(|has_failed| has_failed || is_down(name)) {
                        found.irreplaceable += 1;
                        let text = (found.examples.len() < MAX_EXAMPLES).then(|| name.to_string());
                        found.examples.extend(text.filter(|text| !found.examples.contains(text)));
                    }
                },
            );
        }
        found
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
    let metric = ("portolan_udp_flood_drops_total", "Queries that a flooding client lost.");
    // This series shows that the metric exists while nobody floods.
    out.counter(metric, &[("client", "")], 0.0);
    for (client, drops) in status.sockets.floods() {
        out.counter(metric, &[("client", &client.to_string())], drops as f64);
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
    if let Some(serving) = lease::is_serving() {
        let metric = ("portolan_node_serving", "1 while the node's queries come to this server.");
        out.gauge(metric, &[], f64::from(serving));
    }
    for (kind, total) in SetupError::totals() {
        let metric = ("coredns_nodecache_setup_errors_total", "Failures to set up the node.");
        out.counter(metric, &[("errortype", kind)], total as f64);
    }
}

fn relaying(out: &mut Exposition, central: &Central) {
    for reason in Reason::ALL {
        let metric = ("portolan_relayed_queries_total", "Queries that a central replica answered.");
        out.counter(metric, &[("reason", reason.name())], central.total(reason) as f64);
    }
    let metric = ("portolan_relay_failures_total", "Queries that reached no central replica.");
    out.counter(metric, &[], central.failures() as f64);
    let metric = ("portolan_relay_up", "0 while no central replica takes this node's queries.");
    out.gauge(metric, &[], f64::from(central.is_up()));
    let top::Origins { own_node, other_node } = origins::total();
    for (origin, total) in [("own_node", own_node), ("other_node", other_node)] {
        let metric =
            ("portolan_node_queries_total", "UDP queries, by the node that they came from.");
        out.counter(metric, &[("origin", origin)], total as f64);
    }
}

fn relay_trouble(central: &Central, status: &Status) -> Option<top::Trouble> {
    if !central.is_up() {
        let text = "No central replica takes this node's queries; the log says why";
        return Some(top::Trouble::new("relay-down", text));
    }
    let is_behind = clusters(status).iter().any(|one| one.currency() != Currency::Current);
    is_behind.then(|| match central.is_cut_off_too() {
        true => top::Trouble::new(
            "cut-off",
            "This node has lost the API server, and the replicas are cut off too",
        ),
        false => top::Trouble::new(
            "relaying",
            "This node's view of the cluster is not current, so it relays its queries",
        ),
    })
}
