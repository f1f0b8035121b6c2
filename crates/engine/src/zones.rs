//! Opens the zones of a block's `file`, `auto` and `secondary`, and keeps them up to date.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use arc_swap::ArcSwap;
use portolan_corefile::config::{self, Directive};
use portolan_wire::{Name, NameBuf};
use portolan_zone::{Fault, Folder, LiveZone, Secondary, WatchedFile, ZoneSet};
use tokio::runtime::Handle;
use tokio::task::{JoinSet, spawn_blocking};

use crate::polled::MIN_PERIOD;
use crate::{Gauge, Series, lock};

/// The zones that any block has open. Blocks with the same zone share it, and so a reload of the
/// Corefile loses neither a transferred zone nor the last good version of a file.
#[derive(Default)]
pub struct OpenZones {
    /// The flag tells whether the zone is transferred, which may give it a serial of our own.
    files: Shared<(NameBuf, PathBuf, bool), WatchedFile>,
    secondaries: Shared<(NameBuf, Vec<SocketAddr>), Secondary>,
}

struct Shared<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Shared<K, V> {
    fn get(&self, key: K, open: impl FnOnce() -> V) -> Arc<V> {
        let mut known = lock(&self.0);
        if known.len() == known.capacity() {
            known.retain(|_, value| value.strong_count() > 0);
        }
        let value = known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(open()));
        known.insert(key, Arc::downgrade(&value));
        value
    }
}

/// Reads files for one block.
#[derive(Clone)]
struct Loader {
    open: Arc<OpenZones>,
    transferred: config::Zones,
}

impl Loader {
    /// Returns the file once it is up to date, with its fault if it has one.
    fn load(&self, origin: Name<'_>, path: &Path) -> (Arc<WatchedFile>, Option<Fault>) {
        let is_transferred = self.transferred.covers(origin);
        let key = (origin.to_buf(), path.to_owned(), is_transferred);
        let file = self.open.files.get(key, || WatchedFile::new(path, origin));
        let fault = file.refresh(is_transferred).err();
        (file, fault)
    }
}

/// The zones of one block.
pub struct BlockZones {
    files: Vec<Arc<WatchedFile>>,
    folder: Folder,
    pub secondaries: Vec<Arc<Secondary>>,
    /// Those of `file` and of `secondary`. The folder has those of `auto`.
    sets: [Arc<ArcSwap<ZoneSet>>; 2],
    /// These end when the block is dropped.
    tasks: Mutex<JoinSet<()>>,
}

impl BlockZones {
    /// Reads the block's files. It fails if one of `file` has a fault, and no last good version.
    pub fn new(
        block: &config::Block,
        open: &Arc<OpenZones>,
        runtime: &Handle,
    ) -> Result<Arc<Self>> {
        let transferred = block.transfer.iter().flat_map(|transfer| transfer.zones.0.clone());
        let loader = Loader { open: open.clone(), transferred: transferred.collect() };
        let mut files = Vec::new();
        for directive in &block.file {
            for origin in directive.zones.iter() {
                let (file, fault) = loader.load(origin, &directive.path);
                let may_come = |fault: &Fault| fault.is_missing() && directive.reload.is_some();
                if let Some(fault) =
                    fault.filter(|fault| !may_come(fault) && file.live().pin().is_none())
                {
                    bail!("cannot load the zone {origin} from {fault}");
                }
                files.push(file);
            }
        }
        let mut secondaries = Vec::new();
        for config::Secondary { zones, primaries, .. } in &block.secondary {
            secondaries.extend(zones.iter().map(|origin| {
                let key = (origin.to_buf(), primaries.clone());
                open.secondaries.get(key, || Secondary::new(origin, primaries))
            }));
        }
        let sets = [
            files.iter().map(|file| file.live().clone()).collect(),
            secondaries.iter().map(|secondary| secondary.live().clone()).collect(),
        ];
        let sets = sets.map(|set: ZoneSet| Arc::new(ArcSwap::from_pointee(set)));
        let (folder, tasks) = Default::default();
        let zones = Arc::new(Self { files, folder, secondaries, sets, tasks });

        for directive in block.file.clone() {
            let loader = loader.clone();
            zones.poll(directive.reload, runtime, move |_| {
                directive.zones.iter().for_each(|origin| _ = loader.load(origin, &directive.path));
            });
        }
        if let Some(directive) = block.auto.clone() {
            let period = directive.reload;
            let scan = move |zones: &Self| {
                zones.folder.refresh(&directive, |origin, path| loader.load(origin, path).0);
            };
            scan(&zones);
            zones.poll(period, runtime, scan);
        }
        Ok(zones)
    }

