//! A zone of `kubernetes` or `k8s_external` as secondaries see it, with a serial that advances.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use portolan_cluster::Progress;
use portolan_records::State;
use portolan_wire::{Name, NameBuf, Record, Type};
use portolan_zone::{GeneratedZone, RecordSource, is_newer};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::cluster_records::{ClusterRecords, Lister};
use crate::{Source, lock};

/// How often the cluster is checked for changes.
const PERIOD: Duration = Duration::from_millis(250);

/// After a listing, the next check waits this many times as long as it took, and at least a second.
const REST: u32 = 20;
const MIN_REST: Duration = Duration::from_secs(1);

/// The serial is the Unix time of the last change to the zone's records, so it also advances over a
/// restart. The records are never in memory all at once.
pub struct ClusterZone {
    pub origin: NameBuf,
    source: Arc<dyn Source>,
    lister: Arc<Lister>,
    serial: AtomicU32,
    last: Mutex<Listing>,
}

#[derive(Default)]
struct Listing {
    state: Weak<State>,
    digest: Option<u64>,
    took: Duration,
}

fn unix_time() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32
}

impl GeneratedZone for ClusterZone {
    fn origin(&self) -> Name<'_> {
        self.origin.as_name()
    }

    fn transferable_serial(&self) -> Option<u32> {
        self.is_synced().then(|| self.serial())
    }
}

impl ClusterZone {
    pub fn new(origin: Name<'_>, source: Arc<dyn Source>, lister: Arc<Lister>) -> Arc<Self> {
        let (origin, serial) = (origin.to_buf(), unix_time().into());
        Arc::new(Self { origin, source, lister, serial, last: Mutex::default() })
    }

    #[inline]
    pub fn serial(&self) -> u32 {
        self.serial.load(Relaxed)
    }

    /// A snapshot may be older than what the secondaries have, so it is not transferred.
    pub fn is_synced(&self) -> bool {
        self.source.progress() == Progress::Synced
    }

    /// The zone as it is now. This can take long.
    pub fn records(&self) -> Option<Box<dyn RecordSource>> {
        let (state, serial) = self.current();
        Some(Box::new(ClusterRecords::new(
            self.lister.clone(),
            state,
            self.origin.as_name(),
            serial,
        )?))
    }

    /// The latest state and its serial, which is new if the zone's records have changed.
    fn current(&self) -> (Arc<State>, u32) {
        let mut last = lock(&self.last);
        let state = self.source.reader().load();
        if std::ptr::eq(last.state.as_ptr(), &*state) {
            return (state, self.serial());
        }
        self.await_next_serial();
        let (state, began) = (self.source.reader().load(), Instant::now());
        // The first listing counts as a change: the serial was chosen before the cluster was read.
        if last.digest.replace(self.digest(&state)) != last.digest {
            let (now, old) = (unix_time(), self.serial());
            self.serial.store(if is_newer(now, old) { now } else { old.wrapping_add(1) }, Relaxed);
        }
        (last.state, last.took) = (Arc::downgrade(&state), began.elapsed());
        (state, self.serial())
    }

    /// Allows one serial for each second. With more, the serial would run ahead of the clock and fall
    /// back at a restart, and the secondaries would ignore changes until it had caught up.
    fn await_next_serial(&self) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        if now.as_secs() as u32 == self.serial() {
            std::thread::sleep(Duration::from_secs(now.as_secs() + 1) - now);
        }
    }

    /// A hash of the zone's records but the SOA, whatever their order.
    fn digest(&self, state: &State) -> u64 {
        let (origin, mut sum) = (self.origin.as_name(), 0_u64);
        let mut add = |Record { owner, rtype, ttl, data, .. }: Record<'_>| {
            if rtype != Type::SOA {
                let hasher = foldhash::quality::FixedState::default();
                sum = sum.wrapping_add(hasher.hash_one((owner.as_bytes(), rtype, ttl, data)));
            }
        };
        for piece in self.lister.pieces(state, origin) {
            self.lister.each_record(state, origin, &piece, &mut add);
        }
        sum
    }

    /// Advances the serial as the cluster changes. It never returns.
    pub async fn follow(self: Arc<Self>) {
        let mut seen = Weak::new();
        loop {
            let state = Arc::downgrade(&self.source.reader().load());
            if self.is_synced() && !state.ptr_eq(&seen) {
                let zone = self.clone();
                let listing = spawn_blocking(move || {
                    drop(zone.current());
                    lock(&zone.last).took
                });
                let took = listing.await.unwrap_or_default();
                seen = state;
                sleep(MIN_REST.max(REST * took)).await;
            } else {
                sleep(PERIOD).await;
            }
        }
    }
}
