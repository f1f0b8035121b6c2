//! The brief wait for a pod that asks before the watch has reported it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portolan_records::{Newcomer, StateReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::lock;
use crate::source::current_owner;

/// From an address's first query. The kubelet looks at its containers once a second and reports
/// after that, and musl asks again after 2.5 s.
pub(super) const WAIT: Duration = Duration::from_secs(2);

/// How often a waiting query looks at the state.
const POLL: Duration = Duration::from_millis(20);

/// An address that stayed unknown waits again only after this long a silence.
const MEMORY: Duration = Duration::from_secs(300);

/// For this long after its first query, an address may wait again if it may have passed to a new
/// pod. An address that stays unknown for longer is not a pod's.
pub(super) const RENEWABLE: Duration = Duration::from_secs(600);

/// A deleted pod may go on asking for this long.
pub(super) const LINGER: Duration = Duration::from_secs(60);

/// After this long a silence, the next query may be another pod's.
const HANDOVER: Duration = Duration::from_secs(5);

const MAX_ADDRESSES: usize = 4096;
const MAX_WAITING: usize = 1024;
const MAX_WAITING_PER_ADDRESS: u8 = 32;

/// The addresses that have asked while they were unknown. Past any limit, a query does not wait.
pub struct Arrivals {
    table: Mutex<Table>,
    room: Arc<Semaphore>,
}

#[derive(Default)]
struct Table {
    addresses: HashMap<IpAddr, Arrival>,
    swept: Option<Instant>,
}

struct Arrival {
    first: Instant,
    /// When its latest query came, or will stop waiting.
    last: Instant,
    deadline: Instant,
    /// Its queries that are waiting.
    waits: u8,
    /// As it was when the latest wait began.
    evidence: Evidence,
}

/// What the cluster says of whether an address has passed to a new pod. See [`Newcomer`].
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    release: Option<u32>,
    latest_start: u32,
    may_be_slow: bool,
}

impl Evidence {
    /// No report is expected soon unless the cluster `is_current`.
    pub fn new(client: Newcomer<'_>, is_current: bool) -> Self {
        let (release, latest_start) = (client.release(), client.latest_start());
        Self { release, latest_start, may_be_slow: !is_current || client.may_be_slow() }
    }
}

impl Arrival {
    /// Whether a query that comes now may be from a pod that has not had its wait.
    fn may_be_new(&self, evidence: Evidence, now: Instant) -> bool {
        let was_a_pods = evidence.release.is_some();
        let has_new_pod = evidence.latest_start > self.evidence.latest_start;
        // Unless a slow pod explains it, the client is either deleted or about to be reported.
        let is_brief = was_a_pods && !evidence.may_be_slow && now < self.first + LINGER;
        now < self.first + RENEWABLE
            && (is_brief || (now >= self.last + HANDOVER && (was_a_pods || has_new_pod)))
    }
}

impl Default for Arrivals {
    fn default() -> Self {
        Self { table: Mutex::default(), room: Arc::new(Semaphore::new(MAX_WAITING)) }
    }
}

impl Arrivals {
    /// Notes a query from an unknown address, and returns its wait if it gets one.
    pub fn admit(
        self: &Arc<Self>,
        reader: &StateReader,
        address: IpAddr,
        evidence: Evidence,
        now: Instant,
    ) -> Option<PendingPod> {
        let mut table = lock(&self.table);
        let arrival = table.note(address, evidence, now)?;
        let deadline = arrival.deadline;
        if now >= deadline || arrival.waits == MAX_WAITING_PER_ADDRESS {
            return None;
        }
        let _permit = self.room.clone().try_acquire_owned().ok()?;
        arrival.waits += 1;
        Some(PendingPod {
            arrivals: self.clone(),
            reader: reader.clone(),
            address,
            deadline,
            _permit,
        })
    }

    /// How long this client has been asking without being reported.
    pub fn age(&self, address: IpAddr, client: Newcomer<'_>, now: Instant) -> Duration {
        let table = lock(&self.table);
        let arrival = table.addresses.get(&address).filter(|arrival| {
            now < arrival.last + MEMORY && arrival.evidence.release == client.release()
        });
        arrival.map_or(Duration::ZERO, |arrival| now.duration_since(arrival.first))
    }
}

