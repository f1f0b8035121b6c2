//! Keeps one resource current: list, watch, and after a failure pause and go on.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use portolan_records::Change;
use tokio::time::{sleep, timeout};

use super::backoff::Backoff;
use super::client::Client;
use super::failure::Failure;
use super::position::Position;
use super::report::FailureLog;
use super::requests::{Freshness, version_of};
use super::session::Session;
use crate::protobuf::{Event, Item, Status};
use crate::publisher::Publisher;
use crate::resource::Resource;
use crate::timing::Timing;

/// One resource's watcher. Its state is in cells because a watch and its probes run side by side, on
/// one thread.
pub(crate) struct Watcher<'a> {
    pub(super) resource: &'a Resource,
    pub(super) timing: &'a Timing,
    pub(super) publisher: &'a Publisher,
    pub(super) position: RefCell<Position>,
    /// Where the watch was interrupted, until a probe shows that etcd was not restored meanwhile.
    pub(super) interrupted_at: RefCell<Option<Position>>,
    pub(super) report: RefCell<FailureLog>,
    client: &'a Client,
    /// The list that must come before the next watch.
    list_needed: Cell<Option<Freshness>>,
    /// The backoff for refused requests. The client has a separate one for failed connections.
    backoff: RefCell<Backoff>,
    list_silence: Cell<Duration>,
    has_bookmarks: Cell<bool>,
}

impl<'a> Watcher<'a> {
    pub fn new(resource: &'a Resource, client: &'a Client, publisher: &'a Publisher) -> Self {
        Self {
            resource,
            timing: &client.timing,
            publisher,
            position: RefCell::default(),
            interrupted_at: RefCell::default(),
            report: RefCell::default(),
            client,
            list_needed: Cell::new(Some(Freshness::Any)),
            backoff: RefCell::default(),
            list_silence: Cell::new(client.timing.list_silence),
            has_bookmarks: Cell::new(false),
        }
    }

    /// Never returns.
    pub async fn run(self) {
        loop {
            let session = self.open().await;
            let failure = self.follow(&session).await;
            self.client.retire(&session);
            drop(session);
            sleep(failure.retry_after()).await;
        }
    }

    /// A slow credential plugin is reported and waited for: it may be asking a person to log in.
    async fn open(&self) -> Rc<Session> {
        loop {
            self.client.wait_to_reconnect().await;
            let mut opening = pin!(self.client.session());
            loop {
                match timeout(self.timing.plugin, &mut opening).await {
                    Ok(Ok(session)) => return session,
                    Ok(Err(error)) => break self.failed(&Failure::Unreachable(error.to_string())),
                    Err(_) => self.failed(&Failure::Unreachable(
                        "still waiting for the kubeconfig's credential plugin".to_owned(),
                    )),
                }
            }
        }
    }

    /// Returns the failure that calls for a new session.
    async fn follow(&self, session: &Session) -> Failure {
        loop {
            let outcome = match self.list_needed.get() {
                Some(freshness) => self.list(session, freshness).await,
                None => self.watch(session).await,
            };
            let Err(failure) = outcome else { continue };
            if let Failure::Undefined(_) = failure {
                self.wait_for_definition(&failure).await;
                continue;
            }
            let is_own = self.resource.is_optional && failure.concerns_one_resource();
            if is_own && failure.code() == Some(403) && self.report.borrow().is_failing() {
                self.publisher.stop_awaiting(self.resource.kind);
            }
            self.failed(&failure);
            self.list_needed.set(self.list_after(&failure));
            if is_own && failure.code() == Some(404) {
                self.resource.version.take();
            }
            if !is_own && !failure.spares_the_session() {
                return failure;
            }
            self.pause(failure.retry_after()).await;
        }
    }

    /// A resource with no CustomResourceDefinition has no objects, so it counts as listed and current.
    async fn wait_for_definition(&self, failure: &Failure) {
        let (publisher, kind) = (self.publisher, self.resource.kind);
        self.report.borrow_mut().failed(self.resource, failure);
        publisher.clear(kind);
        publisher.shared.set_age(kind, Duration::ZERO);
        publisher.shared.currencies.mark_current(kind);
        publisher.shared.count(kind, |watch| watch.denied = false);
        self.list_needed.set(Some(Freshness::Any));
        self.position.take();
        self.backoff.take();
        // The first policy may come together with its definition, and must be in force promptly.
        let haste = if self.resource.is_needed_for_sync() { 16 } else { 1 };
        sleep((self.timing.definition_poll / haste).mul_f64(rand::random_range(0.5..1.0))).await;
    }

    fn list_after(&self, failure: &Failure) -> Option<Freshness> {
        let from_cache = Freshness::NotOlderThan(self.position.borrow().version);
        let is_gone = self.resource.is_optional && failure.code() == Some(404);
        match self.list_needed.get() {
            _ if failure.is_version_too_new() => Some(Freshness::Consistent),
            // A list that broke off may have applied newer objects, which the next must not undo.
            Some(Freshness::NotOlderThan(_)) => Some(from_cache),
            None if failure.code() == Some(410)
                || is_gone
                || matches!(failure, Failure::Malformed(_)) =>
            {
                Some(from_cache)
            }
            unchanged => unchanged,
        }
    }

