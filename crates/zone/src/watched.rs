//! A zone file that is read again when it changes.
//!
//! An edit that leaves the serial behind would never reach the secondaries, so such a version is
//! served with a substitute serial. A restart forgets that serial, but the secondaries still have it.
//! Its SOA record is therefore marked, and [`WatchedFile::overtake`] knows the mark again.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use portolan_host::Stamps;
use portolan_wire::Name;
use tracing::{info, warn};

use crate::file::{open, parse};
use crate::{Fault, LiveZone, Loaded, Soa, Zone, is_newer, lock};

/// Keeps one zone up to date with its file, and with the files that it includes.
pub struct WatchedFile {
    path: PathBuf,
    live: Arc<LiveZone>,
    is_transferred: bool,
    /// The digest of the last good version, as it was written.
    version: AtomicU64,
    last: Mutex<Attempt>,
}

#[derive(Default)]
struct Attempt {
    stamps: Stamps,
    fault: Option<Fault>,
    /// What the last good version's SOA record says in the file.
    written: Soa,
}

impl WatchedFile {
    /// Reads nothing until [`Self::refresh`]. Only a zone that `is_transferred` gets substitute serials.
    pub fn new(path: &Path, origin: Name<'_>, is_transferred: bool) -> Self {
        let (live, (version, last)) = (LiveZone::new(origin), Default::default());
        Self { path: path.into(), live, is_transferred, version, last }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the zone that it keeps up to date.
    pub fn live(&self) -> &Arc<LiveZone> {
        &self.live
    }

    /// Reads the zone if any of its files has changed. A fault leaves the last good zone in place, and
    /// is logged once.
    pub fn refresh(&self) -> Result<(), Fault> {
        let mut last = lock(&self.last);
        if last.stamps.is_stale() {
            let mut stamps = Stamps::default();
            let loaded = parse(&self.path, self.live.origin(), &mut |path| {
                stamps.note(path);
                open(path).inspect_err(|error| stamps.note_error(error))
            });
            let fault = loaded.map(|loaded| self.publish(loaded, &mut last.written)).err();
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
            (last.stamps, last.fault) = (stamps, fault);
        }
        last.fault.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    /// Serves a higher serial if a secondary's SOA record differs from the file's, and the
    /// secondary would not see ours as newer.
    pub(crate) fn overtake(&self, theirs: Soa) {
        let last = lock(&self.last);
        let is_as_written = Soa { serial: theirs.serial, ..last.written } == theirs;
        let zone = self.live.load().filter(|zone| !is_as_written && self.may_substitute(zone));
        let Some(zone) = zone else { return };
        // A secondary that has just copied our own substitute is not ahead.
        if zone.soa() != theirs && !is_newer(zone.soa().serial, theirs.serial) {
            let mut zone = Zone::clone(&zone);
            self.substitute(&mut zone, last.written, theirs.serial);
            self.live.replace(Some(zone));
        }
    }

    /// Another serial would break the signature of a signed zone's SOA record.
    fn may_substitute(&self, zone: &Zone) -> bool {
        self.is_transferred && !zone.is_signed()
    }

    /// Gives `zone` the serial after `taken`. The mark is one more second of expire time.
    fn substitute(&self, zone: &mut Zone, written: Soa, taken: u32) {
        let serial = taken.wrapping_add(1);
        zone.set_soa(Soa {
            serial,
            expire: written.expire.checked_add(1).unwrap_or(u32::MAX - 1),
            ..written
        });
        warn!(
            "plugin/file: {} changed, but its serial {} did not advance past {taken}. \
             Secondaries are told {serial}, so write a higher one",
            self.path.display(),
            written.serial
        );
    }

    fn publish(&self, Loaded { mut zone, notices }: Loaded, written: &mut Soa) {
        let (origin, path, version) = (self.live.origin(), self.path.display(), zone.digest());
        let served = self.live.load().map(|old| old.soa().serial);
        if served.is_some() && version == self.version() {
            return;
        }
        *written = zone.soa();
        if let Some(served) = served.filter(|&served| !is_newer(written.serial, served)) {
            if self.may_substitute(&zone) {
                self.substitute(&mut zone, *written, served);
            } else if self.is_transferred {
                warn!(
                    "plugin/file: {path} changed, but its serial {} did not advance past {served}. \
                     No secondary will copy it until you write a higher one",
                    written.serial
                );
            }
        }
        notices.iter().for_each(|notice| warn!("plugin/file: {notice}"));
        let (records, serial) = (zone.record_count(), zone.soa().serial);
        self.live.replace(Some(zone));
        self.version.store(version, Relaxed);
        info!("plugin/file: loaded {origin} from {path}: serial {serial}, {records} records");
    }
}