impl Table {
    fn note(&mut self, address: IpAddr, evidence: Evidence, now: Instant) -> Option<&mut Arrival> {
        let is_recent = |arrival: &Arrival| now < arrival.last + MEMORY;
        if self.addresses.len() == MAX_ADDRESSES && !self.addresses.contains_key(&address) {
            // A flood of new addresses must not make each query read the whole table.
            if self.swept.is_none_or(|swept| now >= swept + WAIT) {
                self.swept = Some(now);
                self.addresses.retain(|_, arrival| is_recent(arrival));
            }
            if self.addresses.len() == MAX_ADDRESSES {
                return None;
            }
        }
        let new = |waits| Arrival { first: now, last: now, deadline: now + WAIT, waits, evidence };
        let arrival = self.addresses.entry(address).or_insert_with(|| new(0));
        if !is_recent(arrival) || arrival.evidence.release != evidence.release {
            *arrival = new(arrival.waits);
        } else if arrival.may_be_new(evidence, now) {
            (arrival.deadline, arrival.evidence) = (now + WAIT, evidence);
        }
        arrival.last = now.max(arrival.deadline);
        Some(arrival)
    }
}

/// One query's wait for the pod that sent it.
pub struct PendingPod {
    arrivals: Arc<Arrivals>,
    reader: StateReader,
    address: IpAddr,
    deadline: Instant,
    _permit: OwnedSemaphorePermit,
}

impl PendingPod {
    /// Ends when the address's owner is known, or its time is up.
    pub async fn wait(&self) {
        while Instant::now() < self.deadline {
            tokio::time::sleep(POLL).await;
            if current_owner(&self.reader.pin(), self.address).is_settled() {
                // The next pod to get this address has a wait of its own.
                lock(&self.arrivals.table).addresses.remove(&self.address);
                return;
            }
        }
    }
}

impl Drop for PendingPod {
    fn drop(&mut self) {
        if let Some(arrival) = lock(&self.arrivals.table).addresses.get_mut(&self.address) {
            arrival.waits = arrival.waits.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn admit(arrivals: &Arc<Arrivals>, address: usize, now: Instant) -> Option<PendingPod> {
        let address = Ipv4Addr::from_bits(address as u32).into();
        arrivals.admit(&StateReader::default(), address, Evidence::default(), now)
    }

    #[test]
    fn an_address_that_stays_unknown_waits_again_only_after_a_silence() {
        let (arrivals, start) = (Arc::<Arrivals>::default(), Instant::now());
        assert_eq!(admit(&arrivals, 1, start).unwrap().deadline, start + WAIT);
        assert_eq!(admit(&arrivals, 1, start + WAIT / 2).unwrap().deadline, start + WAIT);
        for later in 0..10 {
            assert!(admit(&arrivals, 1, start + WAIT + later * MEMORY / 2).is_none());
        }
        assert!(admit(&arrivals, 1, start + 7 * MEMORY).is_some());
    }

    #[test]
    fn waits_and_addresses_are_bounded() {
        let (arrivals, now) = (Arc::<Arrivals>::default(), Instant::now());
        let of_one: Vec<_> = (0..100).filter_map(|_| admit(&arrivals, 0, now)).collect();
        assert_eq!(of_one.len(), usize::from(MAX_WAITING_PER_ADDRESS));
        let others: Vec<_> =
            (1..2 * MAX_ADDRESSES).filter_map(|n| admit(&arrivals, n, now)).collect();
        assert_eq!(of_one.len() + others.len(), MAX_WAITING);
        assert_eq!(lock(&arrivals.table).addresses.len(), MAX_ADDRESSES);
        drop(others);
        assert!(admit(&arrivals, 3 * MAX_ADDRESSES, now).is_none());
        assert!(admit(&arrivals, 3 * MAX_ADDRESSES, now + WAIT + MEMORY).is_some());
    }
}