    /// Calls `work` on a blocking thread after each `period`, if there is one.
    fn poll(
        self: &Arc<Self>,
        period: Option<Duration>,
        runtime: &Handle,
        work: impl Fn(&Self) + Send + Sync + 'static,
    ) {
        let Some(period) = period else { return };
        let (zones, work) = (Arc::downgrade(self), Arc::new(work));
        self.spawn(runtime, async move {
            loop {
                tokio::time::sleep(period.max(MIN_PERIOD)).await;
                let (Some(zones), work) = (zones.upgrade(), work.clone()) else { return };
                _ = spawn_blocking(move || work(&zones)).await;
            }
        });
    }

    fn spawn(&self, runtime: &Handle, task: impl Future<Output = ()> + Send + 'static) {
        lock(&self.tasks).spawn_on(task, runtime);
    }

    /// Begins to follow the primaries of each `secondary`.
    pub fn follow_primaries(&self, runtime: &Handle) {
        self.secondaries.iter().for_each(|zone| self.spawn(runtime, zone.clone().follow()));
    }

    /// The zones that one of the three directives serves.
    pub fn of(&self, directive: Directive) -> &Arc<ArcSwap<ZoneSet>> {
        match directive {
            Directive::File => &self.sets[0],
            Directive::Secondary => &self.sets[1],
            _ => self.folder.served(),
        }
    }

    /// Every zone in the order of the directives, even if it has not loaded, with its file if any.
    pub fn all(&self) -> Vec<(Arc<LiveZone>, Option<PathBuf>)> {
        let found = self.folder.files();
        let files = self.files.iter().chain(&found);
        let files = files.map(|file| (file.live().clone(), Some(file.path().into())));
        files.chain(self.secondaries.iter().map(|zone| (zone.live().clone(), None))).collect()
    }

    /// The zone of exactly this name that the first of the directives serves.
    pub fn named(&self, origin: Name<'_>) -> Option<Arc<LiveZone>> {
        let lowercase = origin.to_lowercase();
        [Directive::File, Directive::Auto, Directive::Secondary].into_iter().find_map(|directive| {
            let set = self.of(directive).load();
            set.closest(lowercase.as_name()).filter(|zone| zone.origin() == origin).cloned()
        })
    }

    /// The state of each zone.
    pub fn gauges(&self) -> Vec<Gauge> {
        let mut gauges = Vec::new();
        for (live, _) in self.all() {
            let gauge = |name, help, value| (series(name, help, live.origin()), value);
            let help = "1 if the last attempt to read or transfer the zone failed.";
            gauges.push(gauge("portolan_zone_failing", help, u8::from(live.is_failing()).into()));
            let zone = live.load();
            let records = zone.as_ref().map_or(0, |zone| zone.record_count());
            gauges.push(gauge("portolan_zone_records", "Records that are served.", records as f64));
            gauges.extend(zone.map(|zone| serial_gauge(zone.origin(), zone.soa().serial)));
        }
        gauges
    }

    /// Takes a NOTIFY, and returns whether it came from a primary of that zone.
    pub fn notify(&self, origin: Name<'_>, from: IpAddr) -> bool {
        self.secondaries
            .iter()
            .rev()
            .any(|zone| zone.live().origin() == origin && zone.notify(from))
    }
}

pub fn serial_gauge(zone: Name<'_>, serial: u32) -> Gauge {
    (series("portolan_zone_serial", "The serial that is served.", zone), serial.into())
}

fn series(name: &'static str, help: &'static str, zone: Name<'_>) -> Series {
    Series::new(name, help, &[("zone", &zone.to_string())])
}
