//! Applies the watchers' and the snapshot's changes to the store, and decides when to publish it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use portolan_records::{Change, Key, Kind, Object, Store};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::identity::Identity;
use crate::protobuf::Item;
use crate::resource::Resource;
use crate::stats::{Progress, Shared};

/// The longest that a burst may hold back a change.
const LONGEST_REST: Duration = Duration::from_millis(20);

/// Shared by the tasks of the cluster's one thread.
pub(crate) struct Publisher {
    pub shared: Arc<Shared>,
    /// When an initial list last delivered an object.
    pub heard: Cell<Instant>,
    /// The API server that gave the last list.
    pub identity: RefCell<Identity>,
    /// How many different states have been published.
    pub revision: Cell<u64>,
    store: RefCell<Store>,
    changed: Notify,
    published: Notify,
    unlisted: RefCell<BTreeSet<Kind>>,
    /// The kinds that the sync waits for.
    required: Vec<Kind>,
    /// The optional kinds that the API server has not yet listed, or refused.
    awaited: RefCell<Vec<Kind>>,
    /// Changes to time once they are published: the Service, and when they were triggered.
    programming: RefCell<Vec<(Key, SystemTime)>>,
    restored: Cell<bool>,
}

/// A list in progress.
pub(crate) struct List {
    kind: Kind,
    began_restored: bool,
}

impl Publisher {
    pub fn new(
        mut store: Store,
        shared: Arc<Shared>,
        watched: &[Resource],
        identity: Identity,
    ) -> Self {
        let kinds = |is_needed| {
            let chosen = watched.iter().filter(|one| one.is_needed_for_sync() == is_needed);
            Vec::from_iter(chosen.map(|resource| resource.kind))
        };
        kinds(false).into_iter().for_each(|kind| store.set_awaited(kind, true));
        Self {
            required: kinds(true),
            awaited: kinds(false).into(),
            shared,
            store: store.into(),
            heard: Instant::now().into(),
            identity: identity.into(),
            revision: Cell::new(0),
            changed: Notify::new(),
            published: Notify::new(),
            unlisted: RefCell::new(watched.iter().map(|resource| resource.kind).collect()),
            programming: RefCell::default(),
            restored: Cell::new(false),
        }
    }

    pub fn apply(&self, change: Change) {
        self.store.borrow_mut().apply(change);
        self.changed.notify_one();
    }

    pub fn objects(&self) -> impl Iterator<Item = Object> + Send + use<> {
        self.store.borrow().objects()
    }

    pub fn begin_list(&self, kind: Kind) -> List {
        self.apply(Change::ListBegan(kind));
        List { kind, began_restored: self.restored.get() }
    }

    /// False if the snapshot overwrote part of this list, which must then be read again.
    pub fn end_list(&self, list: List, identity: &Identity) -> bool {
        let mut unlisted = self.unlisted.borrow_mut();
        if list.began_restored != self.restored.get() && unlisted.contains(&list.kind) {
            return false;
        }
        self.apply(Change::ListEnded(list.kind));
        self.identity.replace(identity.clone());
        unlisted.remove(&list.kind);
        drop(unlisted);
        self.stop_awaiting(list.kind);
        true
    }

    /// Removes every object of a kind that the cluster does not define.
    pub fn clear(&self, kind: Kind) {
        self.apply(Change::ListBegan(kind));
        self.apply(Change::ListEnded(kind));
        self.unlisted.borrow_mut().remove(&kind);
        self.stop_awaiting(kind);
    }

    /// Notes that the API server has listed or refused a kind, which may complete the sync.
    pub fn stop_awaiting(&self, kind: Kind) {
        let awaited = self.awaited.borrow().len();
        self.awaited.borrow_mut().retain(|other| *other != kind);
        self.store.borrow_mut().set_awaited(kind, false);
        self.changed.notify_one();
        let is_listed = |kind| !self.unlisted.borrow().contains(kind);
        if self.shared.progress() != Progress::Synced && self.required.iter().all(is_listed) {
            self.publish();
            self.shared.advance(Progress::Synced);
            tracing::info!("synced with the API server at {}", self.identity.borrow().address);
        }
        if awaited > 0 && self.awaited.borrow().is_empty() {
            self.publish();
            self.shared.settle();
        }
    }

