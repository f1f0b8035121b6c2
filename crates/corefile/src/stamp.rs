//! Tells whether a file that a Corefile names has changed, without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A file's inode, size and time of change, or `None` if it cannot be found.
pub type Stamp = Option<(u64, u64, i64, i64)>;

/// Follows links, so the stamp changes when the kubelet swaps a ConfigMap's files.
pub fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
