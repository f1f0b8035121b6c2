//! The zone files in the folder of an `auto` directive.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use portolan_corefile::config::Auto;
use portolan_wire::{Name, NameBuf};
use tracing::{info, warn};

use crate::{WatchedFile, ZoneSet, lock};

/// How many files and folders are looked at, and how deeply. Links may form a cycle.
const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 8;

/// Finds the file of each zone that the directive could be asked about. Of several for one zone, it
/// takes the first by path.
pub fn zone_files(directive: &Auto) -> io::Result<BTreeMap<NameBuf, PathBuf>> {
    let mut paths = Vec::new();
    walk(&directive.directory, 0, &mut 0, &mut paths)?;
    paths.sort_unstable_by(|a, b| b.cmp(a));
    let is_asked = |origin: Name<'_>| {
        directive.zones.iter().any(|zone| origin.is_within(zone) || zone.is_within(origin))
    };
    let zones = paths.into_iter().filter_map(|path| {
        let origin = directive.origin_of(path.file_name()?.to_str()?)?.to_ascii_lowercase();
        let origin = origin.parse::<NameBuf>().ok()?;
        is_asked(origin.as_name()).then_some((origin, path))
    });
    Ok(zones.collect())
}

fn walk(folder: &Path, depth: usize, seen: &mut usize, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        *seen += 1;
        if *seen > MAX_ENTRIES {
            return Err(io::Error::other(format!("it holds more than {MAX_ENTRIES} files")));
        }
        // A ConfigMap's volume links each file to a copy in a folder such as `..data`.
        if entry.file_name().as_encoded_bytes().starts_with(b"..") {
            continue;
        }
        let path = entry.path();
        if !path.is_dir() {
            files.extend(path.exists().then_some(path));
        } else if depth < MAX_DEPTH {
            match walk(&path, depth + 1, seen, files) {
                // A volume's `lost+found` is closed to us.
                Err(e) if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => {
                }
                walked => walked?,
            }
        }
    }
    Ok(())
}

/// Keeps a set of zones up to date with the files in a folder.
#[derive(Default)]
pub struct Folder {
    served: Arc<ArcSwap<ZoneSet>>,
    last: Mutex<Scan>,
}

#[derive(Default)]
struct Scan {
    files: BTreeMap<NameBuf, Arc<WatchedFile>>,
    error: Option<String>,
}

impl Folder {
    /// Gives the zones that have loaded.
    pub fn served(&self) -> &Arc<ArcSwap<ZoneSet>> {
        &self.served
    }

    /// Returns every zone file that the last scan found, whether or not it loaded.
    pub fn files(&self) -> Vec<Arc<WatchedFile>> {
        lock(&self.last).files.values().cloned().collect()
    }

    /// Scans the folder, and has `load` bring each of its files up to date. `load` is given the zone
    /// and the path. The zones stay as they are while the folder cannot be read.
    pub fn refresh(&self, directive: &Auto, load: impl Fn(Name<'_>, &Path) -> Arc<WatchedFile>) {
        let load = |(origin, path): (NameBuf, PathBuf)| {
            let file = load(origin.as_name(), &path);
            (origin, file)
        };
        let found = zone_files(directive).map(|found| found.into_iter().map(load).collect());
        let mut last = lock(&self.last);
        let files: BTreeMap<_, _> = match found {
            Ok(files) => files,
            Err(error) => {
                let text = format!("cannot read {}: {error}", directive.directory.display());
                if last.error.replace(text.clone()).as_ref() != Some(&text) {
                    warn!("plugin/auto: {text}");
                }
                return;
            }
        };
        for gone in last.files.keys().filter(|origin| !files.contains_key(origin)) {
            info!("plugin/auto: {gone} has no file any more, so it is not served");
        }
        let zones = files.values().map(|file| file.live().clone());
        self.served.store(Arc::new(zones.filter(|zone| zone.pin().is_some()).collect()));
        *last = Scan { files, error: None };
    }
}
