//! Work that runs in its waiter's task, and is spawned only if that waiter leaves.
//!
//! A task for each lookup costs an aligned allocation, which is slow in glibc, and two wake-ups.

use std::pin::Pin;
use std::task::Context;

use tokio::runtime::Handle;

pub(crate) struct Carried {
    /// `None` once it is done.
    work: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    runtime: Handle,
}

impl Carried {
    pub fn new(work: impl Future<Output = ()> + Send + 'static, runtime: Handle) -> Self {
        Self { work: Some(Box::pin(work)), runtime }
    }

    /// Goes on with the work, if it is not done. It never blocks.
    pub fn advance(&mut self, context: &mut Context<'_>) {
        self.work.take_if(|work| work.as_mut().poll(context).is_ready());
    }
}

impl Drop for Carried {
    fn drop(&mut self) {
        // Work that has panicked cannot be polled again.
        if let Some(work) = self.work.take().filter(|_| !std::thread::panicking()) {
            self.runtime.spawn(work);
        }
    }
}
