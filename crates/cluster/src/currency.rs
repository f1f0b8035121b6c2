//! Whether the records are as current as the API server's, in a form that each batch can read.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use portolan_records::Kind;

const CURRENT: u64 = u64::MAX;
const LOADING: u64 = 0;

/// Whether a cluster's watches are all running. The variants are ordered from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Currency {
    /// Some resource has never been read to its end.
    Loading,
    /// Some watch has been failing since this instant.
    CutOff(Instant),
    /// Every watch is open, apart from those of resources that the cluster does not serve.
    Current,
}

pub(crate) struct Currencies {
    epoch: Instant,
    by_kind: Mutex<BTreeMap<Kind, Currency>>,
    /// The worst state of any watch. A time is stored in milliseconds since `epoch`, and is at least 1.
    worst: AtomicU64,
}

impl Currencies {
    pub fn new(kinds: impl Iterator<Item = Kind>) -> Self {
        let by_kind: BTreeMap<_, _> = kinds.map(|kind| (kind, Currency::Loading)).collect();
        let worst = if by_kind.is_empty() { CURRENT } else { LOADING };
        Self { epoch: Instant::now(), by_kind: by_kind.into(), worst: worst.into() }
    }

    #[inline]
    pub fn worst(&self) -> Currency {
        match self.worst.load(Relaxed) {
            CURRENT => Currency::Current,
            LOADING => Currency::Loading,
            millis => Currency::CutOff(self.epoch + Duration::from_millis(millis)),
        }
    }

    pub fn mark_current(&self, kind: Kind) {
        self.update(kind, |_| Currency::Current);
    }

    pub fn mark_cut_off(&self, kind: Kind) {
        self.update(kind, |old| old.min(Currency::CutOff(Instant::now())));
    }

    fn update(&self, kind: Kind, change: impl FnOnce(Currency) -> Currency) {
        let mut by_kind = self.by_kind.lock().unwrap_or_else(PoisonError::into_inner);
        by_kind.entry(kind).and_modify(|currency| *currency = change(*currency));
        let worst = match by_kind.values().min() {
            Some(Currency::Loading) => LOADING,
            Some(Currency::CutOff(at)) => (at.duration_since(self.epoch).as_millis() as u64).max(1),
            Some(Currency::Current) | None => CURRENT,
        };
        // Workers read this cache line, so it is written only when the value changes.
        if self.worst.load(Relaxed) != worst {
            self.worst.store(worst, Relaxed);
        }
    }
}
