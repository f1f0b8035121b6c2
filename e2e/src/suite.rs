//! What a suite is, and how it reports its tests.

use std::fs::{self, File};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, SystemTime};

use anyhow::{Result, anyhow, ensure};
use testbed::tools::Tool;
use testbed::{process, sandbox};

/// In a suite's log folder: a line for each test, `ok NAME` or `FAILED NAME`.
pub(super) const RESULTS: &str = "results";

/// Tests that share a sandbox, and whatever they start in it.
pub struct Suite {
    pub(super) name: &'static str,
    pub(super) needs: &'static [Tool],
    pub(super) run: fn(&mut Tests) -> Result<()>,
    pub(super) launcher: Option<fn() -> Result<Command>>,
}

impl Suite {
    /// An error from `run` itself, outside any test, counts as one failure.
    pub const fn new(
        name: &'static str,
        needs: &'static [Tool],
        run: fn(&mut Tests) -> Result<()>,
    ) -> Self {
        Self { name, needs, run, launcher: None }
    }

    /// For a suite that brings its own private network and `/run`. `launcher` is called outside
    /// any sandbox, so it may build things; its command must run the arguments that are added.
    pub const fn launched_by(self, launcher: fn() -> Result<Command>) -> Self {
        Self { launcher: Some(launcher), ..self }
    }
}

/// Runs tests one after another, and records how each went.
pub struct Tests {
    suite: String,
    filter: String,
    logs: PathBuf,
    failed: usize,
}

impl Tests {
    pub(crate) fn new(suite: &str, filter: &str) -> Result<Self> {
        Ok(Self {
            suite: suite.to_owned(),
            filter: filter.to_owned(),
            logs: sandbox::logs()?,
            failed: 0,
        })
    }

    /// Whether the filter lets a test of this name run.
    pub fn wants(&self, name: &str) -> bool {
        name.contains(&self.filter)
    }

    /// Runs `body` now, unless the filter leaves it out. An error or a panic fails it alone.
    pub fn test(&mut self, name: &str, body: impl FnOnce() -> Result<()>) {
        if self.wants(name) {
            let (start, began) = (Instant::now(), SystemTime::now());
            let result = catch_panic(body);
            self.record(name, start, began, &result);
        }
    }

    /// Ends a task that ran tests by itself.
    pub(crate) fn conclude(self) -> Result<()> {
        conclude(&fs::read_to_string(self.logs.join(RESULTS))?)
    }

    pub(super) fn run(mut self, suite: &Suite) {
        let (start, began) = (Instant::now(), SystemTime::now());
        let result = catch_panic(|| (suite.run)(&mut self));
        if result.is_err() {
            self.record("setting up", start, began, &result);
        }
    }

    fn record(&mut self, name: &str, start: Instant, began: SystemTime, result: &Result<()>) {
        let line =
            format!("{} {}/{name}", if result.is_ok() { "ok" } else { "FAILED" }, self.suite);
        println!("{line} ({:.1} s)", start.elapsed().as_secs_f64());
        if let Err(error) = result {
            self.failed += 1;
            println!("    {}", format!("{error:#}").replace('\n', "\n    "));
            // The first failures are the telling ones, and all the logs are kept.
            if self.failed <= 3 {
                show_logs(&self.logs, began);
            }
        }
        let results = File::options().create(true).append(true).open(self.logs.join(RESULTS));
        results.and_then(|mut file| writeln!(file, "{line}")).expect("the log folder is writable");
    }
}

/// Prints the failures again and the closing line, and exits with 1 unless all is well.
pub(super) fn conclude(results: &str) -> Result<()> {
    let (passed, failed): (Vec<_>, Vec<_>) =
        results.lines().partition(|line| line.starts_with("ok "));
    ensure!(!results.is_empty(), "no test has such a name; --list names the suites");
    println!();
    failed.iter().for_each(|line| println!("{line}"));
    println!("{} passed, {} failed", passed.len(), failed.len());
    if !failed.is_empty() {
        std::process::exit(1);
    }
    Ok(())
}

fn catch_panic(body: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(anyhow!("it panicked")))
}

/// Prints the end of each log that has been written to since `began`.
fn show_logs(dir: &Path, began: SystemTime) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut logs: Vec<_> = entries
        .filter(|entry| {
            entry.metadata().and_then(|file| file.modified()).is_ok_and(|at| at >= began)
        })
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "log"))
        .collect();
    logs.sort();
    for log in logs {
        print!("    {}:\n{}", log.display(), process::tail(&log));
    }
}