    async fn list(&self, session: &Session, freshness: Freshness) -> Result<(), Failure> {
        let (publisher, kind) = (self.publisher, self.resource.kind);
        session.discover(self.resource).await?;
        let asked = Instant::now();
        self.report.borrow_mut().list_began();
        self.position.borrow_mut().forget_last_written();
        let mut list = None;
        let mut token = String::new();
        let version = loop {
            let silence = self.list_silence.get();
            let page = session.page(self.resource, freshness, &token, silence, |item| {
                list.get_or_insert_with(|| publisher.begin_list(kind));
                // Lists that keep breaking off must not put off the snapshot for ever.
                if !self.report.borrow().is_failing() && self.resource.is_needed_for_sync() {
                    publisher.heard.set(Instant::now());
                }
                self.apply(item);
            });
            match page.await {
                Ok(page) if page.next.is_empty() => break version_of(&page)?,
                Ok(page) => {
                    self.backoff.take();
                    token = page.next;
                }
                Err(failure) if failure.is_overload() && !token.is_empty() => {
                    self.failed(&failure);
                    self.pause(failure.retry_after()).await;
                }
                Err(failure) => {
                    if matches!(failure, Failure::Silent(_)) {
                        self.list_silence
                            .set((2 * silence).min(self.timing.longest_list_silence()));
                    }
                    return Err(failure);
                }
            }
        };

        self.list_silence.set(self.timing.list_silence);
        self.position.borrow_mut().version = version;
        self.interrupted_at.take();
        let list = list.unwrap_or_else(|| publisher.begin_list(kind));
        let is_complete = publisher.end_list(list, &session.identity);
        self.list_needed.set((!is_complete).then_some(Freshness::NotOlderThan(version)));
        if is_complete {
            publisher.shared.count(kind, |watch| watch.lists += 1);
            // A cache that has not moved since our last version may be cut off from etcd.
            if freshness != Freshness::NotOlderThan(version) {
                publisher.shared.set_age(kind, asked.elapsed());
            }
        }
        Ok(())
    }

    async fn watch(&self, session: &Session) -> Result<(), Failure> {
        let version = self.position.borrow().version;
        let stream = session.watch(self.resource, version).await;
        let stream = stream.inspect_err(|_| self.note_interruption())?;
        let (began, end) = (Instant::now(), stream.end);
        let outcome = tokio::select! {
            outcome = stream.read(&self.has_bookmarks, |event| self.take(event)) => outcome,
            probed = self.keep_probing(session) => match probed {
                Ok(freshness) => {
                    self.list_needed.set(Some(freshness));
                    return Ok(());
                }
                Err(failure) => Err(failure),
            }
        };
        if began.elapsed() >= self.timing.steady {
            self.backoff.take();
            self.client.reset_backoff();
        }
        outcome.inspect_err(|_| self.note_interruption())?;
        // An API server that shuts down ends every replica's watch early, and at the same moment.
        if Instant::now() + Duration::from_secs(1) < end {
            self.note_interruption();
            self.pause(Duration::ZERO).await;
        }
        Ok(())
    }

    fn take(&self, event: Event) -> Result<(), Failure> {
        let is_progress = match event {
            Event::Item(item) => {
                self.publisher.time_programming(&item);
                self.apply(item)
            }
            // The API server's cache sends bookmarks on a timer, even while it is cut off from etcd.
            Event::Bookmark(version) => self.position.borrow_mut().advance(&version),
            Event::Error(Status { code, message }) => {
                let code = code.try_into().unwrap_or(500);
                let failure = Failure::refused(code, &message, Duration::ZERO);
                // A watch from the same version would meet the same error.
                if !failure.is_overload() {
                    self.list_needed
                        .set(Some(Freshness::NotOlderThan(self.position.borrow().version)));
                }
                return Err(failure);
            }
        };
        if is_progress {
            self.was_current(Duration::ZERO);
        }
        Ok(())
    }

    /// Returns whether the item is newer than all before it.
    fn apply(&self, item: Item) -> bool {
        if item.problem.is_some() {
            self.report.borrow_mut().undecodable(self.resource, &item);
            self.publisher.shared.count(self.resource.kind, |watch| watch.undecodable += 1);
        }
        let mut position = self.position.borrow_mut();
        position.note(&item);
        // The resumed watch has reported a deletion, which explains why the probe will not find this
        // object.
        if let (Some(Change::Delete(..)), Some(interrupted)) =
            (&item.change, &mut *self.interrupted_at.borrow_mut())
        {
            interrupted.note(&item);
        }
        if let Some(change) = item.change {
            self.publisher.apply(change);
        }
        position.advance(&item.version)
    }

    fn note_interruption(&self) {
        if !self.report.borrow().is_failing() {
            self.publisher.shared.currencies.mark_cut_off(self.resource.kind);
        }
        self.interrupted_at.borrow_mut().get_or_insert_with(|| self.position.borrow().clone());
    }

    pub(super) fn was_current(&self, ago: Duration) {
        self.publisher.shared.set_age(self.resource.kind, ago);
        self.publisher.shared.currencies.mark_current(self.resource.kind);
        self.report.borrow_mut().recovered(self.resource);
    }

    pub(super) fn failed(&self, failure: &Failure) {
        // A custom resource that fails by itself fails for every server, so no other server has newer
        // data.
        let is_alone =
            failure.concerns_one_resource() || matches!(failure, Failure::Unconfirmed(_));
        let is_lasting = self.report.borrow().is_failing() && failure.code() != Some(429);
        if !self.resource.is_needed_for_sync() && is_alone && is_lasting {
            self.publisher.shared.currencies.mark_current(self.resource.kind);
        } else {
            self.publisher.shared.currencies.mark_cut_off(self.resource.kind);
        }
        self.report.borrow_mut().failed(self.resource, failure);
        self.publisher.shared.count(self.resource.kind, |watch| {
            watch.failures += 1;
            watch.denied = matches!(failure.code(), Some(401 | 403));
        });
    }

    async fn pause(&self, at_least: Duration) {
        let pause = self.backoff.borrow_mut().next_pause(self.timing);
        sleep(at_least + pause).await;
    }
}
