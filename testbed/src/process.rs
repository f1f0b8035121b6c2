//! Child processes: those that run to their end, and servers with a log.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

pub use crate::command::output;
use crate::{sandbox, wait};

/// A server in the sandbox, killed when dropped. Both of its outputs go to one log.
pub struct Process {
    name: String,
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(name: &str, mut command: Command) -> Result<Self> {
        let log = sandbox::logs()?.join(sandbox::unique(name) + ".log");
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), command, child, log })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        kill_process(Pid::from_child(&self.child), signal)
            .with_context(|| format!("cannot signal {}", self.name))
    }

    /// Stops the process where it is. Its connections stay open and carry nothing.
    pub fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    /// Ends the process at once, as a crash would, if it still runs.
    pub fn kill(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        Ok(())
    }

    /// Sends TERM, and waits for the exit.
    pub fn terminate(&mut self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.wait()
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        wait::until(&format!("{} to exit", self.name), || {
            self.child.try_wait()?.context("it runs on")
        })
    }

    /// Kills the process if it runs, and starts the same command again. The log goes on.
    pub fn restart(&mut self) -> Result<()> {
        self.kill()?;
        self.child =
            self.command.spawn().with_context(|| format!("cannot restart {}", self.name))?;
        Ok(())
    }

    /// How the process ended, if it has.
    pub fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.status()? {
            Some(status) => bail!("{} ended with {status}:\n{}", self.name, tail(&self.log)),
            None => Ok(()),
        }
    }

    pub fn wait_ready<T>(&mut self, probe: impl FnMut() -> Result<T>) -> Result<T> {
        // The limit allows for an API server that has a large cluster to load, on a busy machine.
        self.wait_until(Duration::from_secs(240), &format!("{} to be ready", self.name), probe)
    }

    /// Like [`wait::within`], but gives up as soon as the process has ended.
    pub fn wait_until<T>(
        &mut self,
        limit: Duration,
        what: &str,
        mut probe: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        wait::within(limit, what, || match self.ensure_running() {
            Ok(()) => probe().map(Ok),
            Err(ended) => Ok(Err(ended)),
        })?
    }

    /// All that the process has written so far.
    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    /// Waits for a line of the log that holds `text`, and returns it.
    pub fn wait_for_log(&self, text: &str) -> Result<String> {
        wait::until(&format!("{} to log {text:?}", self.name), || {
            self.log()
                .lines()
                .find(|line| line.contains(text))
                .map(str::to_owned)
                .context("no such line")
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// The last lines of a log, indented.
pub fn tail(log: &Path) -> String {
    let text = read_log(log);
    let skipped = text.lines().count().saturating_sub(20);
    text.lines().skip(skipped).map(|line| format!("    | {line:.300}\n")).collect()
}

fn read_log(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned()
}

/// Prints a task's error with its causes, and gives the status to exit with.
pub fn exit_code(result: Result<()>) -> std::process::ExitCode {
    let Err(error) = result else { return std::process::ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}
