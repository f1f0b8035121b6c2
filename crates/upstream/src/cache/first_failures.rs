//! When questions began to fail, for those whose failure is not cached yet.
//!
//! A flood of unique names fails once for each. Noting that here, and not in an entry, takes no
//! room from answers and leaves no memory behind.

use std::ops::Range;
use std::sync::Mutex;

use crate::entry::Millis;
use crate::lock;

/// How many questions are remembered, in 64 kB. A new one overwrites the slot that it hashes to.
const SLOTS: usize = 4096;

/// A failure this long after the first counts as a new first failure.
const FORGET_AFTER: Millis = 30_000;

/// Each slot has a question's hash, and when its first failed lookup began.
#[derive(Default)]
pub(super) struct FirstFailures(Mutex<Vec<(u64, Millis)>>);

impl FirstFailures {
    /// Notes a lookup that failed `during` that time. If an earlier one did too, returns for how
    /// long the question has been failing.
    pub fn note(&self, hash: u64, during: Range<Millis>) -> Option<Millis> {
        let mut slots = lock(&self.0);
        slots.resize(SLOTS, (0, 0));
        let slot = &mut slots[hash as usize % SLOTS];
        let span = during.end.saturating_sub(slot.1);
        if slot.0 == hash && span < FORGET_AFTER {
            return Some(span);
        }
        *slot = (hash, during.start);
        None
    }

    /// Forgets the failures of a question that has been answered.
    pub fn forget(&self, hash: u64) {
        if let Some(slot) =
            lock(&self.0).get_mut(hash as usize % SLOTS).filter(|slot| slot.0 == hash)
        {
            *slot = (0, 0);
        }
    }
}
