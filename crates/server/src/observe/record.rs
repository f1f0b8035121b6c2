//! The server's side of `portolan uses`. `portolan_usage` has the logic, and this has the threads.

mod counter;
mod handover;
mod keeper;
mod options;
mod recorder;
mod report;

use std::time::Duration;

use anyhow::Result;
use rustix::process::setpriority_process;
use rustix::thread::gettid;

pub use self::counter::{UseCounter, ruling};
pub use self::handover::{is_greeting, receive};
use self::keeper::Keeper;
pub use self::options::{Heir, RecordOptions};
#[cfg(test)]
pub use self::recorder::enable;
pub use self::recorder::namespaces;
pub use self::report::report;

/// A nice value, which Linux keeps for each thread.
const LOWEST_PRIORITY: i32 = 19;

/// The record while the server runs.
pub struct Running(std::sync::Arc<Keeper>);

/// Begins to record, unless the options say not to.
pub fn start(options: RecordOptions) -> Result<Option<Running>> {
    if options.budget == 0 {
        return Ok(None);
    }
    let recorder = recorder::enable(options);
    let keeper = std::sync::Arc::new(Keeper::new(recorder));
    let thread = |name: &str| std::thread::Builder::new().name(name.into());
    thread("record").spawn(|| {
        // Lookups come first. At equal priority, one that shares this core would wait milliseconds.
        _ = setpriority_process(Some(gettid()), LOWEST_PRIORITY);
        recorder.run();
    })?;
    let running = Running(keeper.clone());
    thread("record-keeper").spawn(move || keeper.run())?;
    Ok(Some(running))
}

impl Running {
    /// Logs the rest, and saves the record or hands it over. Call it after the last answer.
    pub async fn finish(self, more_heirs: Vec<std::net::SocketAddr>) {
        /// The chart's grace period leaves 20 s after the drain.
        const PATIENCE: Duration = Duration::from_secs(18);
        let finished = tokio::task::spawn_blocking(move || self.0.finish(more_heirs));
        _ = tokio::time::timeout(PATIENCE, finished).await;
    }
}
