//! Pods that look names up at a steady rate with no retry, so that each lost query shows, and when.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::wait;

use super::Cluster;
use super::cluster::TIMEOUT;
use super::nodes::{FIRST, Node, SECOND};

pub struct Steady<'a> {
    cluster: &'a Cluster,
    pod: String,
    /// Each name, with its right address.
    names: BTreeMap<String, String>,
    checked: Cell<usize>,
}

/// One line of `steady.c`.
struct Lookup {
    start: SystemTime,
    /// The line, unless it has the right address.
    failure: Option<String>,
}

impl<'a> Steady<'a> {
    /// One on each node. They ask the DNS Service for a Service, an outside name, and a pod of the
    /// first node, which the second node's server must relay.
    pub fn on_both_nodes(cluster: &'a Cluster) -> Result<[Self; 2]> {
        let names = [
            (
                "kubernetes.default.svc.cluster.local",
                &*cluster.cluster_ip("default", "kubernetes")?,
            ),
            ("www.outside.example", "192.0.2.80"),
            (&cluster.upstream_pod_name(), &cluster.upstream),
        ];
        let start = |node| Self::asking(cluster, node, &cluster.dns_address, &names);
        Ok([start(FIRST)?, start(SECOND)?])
    }

    pub fn asking(
        cluster: &'a Cluster,
        node: Node,
        server: &str,
        names: &[(&str, &str)],
    ) -> Result<Self> {
        let names: BTreeMap<_, _> = names
            .iter()
            .map(|(name, address)| (format!("{name}."), (*address).to_owned()))
            .collect();
        let pod = format!("steady-{}", testbed::sandbox::unique(node.name));
        // With so few ports, some queries meet an earlier one's conntrack entry, as a busy client's do.
        let ports = json!({"name": "net.ipv4.ip_local_port_range", "value": "10000 11999"});
        let mut command = vec!["steady"];
        command.extend(names.keys().map(String::as_str));
        let spec = json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": [server]},
            "securityContext": {"sysctls": [ports]}, "restartPolicy": "Never"});
        cluster.start_pod(&format!("e2e/{pod}"), node, &command, spec)?;
        let steady = Self { cluster, pod, names, checked: Cell::new(0) };
        steady.ensure_none_lost()?;
        Ok(steady)
    }

    /// Checks every lookup since the last check, and those of the next second.
    pub fn ensure_none_lost(&self) -> Result<()> {
        self.ensure_lost_only(UNIX_EPOCH, UNIX_EPOCH)
    }

    /// The same, but lookups that began between these times may have failed.
    pub fn ensure_lost_only(&self, from: SystemTime, until: SystemTime) -> Result<()> {
        let horizon = SystemTime::now().max(until) + Duration::from_secs(1);
        let lookups = wait::within(TIMEOUT, "the lookups to end", || {
            let lookups = self.ended()?;
            ensure!(lookups.last().is_some_and(|last| last.start > horizon), "they have stopped");
            Ok(lookups)
        })?;
        let lookups = &lookups[self.checked.replace(lookups.len())..];
        let failed = || lookups.iter().filter(|lookup| lookup.failure.is_some());
        if let (Some(last), true) = (failed().next_back(), from != UNIX_EPOCH) {
            let span = last.start.duration_since(from).unwrap_or_default();
            println!(
                "    {} lost {}, the last {span:.2?} into the window",
                self.pod,
                failed().count()
            );
        }
        let unexcused = failed().filter(|lookup| !(from..=until).contains(&lookup.start));
        let lines: Vec<_> = unexcused.filter_map(|lookup| lookup.failure.as_deref()).collect();
        ensure!(
            lines.is_empty(),
            "{} lost {} of {} lookups that it must not:\n{}\n...\n{}",
            self.pod,
            lines.len(),
            lookups.len(),
            lines[..lines.len().min(8)].join("\n"),
            lines[lines.len() - 1]
        );
        Ok(())
    }

    /// The lookups in order, up to the first that is still under way.
    fn ended(&self) -> Result<Vec<Lookup>> {
        let mut by_number = BTreeMap::new();
        for line in self.cluster.kubectl(&format!("-n e2e logs {}", self.pod))?.lines() {
            let words: Vec<_> = line.splitn(6, ' ').collect();
            let [number, start, _, _, name, outcome] =
                words.try_into().ok().with_context(|| format!("an odd line: {line}"))?;
            let start = UNIX_EPOCH + Duration::from_millis(start.parse()?);
            let is_right = self.names.get(name).is_some_and(|address| address == outcome);
            let failure = (!is_right).then(|| line.to_owned());
            by_number.insert(number.parse::<usize>()?, Lookup { start, failure });
        }
        let in_order = by_number.into_iter().enumerate();
        Ok(in_order
            .map_while(|(place, (number, lookup))| (place == number).then_some(lookup))
            .collect())
    }
}

impl Drop for Steady<'_> {
    fn drop(&mut self) {
        _ = self.cluster.kubectl(&format!("-n e2e delete pod {} --wait=false", self.pod));
    }
}

/// Checks them all, so that no later test is blamed for these lookups.
pub fn ensure_none_lost(clients: &[Steady<'_>]) -> Result<()> {
    ensure_lost_only(clients, UNIX_EPOCH, UNIX_EPOCH)
}

pub fn ensure_lost_only(clients: &[Steady<'_>], from: SystemTime, until: SystemTime) -> Result<()> {
    let outcomes = clients.iter().map(|client| client.ensure_lost_only(from, until));
    let errors: Vec<_> =
        outcomes.filter_map(|outcome| Some(format!("{:#}", outcome.err()?))).collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}
