//! The bounded room for lookups and their waiters. When it runs out, the heaviest client loses it.

mod spare;

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::ops::Range;
use std::time::Instant;

use tokio::sync::oneshot;

use super::{Asker, LookupKey};
use crate::key::Key;
use crate::{ClientCounts, Failure, Fetched};

/// Queries that may wait in the whole process, whatever the configuration says.
pub const PROCESS_LIMIT: usize = 8192;

/// Queries that may wait on one question.
pub const QUESTION_LIMIT: usize = 1024;

/// A client's lookups past this many are bulk. A pod that starts many requests at once stays below.
const BULK_FROM: usize = 64;

/// The table of lookups is not shrunk for fewer than this, so an ordinary burst allocates nothing.
const USUAL_LOOKUPS: usize = 64;

/// Once a directive has `CROWDED` lookups, bulk begins at `BULK_WHEN_CROWDED`. A handful of busy
/// clients would otherwise fill the quiet clients' connections between them.
const CROWDED: usize = 128;
const BULK_WHEN_CROWDED: usize = 8;

/// A lookup, and the `forward` directive that it belongs to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    group: u64,
    pub lookup: LookupKey,
}

pub struct Waiter {
    pub client: IpAddr,
    pub reply: oneshot::Sender<Fetched>,
}

#[derive(Default)]
pub struct Room {
    lookups: HashMap<Place, Lookup, foldhash::fast::RandomState>,
    groups: HashMap<u64, Group, foldhash::fast::RandomState>,
    waiters: ClientCounts,
    last_serial: u64,
}

/// The figures of one `forward` directive.
#[derive(Default)]
struct Group {
    /// Each lookup counts for the client that began it.
    lookups: ClientCounts,
    waiters: usize,
    rejects: u64,
}

struct Lookup {
    serial: u64,
    began: Instant,
    owner: IpAddr,
    /// Oldest first.
    waiters: VecDeque<Waiter>,
    /// Who the waiters are. It is counted only once the question has reached its limit.
    crowd: Option<Box<ClientCounts>>,
    evict: oneshot::Sender<Failure>,
}

impl Room {
    pub fn place(&self, group: u64, key: Key, asker: Asker) -> Place {
        let lookup = LookupKey { key, client_used_tcp: asker.used_tcp, is_bulk: false };
        let mut place = Place { group, lookup };
        let is_busy = self.groups.get(&group).is_some_and(|Group { lookups, .. }| {
            let from = if lookups.total() >= CROWDED { BULK_WHEN_CROWDED } else { BULK_FROM };
            lookups.of(asker.address) >= from
        });
        place.lookup.is_bulk = is_busy && !self.lookups.contains_key(&place);
        place
    }

    pub fn began(&self, place: &Place) -> Option<Instant> {
        self.lookups.get(place).map(|lookup| lookup.began)
    }

    pub fn waiters_of(&self, place: &Place) -> usize {
        self.lookups.get(place).map_or(0, |lookup| lookup.waiters.len())
    }

    pub fn load_and_rejects(&self, group: u64) -> (usize, u64) {
        self.groups.get(&group).map_or((0, 0), |group| (group.waiters, group.rejects))
    }

    pub fn forget(&mut self, group: u64) {
        self.groups.remove(&group);
    }

    /// Ensures room for one more query of `client`, if need be at a heavier client's cost.
    pub fn make_way(&mut self, place: &Place, client: IpAddr, limit: usize) -> Result<(), Failure> {
        let crowd = self.lookups.get(place).map(|lookup| lookup.waiters.len());
        if crowd.is_none() {
            self.displace_refresh(place.group, client, limit);
        }
        let group = self.groups.entry(place.group).or_default();
        let (limit, what, victim) = match crowd {
            Some(QUESTION_LIMIT..) => {
                (QUESTION_LIMIT, "this question", self.victim_in_question(place, client))
            }
            None if group.lookups.total() >= limit => {
                let what = "these upstreams; `max_concurrent` sets the limit";
                (limit, what, self.victim_in_group(place.group, client))
            }
            _ if self.waiters.total() >= PROCESS_LIMIT => {
                let victim = self.victim_in_process(client, crowd.unwrap_or(0));
                (PROCESS_LIMIT, "upstreams in this process", victim)
            }
            _ => return Ok(()),
        };
        let failure = Failure::Overloaded { limit, what };
        let Some((loser, waiters)) = victim else {
            self.groups.entry(place.group).or_default().rejects += 1;
            return Err(failure);
        };
        self.evict(&loser, waiters, &failure);
        Ok(())
    }

