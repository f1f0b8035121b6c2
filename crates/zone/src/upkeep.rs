//! Opens the zones of a block's `file`, `auto` and `secondary`, and keeps them up to date.

mod notifying;
mod open;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use arc_swap::ArcSwap;
use portolan_corefile::config::{self, Directive, KeyChoice, TsigKey, TsigKeys};
use portolan_host::poll;
use portolan_wire::Name;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

pub use self::notifying::GeneratedZone;
pub use self::open::OpenZones;
use crate::{Fault, Folder, LiveZone, Secondary, Signature, WatchedFile, ZoneSet, lock};

/// Reads files for one block.
#[derive(Clone)]
struct Loader {
    open: Arc<OpenZones>,
    transfers: Arc<[config::Transfer]>,
}

impl Loader {
    /// Returns the file once it is up to date, with its fault if it has one.
    fn load(&self, origin: Name<'_>, path: &Path) -> (Arc<WatchedFile>, Option<Fault>) {
        let is_transferred = closest_rule(&self.transfers, origin).is_some();
        let key = (origin.to_buf(), path.to_owned(), is_transferred);
        let file = self.open.files.get(key, || WatchedFile::new(path, origin, is_transferred));
        let fault = file.refresh().err();
        (file, fault)
    }
}

/// The first of the `transfer` directives whose zone is the closest.
fn closest_rule<'a>(rules: &'a [config::Transfer], zone: Name<'_>) -> Option<&'a config::Transfer> {
    let closeness = |rule: &config::Transfer| Some(rule.zones.closest(zone)?.as_bytes().len());
    let covering = rules.iter().rev().filter_map(|rule| Some((closeness(rule)?, rule)));
    covering.max_by_key(|(closeness, _)| *closeness).map(|(_, rule)| rule)
}

/// The zones of one block, and its TSIG keys.
pub struct BlockZones {
    files: Vec<Arc<WatchedFile>>,
    folder: Folder,
    /// Each comes with the key that it signs with.
    pub secondaries: Vec<(Arc<Secondary>, Option<Arc<TsigKey>>)>,
    /// The keys of its `tsig`.
    pub keys: TsigKeys,
    transfers: Arc<[config::Transfer]>,
    open: Arc<OpenZones>,
    /// The zones of `file` and of `secondary`. Those of `auto` are in `folder`.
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
        let keys = TsigKeys::load(block)?;
        let loader = Loader { open: open.clone(), transfers: block.transfer[..].into() };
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
        for config::Secondary { zones, primaries, key, .. } in &block.secondary {
            let key = key.as_ref().and_then(|choice| keys.chosen(choice)).map(Arc::new);
            secondaries.extend(zones.iter().map(|origin| {
                let id =
                    (origin.to_buf(), primaries.clone(), key.as_ref().map(|key| key.name.clone()));
                (open.secondaries.get(id, || Secondary::new(origin, primaries)), key.clone())
            }));
        }
        let sets = [
            files.iter().map(|file| file.live().clone()).collect(),
            secondaries.iter().map(|(secondary, _)| secondary.live().clone()).collect(),
        ];
        let sets = sets.map(|set: ZoneSet| Arc::new(ArcSwap::from_pointee(set)));
        let (folder, tasks) = Default::default();
        let Loader { open, transfers } = loader.clone();
        let zones =
            Arc::new(Self { files, folder, secondaries, keys, transfers, open, sets, tasks });

        for directive in block.file.clone() {
            let (Some(period), loader) = (directive.reload, loader.clone()) else { continue };
            poll(&zones, period, runtime, move |_| {
                directive.zones.iter().for_each(|origin| _ = loader.load(origin, &directive.path));
            });
        }
        if let Some(directive) = block.auto.clone() {
            let period = directive.reload;
            let scan = move |zones: &Self| {
                zones.folder.refresh(&directive, |origin, path| loader.load(origin, path).0);
            };
            scan(&zones);
            if let Some(period) = period {
                poll(&zones, period, runtime, scan);
            }
        }
        Ok(zones)
    }

    /// Begins to follow the primaries of each `secondary`.
    pub fn follow_primaries(&self, runtime: &Handle) {
        for (zone, key) in self.secondaries.iter().cloned() {
            lock(&self.tasks).spawn_on(zone.follow(key), runtime);
        }
    }

    /// The `transfer` directive that decides who may copy `zone`.
    pub fn transfer_rule(&self, zone: Name<'_>) -> Option<&config::Transfer> {
        closest_rule(&self.transfers, zone)
    }

    /// The key that a `key` option of the block names.
    pub fn key(&self, choice: &Option<KeyChoice>) -> Option<TsigKey> {
        self.keys.chosen(choice.as_ref()?)
    }

    /// The files of `file`, and then those of `auto`.
    fn files(&self) -> Vec<Arc<WatchedFile>> {
        [self.files.clone(), self.folder.files()].concat()
    }

    /// The zones of `file`, `secondary` or `auto`.
    pub fn of(&self, directive: Directive) -> &Arc<ArcSwap<ZoneSet>> {
        match directive {
            Directive::File => &self.sets[0],
            Directive::Secondary => &self.sets[1],
            _ => self.folder.served(),
        }
    }

    /// Every zone in the order of the directives, even if it has not loaded, with its file if any.
    pub fn all(&self) -> Vec<(Arc<LiveZone>, Option<PathBuf>)> {
        let files = self.files().into_iter();
        let files = files.map(|file| (file.live().clone(), Some(file.path().into())));
        files.chain(self.secondaries.iter().map(|(zone, _)| (zone.live().clone(), None))).collect()
    }

    /// The zone with exactly this origin, from the first directive that serves it.
    pub fn named(&self, origin: Name<'_>) -> Option<Arc<LiveZone>> {
        let lowercase = origin.to_lowercase();
        [Directive::File, Directive::Auto, Directive::Secondary].into_iter().find_map(|directive| {
            let set = self.of(directive).load();
            set.closest(lowercase.as_name()).filter(|zone| zone.origin() == origin).cloned()
        })
    }

    /// Takes a NOTIFY, and returns whether it has the address or the key of that zone's primary.
    pub fn notify(&self, origin: Name<'_>, from: IpAddr, signature: Option<&Signature>) -> bool {
        let is_signed_by = |key: &TsigKey| signature.is_some_and(|signature| signature.is_by(key));
        let is_expected = self.secondaries.iter().any(|(zone, key)| {
            zone.live().origin() == origin
                && (zone.has_primary(from) || key.as_deref().is_some_and(is_signed_by))
        });
        if is_expected {
            self.open.notify(origin);
        }
        is_expected
    }
}
