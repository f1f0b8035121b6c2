//! Whose turn it is, and keeping the others off the core meanwhile.

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

/// A shared machine's speed drifts from one second to the next. Turns this short put the drift
/// into every server's round alike.
pub const TURNS_PER_ROUND: u16 = 5;

/// Each lap starts one further on, so that no server always comes first.
pub fn turns(laps: u16, count: usize) -> impl Iterator<Item = usize> {
    (0..laps.into()).flat_map(move |lap: usize| (0..count).map(move |at| (lap + at) % count))
}

/// Stops these processes for as long as `work` takes.
pub fn paused<T>(pids: &[u32], work: impl FnOnce() -> Result<T>) -> Result<T> {
    between(pids, [Signal::STOP, Signal::CONT], work)
}

/// Lets paused processes run for as long as `work` takes. What a server puts off, such as
/// collecting garbage, then has to be done under load.
pub fn resumed<T>(pids: &[u32], work: impl FnOnce() -> Result<T>) -> Result<T> {
    between(pids, [Signal::CONT, Signal::STOP], work)
}

fn between<T>(pids: &[u32], signals: [Signal; 2], work: impl FnOnce() -> Result<T>) -> Result<T> {
    let send = |signal| {
        pids.iter().try_for_each(|&pid| {
            let process = Pid::from_raw(pid.try_into()?).context("no process has the id 0")?;
            kill_process(process, signal).with_context(|| format!("cannot signal process {pid}"))
        })
    };
    send(signals[0])?;
    let outcome = work();
    send(signals[1])?;
    outcome
}
