//! `file` serves zones from a zone file.

use std::path::PathBuf;
use std::time::Duration;

use super::Block;
use crate::line::{Line, Options};
use crate::values::Zones;

pub(super) const DEFAULT_RELOAD: Option<Duration> = Some(Duration::from_secs(60));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// The records are read from this file.
    pub path: PathBuf,
    /// The file is read once for each of these zones, with the zone as its origin.
    pub zones: Zones,
    /// The file is checked for changes this often. With `None`, it is read once.
    pub reload: Option<Duration>,
    /// A name with no records in these zones goes on to the next directive.
    pub fallthrough: Zones,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<File> = &[
        ("reload", |file, line| file.reload = line.period()),
        // Every change to the file is loaded, whatever its serial.
        ("reload_by_mtime", |_, _| {}),
        ("fallthrough", |file, line| file.fallthrough = line.zones_or_root()),
        ("upstream", |_, line| line.rest = &[]),
    ];
    let mut file = File {
        path: line.path(),
        zones: line.zones_or_block(),
        // CoreDNS carries `reload` over from one `file` to the next.
        reload: block.file.last().map_or(DEFAULT_RELOAD, |earlier| earlier.reload),
        fallthrough: Zones::default(),
    };
    line.options(&mut file, OPTIONS);
    for earlier in &mut block.file {
        if let Some(zone) = earlier.zones.0.iter().find(|zone| file.zones.0.contains(zone)) {
            let path = earlier.path.display();
            line.notice(format!("{zone} is already read from {path}; this file overrides it"));
        }
        earlier.zones.0.retain(|zone| !file.zones.0.contains(zone));
    }
    block.file.push(file);
}
