//! How many refreshes one upstream gets.
//!
//! Failures may be the upstream's, or only those of one client's names. So they slow down just the
//! clients that have them, which is every client when the upstream is at fault.

use foldhash::HashMap;

use crate::entry::{ClientId, Millis};

/// Refreshes a second. AWS allows a node 1,024 packets a second to its resolver.
const RATE: Millis = 100;

/// The rate up to which entries are chosen. The rest is room to catch up after a burst.
pub(super) const PLANNED_RATE: f32 = 80.0;

/// Refreshes that may begin at one moment.
const BURST: Millis = 20;

/// One client's refreshes under way.
const SLOTS_PER_CLIENT: usize = 8;

/// The most refreshes under way for all clients in doubt (see [`TRIES`]). With this limit, a slow
/// upstream gets fewer in each second.
const SHARED_SLOTS: usize = 16;

/// A failed refresh keeps its slot for this long, so a failing upstream gets about 3 a second.
const HOLD_AFTER_FAILURE: Millis = 5000;

/// A refresh that succeeds within this time clears its client of doubt.
const PROMPT: Millis = 500;

/// A client is in doubt once it has begun this many refreshes since its last prompt one.
const TRIES: u32 = 3;

/// After this long without a refresh, a client in doubt gets one that needs no shared slot.
const RETRY_AFTER: Millis = 30_000;

/// After this long without a refresh, a client is forgotten.
const FORGET_AFTER: Millis = 600_000;

const INTERVAL: Millis = 1000 / RATE;

#[derive(Default)]
pub(super) struct Budget {
    /// When the refreshes so far will have been paid for, by the generic cell rate algorithm.
    paid_at: Millis,
    slots: Vec<Slot>,
    tries: HashMap<ClientId, Tries>,
}

struct Slot {
    client: ClientId,
    began: Millis,
    is_shared: bool,
    /// `None` while its refresh is under way.
    held_until: Option<Millis>,
}

/// The refreshes that a client has begun since its last prompt one.
#[derive(Default)]
struct Tries {
    count: u32,
    latest: Millis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Succeeded,
    Failed,
    NotSent,
}

impl Budget {
    pub fn allows(&mut self, client: ClientId, now: Millis) -> bool {
        if self.paid_at >= now + BURST * INTERVAL {
            return false;
        }
        self.free_slots(now);
        self.slots.iter().filter(|slot| slot.client == client).count() < SLOTS_PER_CLIENT
            && (!self.is_in_doubt(client, now)
                || self.slots.iter().filter(|slot| slot.is_shared).count() < SHARED_SLOTS)
    }

    pub fn begin(&mut self, client: ClientId, now: Millis) {
        self.paid_at = self.paid_at.max(now) + INTERVAL;
        let is_shared = self.is_in_doubt(client, now);
        self.slots.push(Slot { client, began: now, is_shared, held_until: None });
        let tries = self.tries.entry(client).or_default();
        *tries = Tries { count: tries.count.saturating_add(1), latest: now };
    }

    pub fn end(&mut self, client: ClientId, began: Millis, outcome: Outcome, now: Millis) {
        let is_ours = |slot: &&mut Slot| {
            slot.client == client && slot.began == began && slot.held_until.is_none()
        };
        if let Some(slot) = self.slots.iter_mut().find(is_ours) {
            let hold = if outcome == Outcome::Failed { HOLD_AFTER_FAILURE } else { 0 };
            slot.held_until = Some(now + hold);
        }
        if outcome == Outcome::Succeeded && now <= began + PROMPT {
            self.tries.remove(&client);
        } else if outcome == Outcome::NotSent
            && let Some(tries) = self.tries.get_mut(&client)
        {
            tries.count = tries.count.saturating_sub(1);
        }
    }

    /// Whether a new budget would be the same.
    pub fn is_unused(&mut self, now: Millis) -> bool {
        self.free_slots(now);
        self.tries.retain(|_, tries| now < tries.latest + FORGET_AFTER);
        self.slots.is_empty() && self.tries.is_empty() && self.paid_at <= now
    }

    fn is_in_doubt(&self, client: ClientId, now: Millis) -> bool {
        let tries = self.tries.get(&client);
        tries.is_some_and(|tries| tries.count >= TRIES && now < tries.latest + RETRY_AFTER)
    }

    fn free_slots(&mut self, now: Millis) {
        self.slots.retain(|slot| slot.held_until.is_none_or(|until| now < until));
    }
}
