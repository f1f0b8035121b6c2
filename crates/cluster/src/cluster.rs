//! The handle to a followed cluster, and the thread behind it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use portolan_records::{Object, StateReader};
use tokio::sync::oneshot;

use crate::api::{self, Client, Credentials, Watcher};
use crate::manifests::Manifests;
use crate::publisher::Publisher;
use crate::resource::Resource;
use crate::snapshot::SnapshotWriter;
use crate::stats::Shared;
use crate::timing::Timing;
use crate::{ClusterSettings, Currency, Error, Origin, Progress, Stats};

/// Keeps the records current until it is dropped.
pub struct Cluster {
    reader: StateReader,
    shared: Arc<Shared>,
    node: Option<String>,
    _stop: oneshot::Sender<()>,
}

impl Cluster {
    /// Starts following a cluster. Manifests are loaded when this returns. An API server need not be
    /// reachable yet, but the settings for it must make sense.
    pub fn start(settings: ClusterSettings) -> Result<Self, Error> {
        Self::start_with(settings, Timing::default())
    }

    /// Like [`Self::start`], for a reload. If any of the `running` clusters has state to answer
    /// from, the new one never serves a snapshot, which could be older than that state.
    pub fn start_after<'a>(
        settings: ClusterSettings,
        running: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Self, Error> {
        let mut timing = Timing::default();
        if running.into_iter().any(|cluster| cluster.progress() != Progress::Waiting) {
            timing.restore_after = None;
        }
        Self::start_with(settings, timing)
    }

    pub(crate) fn start_with(settings: ClusterSettings, timing: Timing) -> Result<Self, Error> {
        let resources = Resource::all_of(&settings)?;
        let own_namespace = match &settings.origin {
            Origin::Api(connection) => api::own_namespace(connection),
            Origin::Manifests(_) => None,
        };
        let mut store = settings.store().in_namespace(own_namespace.as_deref());
        let reader = store.reader();
        let node = settings.node.clone();
        let started = match settings.origin.clone() {
            Origin::Manifests(paths) => {
                let mut manifests = Manifests::new(paths, resources);
                manifests.load_into(&mut store)?;
                let shared = Arc::new(Shared::new(&[]));
                shared.advance(Progress::Synced);
                Self::spawn(reader, shared, async move || {
                    manifests.follow(&mut store, timing.manifest_poll).await
                })
            }
            Origin::Api(connection) => {
                let credentials = Credentials::read(&connection)?;
                credentials.check()?;
                let shared = Arc::new(Shared::new(&resources));
                let publisher =
                    Publisher::new(store, shared.clone(), &resources, credentials.identity());
                Self::spawn(reader, shared, async move || {
                    let shared = publisher.shared.clone();
                    let client = Client::new(connection, settings.limits, timing.clone(), shared);
                    let watchers = resources
                        .iter()
                        .map(|resource| Watcher::new(resource, &client, &publisher).run());
                    let writer = settings.state_dir.as_ref().map(|dir| {
                        SnapshotWriter::new(dir, &settings, &resources, &timing, &publisher).run()
                    });
                    let publishing = publisher.keep_publishing(timing.first_rest);
                    let waiting = publisher.limit_the_wait(timing.optional_wait);
                    let (watchers, writer) = (join_all(watchers), join_all(writer));
                    let rebuilding = publisher.keep_rebuilding();
                    tokio::join!(biased; watchers, publishing, rebuilding, writer, waiting);
                })
            }
        };
        Ok(Self { node, ..started? })
    }

    fn spawn(
        reader: StateReader,
        shared: Arc<Shared>,
        work: impl AsyncFnOnce() + Send + 'static,
    ) -> Result<Self, Error> {
        let (stop, stopped) = oneshot::channel();
        let (started, has_started) = std::sync::mpsc::channel();
        let alive = AliveGuard(shared.clone());
        let log = tracing::dispatcher::get_default(Clone::clone);
        let run = move || {
            let _alive = alive;
            let _log = tracing::dispatcher::set_default(&log);
            let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(started.send(error)),
            };
            drop(started);
            runtime.block_on(async {
                tokio::select! {
                    () = work() => {}
                    _ = stopped => {}
                }
            });
        };
        let spawned = std::thread::Builder::new().name("cluster".to_owned()).spawn(run);
        match spawned.err().or_else(|| has_started.recv().ok()) {
            Some(error) => Err(Error::Thread(error.to_string())),
            None => Ok(Self { reader, shared, node: None, _stop: stop }),
        }
    }

    pub fn reader(&self) -> &StateReader {
        &self.reader
    }

    /// Returns the node whose pods are the only ones followed, if there is one.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// Tells how complete the records are. A state loaded after this call is at least that complete.
    #[inline]
    pub fn progress(&self) -> Progress {
        self.shared.progress()
    }

    /// Tells whether the records are as current as the API server's.
    #[inline]
    pub fn currency(&self) -> Currency {
        self.shared.currencies.worst()
    }

    /// Waits until there is something to serve: the cluster, or its snapshot.
    pub async fn usable(&self) {
        self.shared.reached(Progress::Restored).await;
    }

    /// After the sync, waits a few seconds at most for the resources that it does not wait for.
    pub async fn settled(&self) {
        if self.progress() == Progress::Synced {
            self.shared.settled().await;
        }
    }

    /// Returns false once the thread has ended, which only a panic does. A lost connection does not.
    pub fn is_alive(&self) -> bool {
        self.shared.alive.load(Ordering::Relaxed)
    }

    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }
}

/// Marks the cluster dead when its thread ends, however it ends.
struct AliveGuard(Arc<Shared>);

impl Drop for AliveGuard {
    fn drop(&mut self) {
        self.0.alive.store(false, Ordering::Relaxed);
    }
}

/// Reads the cluster once, with its unready endpoints and pod names, for commands that inspect it.
pub async fn load(settings: &ClusterSettings) -> Result<Vec<Object>, Error> {
    let resources = Resource::all_of(settings)?;
    match &settings.origin {
        Origin::Manifests(paths) => Manifests::new(paths.clone(), resources).objects(),
        Origin::Api(connection) => api::load(connection, settings.limits, &resources).await,
    }
}

#[cfg(test)]
mod tests {
    use portolan_records::Store;

    use super::*;
    use crate::tests::until;

    #[test]
    fn a_thread_that_panicked_is_not_alive() {
        let (trip, tripped) = oneshot::channel::<()>();
        let reader = Store::default().reader();
        let work = async move || tripped.await.expect("a panic on purpose");
        let cluster = Cluster::spawn(reader, Arc::new(Shared::new(&[])), work).unwrap();
        assert!(cluster.is_alive());
        drop(trip);
        until(|| !cluster.is_alive());
    }
}
