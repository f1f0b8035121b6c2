//! Health checks. They begin when an attempt fails, and end with the upstream's next reply.
//!
//! They keep CoreDNS's pace, so that no upstream is given up sooner than it would be there.

use std::future::pending;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portolan_wire::Type;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::LOOKUP_TIMEOUT;
use super::Upstream;
use crate::key::Key;
use crate::transport::Exchange;
use crate::{Request, lock};

/// What a check waits for its reply, as in CoreDNS.
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);

/// `health_check 0s` must not spin on an upstream that refuses at once.
const MIN_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Health {
    /// When checks begin, or began. Any reply clears it.
    check_at: watch::Sender<Option<Instant>>,
    /// A question that the upstream should be able to answer.
    question: Mutex<Option<Key>>,
    has_failed_check: AtomicBool,
    down: AtomicBool,
    went_down: Notify,
    failures: AtomicU64,
    recoveries: Arc<AtomicU32>,
}

impl Health {
    pub(super) fn new(recoveries: Arc<AtomicU32>) -> Self {
        Self {
            check_at: watch::Sender::new(None),
            question: Mutex::default(),
            has_failed_check: AtomicBool::new(false),
            down: AtomicBool::new(false),
            went_down: Notify::new(),
            failures: AtomicU64::new(0),
            recoveries,
        }
    }

    pub fn is_down(&self) -> bool {
        self.down.load(Relaxed)
    }

    /// Whether a check has failed since its last reply.
    pub fn has_failed_check(&self) -> bool {
        self.has_failed_check.load(Relaxed)
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Relaxed)
    }

    pub async fn marked_down(&self) {
        let went_down = self.went_down.notified();
        if !self.is_down() {
            went_down.await;
        }
    }

    /// Makes `key` the real question that goes with the checks.
    pub fn check_with(&self, key: &Key) {
        *lock(&self.question) = Some(key.clone());
    }

    pub(super) fn plan_check(&self, unanswered: &Key, check_at: Instant) {
        // A question that it has answered before is the better test, since this one may be a
        // stalled name.
        lock(&self.question).get_or_insert_with(|| unanswered.clone());
        self.check_at.send_if_modified(|planned| {
            let is_sooner = planned.is_none_or(|planned| check_at < planned);
            if is_sooner {
                *planned = Some(check_at);
            }
            is_sooner
        });
    }
}

impl<T: Exchange> Upstream<T> {
    pub(super) fn note_alive(&self) {
        let health = &self.health;
        health.check_at.send_if_modified(|planned| planned.take().is_some());
        if health.has_failed_check() && health.has_failed_check.swap(false, Relaxed) {
            health.recoveries.fetch_add(1, Relaxed);
        }
        if health.is_down() && health.down.swap(false, Relaxed) {
            tracing::info!("forward: upstream {} answers again", self.to);
        }
    }

    pub(super) async fn check_health(&self) {
        if self.config.max_fails == 0 {
            return;
        }
        let mut check_at = self.health.check_at.subscribe();
        loop {
            let planned = *check_at.borrow_and_update();
            let checks = async {
                let Some(at) = planned else { return pending().await };
                sleep_until(at).await;
                tokio::join!(self.send_checks(), self.send_real_questions());
            };
            tokio::select! {
                biased;
                _ = check_at.changed() => {}
                () = checks => {}
            }
        }
    }

    /// Runs until a reply ends the checks.
    async fn send_checks(&self) {
        let (check, health) = (&self.config.health_check, &self.health);
        let key = Key::new(Request::new(check.domain.as_name(), Type::NS));
        let mut fails = 0_u32;
        loop {
            if let Err(fault) = self.ping(&key, check.recursion_desired, CHECK_TIMEOUT).await {
                health.failures.fetch_add(1, Relaxed);
                health.has_failed_check.store(true, Relaxed);
                fails = fails.saturating_add(1);
                if fails > self.config.max_fails && !health.down.swap(true, Relaxed) {
                    tracing::warn!("forward: upstream {} is down: {fault}", self.to);
                    health.went_down.notify_waiters();
                }
            }
            sleep(check.interval.max(MIN_INTERVAL)).await;
        }
    }

    /// Some upstreams ignore the checks, or are slower than they wait, and yet answer clients.
    async fn send_real_questions(&self) {
        let interval = self.config.health_check.interval.max(CHECK_TIMEOUT);
        let mut due = Instant::now() + CHECK_TIMEOUT;
        loop {
            sleep_until(due).await;
            due = Instant::now() + interval;
            let question = lock(&self.health.question).clone();
            if let Some(key) = question {
                _ = self.ping(&key, true, self.config.read_timeout.min(LOOKUP_TIMEOUT)).await;
            }
        }
    }
}
