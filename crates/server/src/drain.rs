//! Counts the work in flight, so that a shutdown can wait for it.

use tokio::sync::watch;

/// The workers, connections and waiting queries of the whole server.
#[derive(Clone, Default)]
pub struct Drain(watch::Sender<()>);

/// Held for as long as some work lasts.
pub struct Busy {
    _counted: watch::Receiver<()>,
}

impl Drain {
    pub fn begin(&self) -> Busy {
        Busy { _counted: self.0.subscribe() }
    }

    pub fn in_flight(&self) -> usize {
        self.0.receiver_count()
    }

    pub async fn finished(&self) {
        self.0.closed().await;
    }
}
