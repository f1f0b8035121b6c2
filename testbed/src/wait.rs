//! Waiting on conditions, with deadlines that a loaded machine still meets.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// How long to wait for something that normally takes a moment.
pub const PATIENCE: Duration = Duration::from_secs(60);

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Repeats `attempt` until it succeeds, or fails with its last error after [`PATIENCE`].
pub fn until<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    within(PATIENCE, what, attempt)
}

/// Like [`until`], with a deadline of the caller's.
pub fn within<T>(limit: Duration, what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        match attempt() {
            Err(_) if start.elapsed() < limit => sleep(pause),
            result => return result.with_context(|| format!("waited {limit:?} for {what}")),
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Repeats `attempt` for all of `period`, and fails as soon as it does.
pub fn throughout(
    period: Duration,
    what: &str,
    mut attempt: impl FnMut() -> Result<()>,
) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < period {
        attempt().with_context(|| format!("{what} held for only {:.1?}", start.elapsed()))?;
        sleep(LONGEST_PAUSE);
    }
    Ok(())
}

/// Runs `chore` on another thread, and tells it to stop when `work` is done.
pub fn beside<T>(chore: impl FnOnce(&AtomicBool) + Send, work: impl FnOnce() -> T) -> T {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| chore(&stop));
        let result = catch_unwind(AssertUnwindSafe(work));
        stop.store(true, SeqCst);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    })
}
