//! The zones that outlive a block, because another block or the next configuration has them too.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use portolan_wire::{Name, NameBuf};

use crate::{LiveZone, Secondary, WatchedFile, lock};

/// The zones that any block has open. Blocks with the same zone share it, and so a reload of the
/// Corefile loses neither a transferred zone nor the last good version of a file.
#[derive(Default)]
pub struct OpenZones {
    /// Only a zone that is transferred gets a substitute serial, so the key says whether it is.
    pub(super) files: Shared<(NameBuf, PathBuf, bool), WatchedFile>,
    /// A primary may give each TSIG key another view, so each key's name has its own copy.
    pub(super) secondaries: Shared<(NameBuf, Vec<SocketAddr>, Option<NameBuf>), Secondary>,
    /// When the first configuration began to follow its primaries.
    began: OnceLock<Instant>,
}

/// A server that has just started is not ready for this long, unless its primaries answer or fail sooner.
const FIRST_TRANSFER_WAIT: Duration = Duration::from_secs(5);

impl OpenZones {
    /// Starts the clock of [`Self::awaits_first_transfer`]. Only the first call counts.
    pub fn note_start(&self) {
        self.began.get_or_init(Instant::now);
    }

    /// Has every copy of a zone check its primaries, since a NOTIFY reaches only one block.
    pub(super) fn notify(&self, origin: Name<'_>) {
        let known = lock(&self.secondaries.0);
        let copies = known.iter().filter(|((zone, ..), _)| zone.as_name() == origin);
        copies.filter_map(|(_, copy)| copy.upgrade()).for_each(|copy| copy.notify());
    }

    /// Whether the server has just started, and a zone of `secondary` has neither loaded nor failed.
    pub fn awaits_first_transfer(&self) -> bool {
        let is_untried = |zone: &LiveZone| !zone.is_current() && !zone.is_failing();
        self.began.get().is_none_or(|began| began.elapsed() < FIRST_TRANSFER_WAIT)
            && lock(&self.secondaries.0)
                .values()
                .filter_map(Weak::upgrade)
                .any(|zone| is_untried(zone.live()))
    }
}

pub(super) struct Shared<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Shared<K, V> {
    pub fn get(&self, key: K, open: impl FnOnce() -> V) -> Arc<V> {
        let mut known = lock(&self.0);
        if known.len() == known.capacity() {
            known.retain(|_, value| value.strong_count() > 0);
        }
        let value = known.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(open()));
        known.insert(key, Arc::downgrade(&value));
        value
    }
}
