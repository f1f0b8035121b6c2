//! Counts the work in flight: to finish it at exit, and to notice when a crowd of it has left.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

/// This many connections or waiting queries hold about a megabyte.
const CROWD: usize = 256;

/// How often a crowd is counted, for as long as it lasts.
const RECOUNT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Drain {
    work: watch::Sender<()>,
    crowded: Arc<Notify>,
}

/// Held for as long as some work lasts.
pub struct Busy {
    _counted: watch::Receiver<()>,
}

impl Drain {
    pub fn begin(&self) -> Busy {
        if self.work.receiver_count() >= CROWD {
            self.crowded.notify_one();
        }
        Busy { _counted: self.work.subscribe() }
    }

    pub async fn finished(&self) {
        self.work.closed().await;
    }

    /// Calls `tidy` each time that a crowd has left. Never returns, and sleeps while there is none.
    pub async fn after_each_crowd(self, tidy: impl Fn()) {
        loop {
            self.crowded.notified().await;
            let mut most = self.work.receiver_count().max(CROWD);
            while most >= CROWD {
                tokio::time::sleep(RECOUNT).await;
                let now = self.work.receiver_count();
                most = most.max(now);
                if now < CROWD || now + CROWD <= most {
                    tidy();
                    most = now;
                }
            }
        }
    }
}
