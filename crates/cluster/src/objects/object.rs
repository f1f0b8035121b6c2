//! What every kind of object that is watched can do.

use portolan_records::{Change, Key, Kind, Object};

use super::Metadata;

pub(crate) trait KubernetesObject: Sized {
    const KIND: Kind;

    fn metadata(&self) -> &Metadata;

    /// `None` if it can give no record. A value that makes no sense is left out, and described in `odd`.
    fn convert(self, key: Key, odd: &mut Vec<String>) -> Option<Object>;

    /// An object that gives no record may have given some before, so it becomes a deletion.
    fn into_change(self, odd: &mut Vec<String>) -> Change {
        let key = self.metadata().key(Self::KIND);
        self.convert(key.clone(), odd).map_or(Change::Delete(Self::KIND, key), Change::Put)
    }
}
