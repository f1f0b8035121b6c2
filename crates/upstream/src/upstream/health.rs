//! Health checks. They begin when an upstream fails or is late, and end with its next reply.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use portolan_wire::Type;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Upstream;
use crate::key::Key;
use crate::{Fault, Request, lock};

/// What a check waits for its reply, unless the upstream is known to be slower.
const CHECK_TIMEOUT: Duration = Duration::from_millis(500);

/// `health_check 0s` must not spin on an upstream that refuses at once.
const LEAST_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Health {
    down: AtomicBool,
    /// Whether any reply has come since the current check began.
    heard: AtomicBool,
    failures: AtomicU64,
    suspected: Notify,
    went_down: Notify,
}

impl Health {
    pub fn is_down(&self) -> bool {
        self.down.load(Relaxed)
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

    pub(super) fn suspect(&self) {
        self.suspected.notify_one();
    }
}

impl Upstream {
    pub(super) fn note_alive(&self) {
        self.health.heard.store(true, Relaxed);
        if self.health.is_down() && self.health.down.swap(false, Relaxed) {
            tracing::info!("forward: upstream {} answers again", self.to);
        }
    }

    pub(super) async fn check_health(&self) {
        if self.config.max_fails == 0 {
            return;
        }
        let check = &self.config.health_check;
        let key = Key::new(Request::new(check.domain.as_name(), Type::NS));
        let mut fails = 0_u32;
        loop {
            if fails == 0 {
                self.health.suspected.notified().await;
            }
            self.health.heard.store(false, Relaxed);
            let began = Instant::now();
            if let Err(fault) = self.ping(&key, check.recursion_desired, self.check_time()).await {
                self.health.failures.fetch_add(1, Relaxed);
                fails = fails.saturating_add(1);
                if fails >= self.config.max_fails && !self.health.heard.load(Relaxed) {
                    self.mark_down(&fault);
                }
            }
            sleep_until(began + check.interval.max(LEAST_INTERVAL)).await;
            if self.health.heard.load(Relaxed) {
                self.note_alive();
                fails = 0;
            }
        }
    }

    /// An upstream that is down gets longer, in case it has only become slow.
    fn check_time(&self) -> Duration {
        let usual = lock(&self.timings).round_trip.map_or(Duration::ZERO, |(mean, _)| mean);
        let least = if self.health.is_down() { 2 * CHECK_TIMEOUT } else { CHECK_TIMEOUT };
        least.max(2 * usual)
    }

    fn mark_down(&self, fault: &Fault) {
        if !self.health.down.swap(true, Relaxed) {
            tracing::warn!("forward: upstream {} is down: {fault}", self.to);
            self.health.went_down.notify_waiters();
        }
    }
}
