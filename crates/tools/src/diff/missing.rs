//! Finds the files that a Corefile names and this machine lacks. The old server may have them, and
//! their names would then never be asked for.

use std::collections::BTreeSet;

use anyhow::Result;
use portolan_wire::DNS_PORT;

use crate::mounted::Mounted;

/// Each as the pod would name it.
pub fn files(corefile: &Mounted) -> Result<Vec<String>> {
    let loaded = corefile.load(DNS_PORT)?;
    let paths = loaded.config.blocks.iter().flat_map(|block| {
        let hosts = block.hosts.iter().map(|hosts| &hosts.path);
        let zones = block.file.iter().map(|file| &file.path);
        hosts.chain(zones).chain(block.auto.iter().map(|auto| &auto.directory))
    });
    let absent = paths.filter(|path| !path.exists()).map(|path| path.display().to_string());
    let all = absent.chain(loaded.empty_globs).map(|path| corefile.as_in_pod(path));
    Ok(BTreeSet::from_iter(all).into_iter().collect())
}
