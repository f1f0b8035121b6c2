//! The trait through which outcomes leave the engine.

use std::cell::RefCell;
use std::time::Instant;

use super::Worker;
use crate::Outcome;

/// Takes the outcomes of one thread. It is a type parameter, so that its calls are inlined.
pub trait Observer: Default + 'static {
    /// What it keeps for each zone of a listener.
    type Context: Send + Sync;

    /// Lends this thread's worker, for asynchronous tasks, which move between threads.
    fn with_local_worker<T>(work: impl FnOnce(&mut Worker<Self>) -> T) -> T;

    /// A batch begins, with its messages read at `now`.
    fn begin_batch(&mut self, _now: Instant) {}

    /// A message has ended.
    fn observe(&mut self, context: &Self::Context, outcome: &Outcome<'_>);

    /// The replies of the batch that `began` then have been sent.
    fn end_batch(&mut self, _began: Instant) {}
}

/// Observes nothing.
impl Observer for () {
    type Context = ();

    fn with_local_worker<T>(work: impl FnOnce(&mut Worker) -> T) -> T {
        thread_local!(static LOCAL: RefCell<Worker> = RefCell::default());
        LOCAL.with_borrow_mut(work)
    }

    fn observe(&mut self, (): &(), _: &Outcome<'_>) {}
}