    /// Returns when the lookup began and, if it is new, what its leader needs.
    pub fn add(
        &mut self,
        place: &Place,
        waiter: Waiter,
        now: Instant,
    ) -> (Instant, Option<(u64, oneshot::Receiver<Failure>)>) {
        let (group, mut new) = (self.groups.entry(place.group).or_default(), None);
        let lookup = self.lookups.entry(place.clone()).or_insert_with(|| {
            let (evict, evicted) = oneshot::channel();
            self.last_serial += 1;
            new = Some((self.last_serial, evicted));
            group.lookups.add(waiter.client);
            let (serial, owner, waiters) =
                (self.last_serial, waiter.client, VecDeque::with_capacity(1));
            Lookup { serial, began: now, owner, waiters, crowd: None, evict }
        });
        group.waiters += 1;
        self.waiters.add(waiter.client);
        lookup.crowd.iter_mut().for_each(|crowd| crowd.add(waiter.client));
        lookup.waiters.push_back(waiter);
        (lookup.began, new)
    }

    /// Ends a lookup, unless it was evicted, and gives its waiters.
    pub fn finish(&mut self, place: &Place, serial: u64) -> VecDeque<Waiter> {
        let is_ours = self.lookups.get(place).is_some_and(|lookup| lookup.serial == serial);
        let lookup = is_ours.then(|| self.remove(place)).flatten();
        lookup.map(|lookup| lookup.waiters).unwrap_or_default()
    }

    fn remove(&mut self, place: &Place) -> Option<Lookup> {
        let lookup = self.lookups.remove(place)?;
        // A flood's table takes a megabyte, which would otherwise be kept for good.
        if self.lookups.capacity() > 16 * self.lookups.len().max(USUAL_LOOKUPS) {
            self.lookups.shrink_to(2 * USUAL_LOOKUPS);
        }
        lookup.waiters.iter().for_each(|waiter| self.waiters.remove(waiter.client));
        if let Some(group) = self.groups.get_mut(&place.group) {
            group.lookups.remove(lookup.owner);
            group.waiters -= lookup.waiters.len();
        }
        Some(lookup)
    }

    /// Refuses these waiters. A lookup that is left with none is stopped.
    fn evict(&mut self, place: &Place, waiters: Range<usize>, failure: &Failure) {
        let Some(lookup) = self.lookups.get_mut(place) else { return };
        let group = self.groups.entry(place.group).or_default();
        for waiter in lookup.waiters.drain(waiters) {
            group.waiters -= 1;
            group.rejects += 1;
            self.waiters.remove(waiter.client);
            lookup.crowd.iter_mut().for_each(|crowd| crowd.remove(waiter.client));
            _ = waiter.reply.send(failure.clone().into());
        }
        if lookup.waiters.is_empty()
            && let Some(lookup) = self.remove(place)
        {
            _ = lookup.evict.send(failure.clone());
        }
    }

    /// The oldest waiter of the client that has most on this question.
    fn victim_in_question(&mut self, place: &Place, client: IpAddr) -> Option<Victim> {
        let Lookup { waiters, crowd, .. } = self.lookups.get_mut(place)?;
        let crowd = crowd.get_or_insert_with(|| {
            let mut counts = Box::<ClientCounts>::default();
            waiters.iter().for_each(|waiter| counts.add(waiter.client));
            counts
        });
        let heaviest = crowd.heavier_than(client)?;
        let at = waiters.iter().position(|waiter| waiter.client == heaviest)?;
        Some((place.clone(), at..at + 1))
    }

    /// The oldest lookup of the client that has begun most, if possible one that no quiet client
    /// waits on. Being shared does not protect a lookup, or two floods of the same names could
    /// never be evicted.
    fn victim_in_group(&self, group: u64, client: IpAddr) -> Option<Victim> {
        let heaviest = self.groups.get(&group)?.lookups.heavier_than(client)?;
        let is_quiet = |waiter: &Waiter| {
            waiter.client != heaviest && self.waiters.of(waiter.client) < BULK_FROM
        };
        let own = self
            .lookups
            .iter()
            .filter(|(place, lookup)| (place.group, lookup.owner) == (group, heaviest));
        let (place, lookup) =
            own.min_by_key(|(_, lookup)| (lookup.waiters.iter().any(is_quiet), lookup.serial))?;
        Some((place.clone(), 0..lookup.waiters.len()))
    }

    /// A waiter of the heaviest client. Among equals, one on the question that has the most, so that
    /// a stalled name that every pod wants leaves room for the others.
    fn victim_in_process(&self, client: IpAddr, crowd: usize) -> Option<Victim> {
        if let Some(heaviest) = self.waiters.heavier_than(client) {
            let own = self.lookups.iter().filter_map(|(place, lookup)| {
                let at = lookup.waiters.iter().position(|waiter| waiter.client == heaviest)?;
                Some((lookup.serial, place, at))
            });
            return own
                .min_by_key(|(serial, ..)| *serial)
                .map(|(_, place, at)| (place.clone(), at..at + 1));
        }
        // A client that already has more than its share takes from no one.
        if self.waiters.of(client) >= BULK_FROM || self.lookups.len() == self.waiters.total() {
            return None;
        }
        let (place, lookup) = self.lookups.iter().max_by_key(|(_, lookup)| lookup.waiters.len())?;
        (lookup.waiters.len() >= crowd + BULK_FROM).then(|| (place.clone(), 0..1))
    }
}

/// A lookup, and which of its waiters are to go.
type Victim = (Place, Range<usize>);
