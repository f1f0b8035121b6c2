//! What the lists of `dns_policy` need from a server, and what it shows of them.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};
use portolan_admin::top::Trouble;
use portolan_cluster::Cluster;
use portolan_engine::{Blocks, lock};
use portolan_lists::{Followed, ListSettings, ListStatus, Lists, Resolver};
use portolan_records::Key;

use crate::observe::metrics::Exposition;

/// Resolves a list's host through the server's own blocks. The system's resolver knows no cluster
/// name and no stub domain, and may be this very server, which is not ready without the list.
#[derive(Clone, Default)]
pub struct OwnResolver(Arc<Mutex<Vec<Weak<Blocks>>>>);

impl OwnResolver {
    /// Makes the lists of a process.
    pub fn lists(&self, state_dir: Option<PathBuf>) -> Arc<Lists> {
        let this = self.clone();
        let resolver: Resolver = Arc::new(move |host| Box::pin(this.clone().resolve(host)));
        Arc::new(Lists::new(ListSettings { state_dir, resolver: Some(resolver), tls: None }))
    }

    /// The newest blocks are asked, even before they serve, since one edit may add both a list and
    /// the way to its host.
    pub fn follow(&self, blocks: &Arc<Blocks>) {
        let mut known = lock(&self.0);
        known.retain(|blocks| blocks.strong_count() > 0);
        known.push(Arc::downgrade(blocks));
    }

    async fn resolve(self, host: String) -> io::Result<Vec<IpAddr>> {
        let newest = lock(&self.0).iter().rev().find_map(Weak::upgrade);
        if let Some((blocks, name)) = newest.zip(host.parse().ok()) {
            let found = portolan_engine::own_addresses(&blocks, &name).await;
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect())
    }
}

/// Whether a new server should stay unready because a list has never loaded.
///
/// It does so for as long as other servers answer the cluster, so that a rollout cannot replace
/// them with one that lacks a list. If there are none, it waits only a minute.
pub fn hold_readiness<'a>(
    blocks: &Blocks,
    mut clusters: impl Iterator<Item = &'a Cluster>,
) -> bool {
    // The wait never resumes, since a server that has been ready would count itself among the other
    // servers.
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    if IS_OVER.load(Relaxed) {
        return false;
    }
    let service = Key { namespace: "kube-system".into(), name: "kube-dns".into() };
    let others_serve = clusters.any(|cluster| {
        cluster.reader().pin().endpoints_of(&service).is_some_and(|ready| !ready.is_empty())
    });
    let holds = blocks.lists().any(|list| list.is_awaited() || others_serve && !list.is_loaded());
    IS_OVER.store(!holds, Relaxed);
    holds
}

/// Waits for the lists that a reload adds. Without one, the pods under its rules would get SERVFAIL.
pub async fn loaded(lists: &[Arc<Followed>]) -> Result<()> {
    while lists.iter().any(|list| list.is_awaited()) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    match lists.iter().find(|list| !list.is_loaded()) {
        Some(list) => bail!("the list {} did not load; see the warnings above", list.spec.name),
        None => Ok(()),
    }
}

pub fn trouble(blocks: &Blocks) -> impl Iterator<Item = Trouble> {
    blocks.lists().filter_map(|list| {
        let (name, ListStatus { names, failure, .. }) = (&list.spec.name, list.list.status());
        Some(match (names, failure) {
            (Some(_), None) => return None,
            (Some(_), Some(why)) => {
                Trouble::new("list-stale", format!("The list {name} serves an old copy: {why}"))
            }
            (None, why) => {
                let why = why.as_deref().unwrap_or("it is on its way");
                Trouble::new("list-missing", format!("The list {name} has never loaded: {why}"))
            }
        })
    })
}

pub fn export(out: &mut Exposition, blocks: &Blocks) {
    for list in blocks.lists() {
        let ListStatus { names, skipped, current_at, failure } = list.list.status();
        let current_at = current_at.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let mut gauge =
            |name, help, value| out.gauge((name, help), &[("list", &list.spec.name)], value);
        gauge("portolan_list_names", "Names in the list.", names.unwrap_or(0) as f64);
        gauge("portolan_list_skipped_lines", "Its lines that were not understood.", skipped as f64);
        let help = "1 if the last attempt to load the list failed.";
        gauge("portolan_list_failing", help, f64::from(failure.is_some()));
        let help = "When the list was last known to be current, or 0 if it has never loaded.";
        gauge(
            "portolan_list_current_timestamp_seconds",
            help,
            current_at.map_or(0, |at| at.as_secs()) as f64,
        );
    }
}