    /// Stops waiting for the optional kinds that are still unlisted this long after the sync.
    pub async fn limit_the_wait(&self, limit: Duration) {
        self.shared.reached(Progress::Synced).await;
        if timeout(limit, self.shared.settled()).await.is_err() {
            let late = self.awaited.borrow().clone();
            late.into_iter().for_each(|kind| self.stop_awaiting(kind));
        }
    }

    /// Fills in, from a snapshot of this age, the kinds that the API server has not listed.
    pub fn restore(&self, objects: impl Iterator<Item = Object>, age: Duration) {
        let unlisted = self.unlisted.borrow();
        unlisted.iter().for_each(|kind| self.apply(Change::ListBegan(*kind)));
        for object in objects.filter(|object| unlisted.contains(&object.kind())) {
            self.apply(Change::Put(object));
        }
        for kind in unlisted.iter().copied() {
            self.apply(Change::ListEnded(kind));
            self.store.borrow_mut().set_awaited(kind, false);
            self.shared.set_age(kind, age);
        }
        self.restored.set(true);
        self.publish();
        self.shared.advance(Progress::Restored);
    }

    pub fn time_programming(&self, item: &Item) {
        if let (Some(Change::Put(Object::Slice(slice))), Some(triggered)) =
            (&item.change, item.triggered)
        {
            let service =
                Key { namespace: slice.key.namespace.clone(), name: slice.service.clone() };
            self.programming.borrow_mut().push((service, triggered));
        }
    }

    /// Publishes a lone change at once. In a burst it rests for a few times as long as the last
    /// publication took, so that changes to a large Service share the work of rebuilding it.
    pub async fn keep_publishing(&self, first_rest: Duration) {
        let mut rested = Instant::now();
        loop {
            self.changed.notified().await;
            // Nothing is served until the first lists end, and building all at once is cheaper.
            if self.shared.progress() == Progress::Waiting {
                _ = timeout(first_rest, self.shared.reached(Progress::Restored)).await;
            }
            if Instant::now() < rested {
                tokio::time::sleep_until(rested.into()).await;
            }
            let began = Instant::now();
            self.publish_with(Store::publish_without_rebuild);
            self.published.notify_one();
            rested = Instant::now() + (3 * began.elapsed()).min(LONGEST_REST);
        }
    }

    /// Updates the tables of `k8s_gateway` on another thread, so that no Service's change waits for
    /// them. It rests three times as long as each build took, and so uses a quarter of a CPU at most.
    pub async fn keep_rebuilding(&self) {
        self.shared.reached(Progress::Restored).await;
        loop {
            self.published.notified().await;
            let Some(rebuild) = self.store.borrow_mut().begin_rebuild() else { continue };
            let began = Instant::now();
            let built = tokio::task::spawn_blocking(|| rebuild.run()).await;
            self.store.borrow_mut().end_rebuild(built.expect("the tables are built"));
            self.changed.notify_one();
            tokio::time::sleep(3 * began.elapsed()).await;
        }
    }

    /// Publishes with up-to-date `k8s_gateway` tables. This must precede each step in the sync's
    /// progress.
    fn publish(&self) {
        self.publish_with(Store::publish);
    }

    fn publish_with(&self, publish: fn(&mut Store) -> bool) {
        let mut store = self.store.borrow_mut();
        if publish(&mut store) {
            self.revision.update(|revision| revision + 1);
        }
        store.take_refusals().iter().for_each(|refusal| tracing::warn!("{refusal}"));
        for (service, triggered) in self.programming.take() {
            if let Some(headless) = store.is_headless(&service) {
                self.shared.programmed(headless, triggered.elapsed().unwrap_or_default());
            }
        }
    }
}
