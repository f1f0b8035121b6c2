//! Writes the record out: to its file, to the log, and in the end to its heir.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use portolan_admin::uses::LogLine;
use portolan_host::interfaces;
use portolan_usage::{LedgerCopy, Lineage, SavedRecord};
use tracing::{info, warn};

use super::handover;
use super::recorder::{Recorder, now, until_multiple};
use crate::{lock, output};

const FILE: &str = "uses.record";

/// A record is saved this often, or less often if that would write more bytes a second than this.
const SAVE_PERIOD: u64 = 10;
const SAVE_RATE: usize = 100_000;

/// How long one period's lines may wait for a slow reader of the log.
const LOG_PATIENCE: Duration = Duration::from_secs(5);

pub struct Keeper {
    recorder: &'static Recorder,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// Held by the one process that uses the directory's record. Another waits for its turn.
    lock: Option<File>,
    saved_at: u32,
    logged_at: u32,
    /// Whether a failure to save has been reported.
    has_warned: bool,
    is_finished: bool,
}

impl Keeper {
    pub fn new(recorder: &'static Recorder) -> Self {
        Self {
            recorder,
            progress: Mutex::new(Progress { logged_at: now(), ..Progress::default() }),
        }
    }

    pub fn run(&self) {
        let log_period = self.recorder.options.log_period.map(|period| period.as_secs().max(1));
        loop {
            let mut progress = lock(&self.progress);
            if progress.is_finished {
                return;
            }
            let (now, bytes) = (now(), self.recorder.state().ledger.bytes());
            let turn = |time: u32| log_period.map(|period| u64::from(time) / period);
            let logs = turn(now) != turn(progress.logged_at);
            if logs {
                drop(self.recorder.collect(u32::MAX));
                self.log(&mut progress);
            }
            // Lines that were logged and not saved would be logged again after a crash.
            if logs || now.abs_diff(progress.saved_at) as usize >= bytes / SAVE_RATE {
                self.save(&mut progress, false);
            }
            drop(progress);
            self.recorder.restored.get_or_init(|| ());
            let periods = log_period.into_iter().chain([SAVE_PERIOD]);
            std::thread::sleep(periods.map(until_multiple).min().unwrap_or_default());
        }
    }

    pub fn finish(&self, more_heirs: Vec<SocketAddr>) {
        let mut progress = lock(&self.progress);
        // A process must have read the saved record before it can hand that over.
        if progress.lock.is_none() {
            self.save(&mut progress, false);
        }
        progress.is_finished = true;
        self.recorder.close();
        self.recorder.collect(0).has_changed = true;
        if self.recorder.options.log_period.is_some() {
            self.log(&mut progress);
        }
        self.save(&mut progress, true);
        let (copy, lineage) = self.copy(true);
        if handover::send(&self.recorder.options.heirs, more_heirs, &copy, &lineage)
            && let Some(directory) = &self.recorder.options.directory
            && progress.lock.is_some()
        {
            // The container may start again, and its lookups would then count twice.
            _ = fs::remove_file(directory.join(FILE));
        }
    }

    fn copy(&self, is_final: bool) -> (LedgerCopy, Lineage) {
        let mut addresses = if is_final { interfaces::addresses() } else { Vec::new() };
        addresses.retain(|address| !address.is_loopback());
        let mut state = self.recorder.state();
        state.has_changed = false;
        (state.ledger.copy(), Lineage { is_final, addresses, ..state.lineage.clone() })
    }

    fn save(&self, progress: &mut Progress, is_final: bool) {
        let Some(directory) = &self.recorder.options.directory else { return };
        let result = self.try_save(directory, progress, is_final);
        if let Err(error) = &result {
            self.recorder.state().has_changed = true;
            if !progress.has_warned {
                warn!(
                    "The record of uses will not survive a restart: cannot save it in {}: {error}",
                    directory.display()
                );
            }
        }
        progress.has_warned = result.is_err();
    }

    fn try_save(
        &self,
        directory: &Path,
        progress: &mut Progress,
        is_final: bool,
    ) -> io::Result<()> {
        let path = directory.join(FILE);
        let create = |extension| {
            let mut options = File::options();
            options.write(true).create(true).truncate(true).mode(0o600);
            options.open(path.with_extension(extension))
        };
        if progress.lock.is_none() {
            fs::create_dir_all(directory)?;
            let file = create("lock")?;
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) => return Ok(()),
                locked => locked?,
            }
            self.restore(&path)?;
            progress.lock = Some(file);
        }
        if self.recorder.state().has_changed {
            let ((copy, lineage), mut file) = (self.copy(is_final), BufWriter::new(create("new")?));
            copy.write(&lineage, &mut file)?;
            file.into_inner()?.sync_data()?;
            fs::rename(path.with_extension("new"), &path)?;
            progress.saved_at = now();
        }
        Ok(())
    }

    fn restore(&self, path: &Path) -> io::Result<()> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => read?,
        };
        match SavedRecord::read(&bytes) {
            Ok(saved) => {
                self.recorder.absorb(&saved, None);
                info!("Restored the record of uses from {}", path.display());
            }
            Err(error) => {
                warn!("Set aside the record of uses {}: {error}", path.display());
                fs::rename(path, path.with_extension("unread"))?;
                self.recorder.state().lineage.gap_until = Some(now());
            }
        }
        Ok(())
    }

    /// Writes a line for each pair that has been used since the last time.
    fn log(&self, progress: &mut Progress) {
        let (start, end) = (u64::from(progress.logged_at), now());
        progress.logged_at = end;
        let (server, deadline) = (output::host(), Instant::now() + LOG_PATIENCE);
        let workloads = self.recorder.state().ledger.workloads();
        for workload in workloads {
            let uses = self.recorder.state().ledger.take_unlogged(&workload);
            for mut used in uses {
                let start = start.min(used.last);
                used.first = used.first.max(start);
                used.pods.retain(|pod| pod.last >= start);
                used.addresses.retain(|given| given.last >= start);
                used.decisions.retain(|decision| decision.last >= start);
                let seconds = u64::from(end).saturating_sub(start).max(1);
                let (portolan_use, server) = (LogLine::VERSION, server.clone());
                let line = LogLine { portolan_use, server, start, seconds, used };
                output::patient_line(serde_json::to_string(&line).unwrap_or_default(), deadline);
            }
        }
    }
}
