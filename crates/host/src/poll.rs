//! Notices that files have changed.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

/// No file is checked for changes more often than this.
const MIN_PERIOD: Duration = Duration::from_millis(10);

/// Calls `work` on a blocking thread after each `period`, until `owner` is dropped.
pub fn poll<T: Send + Sync + 'static>(
    owner: &Arc<T>,
    period: Duration,
    runtime: &Handle,
    work: impl Fn(&T) + Send + Sync + 'static,
) {
    let (owner, work) = (Arc::downgrade(owner), Arc::new(work));
    runtime.spawn(async move {
        loop {
            tokio::time::sleep(period.max(MIN_PERIOD)).await;
            let (Some(owner), work) = (owner.upgrade(), work.clone()) else { return };
            _ = spawn_blocking(move || work(&owner)).await;
        }
    });
}

/// How some files looked when they were last read. The default is that of no read yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamps {
    files: Vec<(PathBuf, Stamp)>,
    errno: Option<i32>,
}

/// A file's inode, size and time of change, or `None` if it cannot be found.
type Stamp = Option<(u64, u64, i64, i64)>;

impl Stamps {
    /// Call it just before `path` is read, so that a change during the read is not missed.
    pub fn note(&mut self, path: &Path) {
        self.files.push((path.to_owned(), stamp(path)));
    }

    /// A system error may pass though the file stays the same, so it is retried. A fault in the
    /// text is not.
    pub fn note_error(&mut self, error: &io::Error) {
        self.errno = error.raw_os_error();
    }

    /// Whether the files must be read again.
    pub fn is_stale(&self) -> bool {
        self.files.is_empty()
            || self.errno.is_some()
            || self.files.iter().any(|(path, old)| stamp(path) != *old)
    }
}

/// Follows links, so the stamp changes when the kubelet swaps a ConfigMap's files.
fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_or_a_system_error_is_read_again_and_a_fault_in_the_text_is_not() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut stamps = Stamps::default();
        assert!(stamps.is_stale());
        stamps.note(file.path());
        stamps.note_error(&rustix::io::Errno::MFILE.into());
        assert!(stamps.is_stale());
        stamps.note_error(&io::Error::other("line 1 is wrong"));
        assert!(!stamps.is_stale());
        std::fs::write(file.path(), "longer").unwrap();
        assert!(stamps.is_stale());
    }
}
