//! When a snapshot is served, and when one is written.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use portolan_records::{GatewayRules, Kind};
use tokio::time::{sleep, timeout_at};
use tracing::{info, warn};

use super::{Directory, Header};
use crate::publisher::Publisher;
use crate::resource::Resource;
use crate::timing::Timing;
use crate::{ClusterSettings, Progress};

/// However slow the disk, a change is written this soon after the last snapshot.
const LONGEST_REST: Duration = Duration::from_secs(30);

pub(crate) struct SnapshotWriter<'a> {
    directory: Directory,
    timing: &'a Timing,
    publisher: &'a Publisher,
}

impl<'a> SnapshotWriter<'a> {
    pub fn new(
        path: &Path,
        settings: &ClusterSettings,
        resources: &[Resource],
        timing: &'a Timing,
        publisher: &'a Publisher,
    ) -> Self {
        let ClusterSettings {
            labels,
            namespace_labels,
            slices,
            pods,
            node,
            pod_names,
            zones,
            gateways,
            // These settings are reflected in the list of resources.
            gateways_only: _,
            multicluster: _,
            policies: _,
            // Only policies trust a snapshot's pods, and with policies these settings are always true.
            clients: _,
            pod_labels: _,
            origin: _,
            limits: _,
            state_dir: _,
        } = settings;
        let scope = format!(
            "slices={slices};pods={pods};pod_names={pod_names};labels={};namespace_labels={}",
            labels.as_deref().unwrap_or_default(),
            namespace_labels.as_deref().unwrap_or_default()
        );
        // Without `zonal`, the scope is that of snapshots from before the option.
        let mut scope = if *zones { scope + ";zones=true" } else { scope };
        if let Some(node) = node {
            scope += &format!(";node={node}");
        }
        if !gateways.is_empty() || resources.iter().any(|resource| resource.is_optional) {
            let has_labels = gateways.iter().any(GatewayRules::has_labelled_owners);
            // What comes with `gateways` is not named, so snapshots of version 2 have the same scope.
            let optional = resources.iter().filter(|resource| match resource.kind {
                Kind::ListenerSet => false,
                Kind::Namespace => resource.is_optional && has_labels,
                _ => resource.is_optional,
            });
            let mut names = Vec::from_iter(optional.map(Resource::name));
            // These decide whether Services and Namespaces keep what `k8s_gateway` needs of them.
            names.extend((!gateways.is_empty()).then_some("claims"));
            names.extend(has_labels.then_some("owners"));
            scope = format!("{scope};optional={}", names.join(","));
        }
        Self { directory: Directory::new(path, scope), timing, publisher }
    }

    /// Never returns.
    pub async fn run(self) {
        self.directory.hold(&self.publisher.identity.borrow());
        if let Some(silence) = self.timing.restore_after
            && !self.api_server_delivers(silence).await
        {
            self.restore();
        }
        self.publisher.shared.reached(Progress::Synced).await;
        self.publisher.shared.settled().await;
        self.keep_saving().await;
    }

    /// Waits for the first sync for as long as its lists keep arriving.
    async fn api_server_delivers(&self, longest_silence: Duration) -> bool {
        loop {
            let heard = self.publisher.heard.get();
            let deadline = (heard + longest_silence).into();
            if timeout_at(deadline, self.publisher.shared.reached(Progress::Synced)).await.is_ok() {
                return true;
            } else if self.publisher.heard.get() == heard {
                return false;
            }
        }
    }

    fn restore(&self) {
        let identity = self.publisher.identity.borrow().clone();
        let Some(snapshot) = self.directory.open(&identity) else { return };
        self.publisher.restore(snapshot.objects.map_while(Result::ok), snapshot.age);
        warn!(
            "the API server has not answered; serving the snapshot {}, which was current {} s ago",
            self.directory.file_for(&identity).display(),
            snapshot.age.as_secs()
        );
    }

    async fn keep_saving(&self) {
        // The revision on disk, the date that it bears, and when it was written.
        let mut saved: Option<(u64, SystemTime, Instant)> = None;
        let mut failing = false;
        loop {
            let (revision, began) = (self.publisher.revision.get(), Instant::now());
            let current_at = SystemTime::now()
                .checked_sub(self.publisher.shared.age())
                .unwrap_or(SystemTime::UNIX_EPOCH);
            let is_due = saved.is_none_or(|(saved_revision, date, written)| {
                let has_newer_date = current_at
                    .duration_since(date)
                    .is_ok_and(|gain| gain >= Duration::from_secs(1));
                revision != saved_revision
                    || (has_newer_date && written.elapsed() >= self.timing.snapshot_renewal)
            });
            if is_due {
                let outcome = self.save(current_at, saved.is_none()).await;
                let path = self.directory.path.display();
                match &outcome {
                    Err(error) if !failing => warn!(
                        "cannot write a snapshot in {path}: {error}; answers are not affected, \
                         but a restart will need the API server unless that directory is writable and has room"
                    ),
                    Ok(_) if failing => info!("writing snapshots in {path} again"),
                    _ => {}
                }
                failing = outcome.is_err();
                if matches!(outcome, Ok(true)) {
                    saved = Some((revision, current_at, began));
                }
            }
            // However large the cluster, snapshots get about 4% of the time.
            sleep((25 * began.elapsed()).min(LONGEST_REST).max(self.timing.snapshot_every)).await;
        }
    }

    /// Writes on another thread, from an immutable view, while changes go on.
    async fn save(&self, current_at: SystemTime, is_first: bool) -> io::Result<bool> {
        let directory = self.directory.clone();
        let header = Header {
            identity: self.publisher.identity.borrow().clone(),
            scope: directory.scope.clone(),
            current_at,
        };
        let objects = self.publisher.objects();
        let save = move || {
            if is_first {
                directory.tidy();
            }
            directory.save(&header, objects)
        };
        tokio::task::spawn_blocking(save).await?
    }
}
