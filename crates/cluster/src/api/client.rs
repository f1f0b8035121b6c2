//! What a cluster's watchers share: one session at a time, and one schedule for reconnecting.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::backoff::Backoff;
use super::session::Session;
use super::throttle::Throttle;
use crate::stats::Shared;
use crate::timing::Timing;
use crate::{Connection, Error, Limits};

pub(crate) struct Client {
    pub(super) timing: Timing,
    connection: Connection,
    throttle: Rc<Throttle>,
    has_pings: Rc<Cell<bool>>,
    shared: Arc<Shared>,
    current: RefCell<Option<Rc<Session>>>,
    opening: Mutex<()>,
    backoff: Cell<Backoff>,
    reconnect_at: Cell<Instant>,
}

impl Client {
    pub fn new(
        connection: Connection,
        limits: Limits,
        timing: Timing,
        shared: Arc<Shared>,
    ) -> Self {
        Self {
            timing,
            connection,
            throttle: Rc::new(Throttle::new(limits)),
            has_pings: Rc::default(),
            shared,
            current: RefCell::default(),
            opening: Mutex::default(),
            backoff: Cell::default(),
            reconnect_at: Cell::new(Instant::now()),
        }
    }

    /// Waits out the pause that follows a failed session.
    pub(super) async fn wait_to_reconnect(&self) {
        while Instant::now() < self.reconnect_at.get() {
            sleep_until(self.reconnect_at.get()).await;
        }
    }

    /// The session in use, or else a new one with newly read credentials.
    pub(super) async fn session(&self) -> Result<Rc<Session>, Error> {
        let _opening = self.opening.lock().await;
        if let Some(session) = self.current.borrow().clone() {
            return Ok(session);
        }
        let opened = Session::open(
            &self.connection,
            &self.timing,
            self.throttle.clone(),
            self.has_pings.clone(),
            self.shared.clone(),
        );
        let session = Rc::new(opened.await.inspect_err(|_| self.postpone())?);
        self.current.replace(Some(session.clone()));
        Ok(session)
    }

    /// Stops handing out a session that failed. Watches that still work on it go on.
    pub(super) fn retire(&self, session: &Rc<Session>) {
        if self.current.borrow_mut().take_if(|current| Rc::ptr_eq(current, session)).is_some() {
            self.postpone();
        }
    }

    pub(super) fn reset_backoff(&self) {
        self.backoff.take();
    }

    fn postpone(&self) {
        // When several watchers fail together, the pause grows only once.
        if self.reconnect_at.get() <= Instant::now() {
            let mut backoff = self.backoff.get();
            self.reconnect_at.set(Instant::now() + backoff.next_pause(&self.timing));
            self.backoff.set(backoff);
        }
    }
}
