//! Asks for a search's later candidates while an earlier one is fetched, so that a new outside
//! name costs one round trip.
//!
//! If the earlier candidate turns out to exist, the search would never have sent the later ones.
//! So they go only to the same upstreams, and only if the earlier one is very likely missing.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use foldhash::fast::RandomState;
use portolan_wire::{Labels, Name, NameBuf, Question, Rcode, Section, Type};

use crate::lookup::{Lookahead, Lookup, OptionsSource};

/// For how many minutes a denial counts.
const DENIAL_MEMORY: u64 = 10;

/// For how many minutes a name that a domain did have outweighs all denials.
const NAME_MEMORY: u64 = 24 * 60;

/// Endings that share a slot forget each other's denials and share each other's names. Both only
/// cost a round trip.
const SLOTS: usize = 1024;

/// The bits of a slot that hold a minute. The others hold part of the hash.
const MINUTE_MASK: u64 = (1 << 24) - 1;

/// Whether search domains have lately had or denied names with each last label, such as `com`.
pub struct Endings {
    hasher: RandomState,
    epoch: Instant,
    slots: Box<[Slot]>,
}

/// Each holds the minute at which it is forgotten.
#[derive(Default)]
struct Slot {
    denied: AtomicU64,
    found: AtomicU64,
}

impl Default for Endings {
    fn default() -> Self {
        let slots = std::iter::repeat_with(Slot::default).take(SLOTS).collect();
        Self { hasher: RandomState::default(), epoch: Instant::now(), slots }
    }
}

impl Endings {
    /// Notes that `domain` denied `base`, which then resolved as it stands. A denial alone proves
    /// little, since it may be for a mistyped internal name.
    pub fn note_outside(&self, base: &Labels<'_>, domain: Name<'_>, now: Instant) {
        let (slot, tag) = self.slot(base, domain);
        update(&slot.denied, tag | (self.minute(now) + DENIAL_MEMORY));
    }

    /// Notes that `base` exists in `domain`.
    pub fn note_inside(&self, base: &Labels<'_>, domain: Name<'_>, now: Instant) {
        update(&self.slot(base, domain).0.found, self.minute(now) + NAME_MEMORY);
    }

    /// Call it when the fetch of `base` in the first of `domains` has interrupted a search. The
    /// root stands for the bare name. It leaves the answer in any state, since the run is over.
    #[cold]
    pub fn look_ahead<'a>(
        &self,
        base: &Labels<'_>,
        domains: impl Iterator<Item = Name<'a>>,
        question: Question<'_>,
        types: &[Type],
        lookup: &mut Lookup<'_>,
    ) {
        let Lookahead::Waiting(upstreams) = lookup.notes.lookahead else { return };
        // A later run would only ask again for what the cache did not keep.
        if !lookup.fetches.done().is_empty() {
            return;
        }
        let mark = lookup.answer.mark();
        // The first is tried again, which shows whether the fetch is for the candidate itself.
        for domain in domains {
            let Ok(name) = NameBuf::join(base.clone(), domain) else { return };
            let mut may_go_on = true;
            for &qtype in types {
                lookup.undo(mark);
                lookup.notes.lookahead = Lookahead::Asking {
                    candidate: Box::new(name.clone()),
                    upstreams,
                    is_pending: false,
                };
                let candidate = Question { name: name.as_name(), qtype, ..question };
                if lookup.resolve_with(OptionsSource::Client, candidate).is_err() {
                    return;
                }
                may_go_on &= match lookup.notes.lookahead {
                    Lookahead::Asking { is_pending: true, .. } => {
                        self.expects_denial(base, domain, lookup.now)
                    }
                    Lookahead::Stopped => return,
                    // With an alias to a missing name, the candidate itself exists.
                    _ => {
                        lookup.answer.rcode == Rcode::NXDOMAIN
                            && lookup.answer.section(Section::Answer).next().is_none()
                    }
                };
            }
            if !may_go_on {
                return;
            }
        }
    }

    fn expects_denial(&self, base: &Labels<'_>, domain: Name<'_>, now: Instant) -> bool {
        let ((slot, tag), minute) = (self.slot(base, domain), self.minute(now));
        let denied = slot.denied.load(Relaxed);
        denied & !MINUTE_MASK == tag
            && minute < denied & MINUTE_MASK
            && minute >= slot.found.load(Relaxed)
    }

    fn slot(&self, base: &Labels<'_>, domain: Name<'_>) -> (&Slot, u64) {
        let ending = NameBuf::join(base.clone().last(), domain).unwrap_or(NameBuf::ROOT);
        let hash = self.hasher.hash_one(ending.as_name());
        (&self.slots[hash as usize % SLOTS], hash & !MINUTE_MASK)
    }

    fn minute(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.epoch).as_secs() / 60
    }
}

/// Searches that the cache answers come here too, so a slot is written only when it changes.
fn update(cell: &AtomicU64, value: u64) {
    if cell.load(Relaxed) != value {
        cell.store(value, Relaxed);
    }
}
