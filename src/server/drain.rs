//! Knows when all work in flight is done.

use tokio::sync::watch;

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

    pub async fn finished(&self) {
        self.0.closed().await;
    }
}
