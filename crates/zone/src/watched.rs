//! A zone file that is read again when it changes.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use portolan_corefile::{Stamp, stamp};
use portolan_wire::Name;
use tracing::{info, warn};

use crate::file::{open, parse};
use crate::{Fault, LiveZone, Loaded, is_newer};

/// This keeps one zone up to date with its file, and with the files that it includes.
pub struct WatchedFile {
    path: PathBuf,
    live: Arc<LiveZone>,
    last: Mutex<Attempt>,
}

#[derive(Default)]
struct Attempt {
    /// How each file looked just before it was read.
    files: Vec<(PathBuf, Stamp)>,
    fault: Option<Fault>,
}

impl WatchedFile {
    /// Reads nothing until [`Self::refresh`].
    pub fn new(path: &Path, origin: Name<'_>) -> Self {
        Self { path: path.into(), live: LiveZone::new(origin), last: Mutex::default() }
    }

    /// Returns the file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the zone that it keeps up to date.
    pub fn live(&self) -> &Arc<LiveZone> {
        &self.live
    }

    /// Reads the zone if any of its files has changed. A fault leaves the last good zone in place, and
    /// is logged once. If the zone `is_transferred`, its serial advances even if the file's did not.
    pub fn refresh(&self, is_transferred: bool) -> Result<(), Fault> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |(path, old): &(PathBuf, Stamp)| stamp(path) == *old;
        // An error of the system may pass though the file stays the same. A fault in the text cannot.
        let cause = last.fault.as_ref().and_then(|fault| fault.cause);
        let may_pass = cause.is_some_and(|kind| kind != ErrorKind::Other);
        if last.files.is_empty() || may_pass || !last.files.iter().all(is_same) {
            let mut files = Vec::new();
            let loaded = parse(&self.path, self.live.origin(), &mut |path| {
                files.push((path.to_owned(), stamp(path)));
                open(path)
            });
            let fault = loaded.map(|loaded| self.publish(loaded, is_transferred)).err();
            if let Some(fault) = fault.as_ref().filter(|&new| Some(new) != last.fault.as_ref()) {
                let origin = self.live.origin();
                match self.live.load().map(|kept| kept.soa().serial) {
                    Some(serial) => {
                        warn!("plugin/file: {origin} stays at serial {serial}: {fault}")
                    }
                    None => warn!("plugin/file: cannot load {origin} from {fault}"),
                }
            }
            self.live.set_failing(fault.is_some());
            *last = Attempt { files, fault };
        }
        last.fault.clone().map_or(Ok(()), Err)
    }

    fn publish(&self, Loaded { mut zone, notices }: Loaded, is_transferred: bool) {
        let (origin, path, written) = (self.live.origin(), self.path.display(), zone.soa().serial);
        if let Some(old) = self.live.load() {
            let served = old.soa().serial;
            let is_behind = is_transferred && !is_newer(written, served);
            if (is_behind || written == served) && old.digest() == zone.digest() {
                return;
            }
            if is_behind {
                zone.set_serial(served.wrapping_add(1));
                warn!(
                    "plugin/file: {path} changed, but its serial {written} did not advance. \
                     Secondaries are told {} until the next restart, so write a higher one",
                    zone.soa().serial
                );
            }
        }
        notices.iter().for_each(|notice| warn!("plugin/file: {notice}"));
        let (records, serial) = (zone.record_count(), zone.soa().serial);
        self.live.replace(Some(zone));
        info!("plugin/file: loaded {origin} from {path}: serial {serial}, {records} records");
    }
}
