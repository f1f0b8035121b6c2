//! How far a resource has been read, and whether etcd still has that history.

use portolan_records::{Change, Key};

use super::requests::{Freshness, Probe};
use crate::protobuf::Item;

#[derive(Clone, Debug, Default)]
pub(super) struct Position {
    pub version: u64,
    /// The object that was written last, and its version. A restored etcd loses that write first.
    last_written: Option<(Key, u64)>,
}

impl Position {
    /// Returns whether `version` is progress.
    pub fn advance(&mut self, version: &str) -> bool {
        let before = self.version;
        self.version = before.max(version.parse().unwrap_or_default());
        self.version > before
    }

    pub fn note(&mut self, item: &Item) {
        match (&item.change, item.version.parse()) {
            (Some(Change::Put(object)), Ok(version))
                if self.last_written.as_ref().is_none_or(|(_, last)| version > *last) =>
            {
                self.last_written = Some((object.key(), version));
            }
            (Some(Change::Delete(_, key)), _) => {
                self.last_written.take_if(|(last, _)| last == key);
            }
            _ => {}
        }
    }

    pub fn forget_last_written(&mut self) {
        self.last_written = None;
    }

    pub fn last_written(&self) -> Option<&Key> {
        self.last_written.as_ref().map(|(key, _)| key)
    }

    /// The list that is needed if a probe for [`Self::last_written`] shows that etcd may have been
    /// restored. The API server accepts a version from a lost history without complaint.
    pub fn list_needed(&self, probe: Probe) -> Option<Freshness> {
        if probe.revision < self.version {
            return Some(Freshness::Consistent);
        }
        // New writes may have taken a restored etcd past our version. So the object must be at the
        // version that we saw, or a later one. If it is gone, a deletion cannot be told from a restore.
        let (_, written) = self.last_written.as_ref()?;
        let fits = probe.object.is_some_and(|found| found == *written || found > self.version);
        (!fits).then_some(Freshness::NotOlderThan(self.version))
    }
}
