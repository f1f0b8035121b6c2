//! A zone of `kubernetes` or `k8s_external` as secondaries see it, with a serial that advances.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use portolan_cluster::Progress;
use portolan_records::State;
use portolan_wire::{Name, NameBuf, Record};
use portolan_zone::{Builder, Zone, is_newer};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::warn;

use crate::{Source, lock};

/// How often the cluster is checked for changes.
const PERIOD: Duration = Duration::from_millis(250);

/// After a listing, the next check waits this many times as long as it took, and at least a second.
const REST: u32 = 20;
const MIN_REST: Duration = Duration::from_secs(1);

/// Passes on each record that a state has in a zone.
pub type Lister = Arc<dyn Fn(&State, Name<'_>, &mut dyn FnMut(Record<'_>)) + Send + Sync>;

/// The serial is the Unix time of the last change to the zone's records, so it also advances over a
/// restart. The records are in memory only while a transfer needs them.
pub struct ClusterZone {
    pub origin: NameBuf,
    source: Arc<dyn Source>,
    list: Lister,
    serial: AtomicU32,
    last: Mutex<Listing>,
}

#[derive(Default)]
struct Listing {
    state: Weak<State>,
    zone: Weak<Zone>,
    digest: Option<u64>,
    took: Duration,
    error: Option<String>,
}

fn unix_time() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32
}

impl ClusterZone {
    pub fn new(origin: Name<'_>, source: Arc<dyn Source>, list: Lister) -> Arc<Self> {
        let (origin, serial) = (origin.to_buf(), unix_time().into());
        Arc::new(Self { origin, source, list, serial, last: Mutex::default() })
    }

    #[inline]
    pub fn serial(&self) -> u32 {
        self.serial.load(Relaxed)
    }

    /// A snapshot may be older than what the secondaries have, so it is not transferred.
    pub fn is_synced(&self) -> bool {
        self.source.progress() == Progress::Synced
    }

    /// The zone as it is now, with a new serial if its records have changed. This can take long.
    pub fn current(&self) -> Option<Arc<Zone>> {
        let mut last = lock(&self.last);
        let mut state = self.source.reader().load();
        if !std::ptr::eq(last.state.as_ptr(), &*state) {
            self.await_next_serial();
            state = self.source.reader().load();
        } else if let Some(zone) = last.zone.upgrade() {
            return Some(zone);
        }
        (last.state, last.zone) = (Arc::downgrade(&state), Weak::new());
        let began = Instant::now();
        let built = self.build(&state);
        last.took = began.elapsed();
        let mut zone = match built {
            Ok(zone) => zone,
            Err(error) => {
                if last.error.replace(error.clone()).as_ref() != Some(&error) {
                    warn!("plugin/transfer: cannot transfer {}: {error}", self.origin);
                }
                return None;
            }
        };
        // The first listing counts as a change: the serial was chosen before the cluster was read.
        if last.digest.replace(zone.digest()) != last.digest {
            let (now, old) = (unix_time(), self.serial());
            self.serial.store(if is_newer(now, old) { now } else { old.wrapping_add(1) }, Relaxed);
        }
        zone.set_serial(self.serial());
        let zone = Arc::new(zone);
        (last.zone, last.error) = (Arc::downgrade(&zone), None);
        Some(zone)
    }

    /// Allows one serial for each second. With more, the serial would run ahead of the clock and fall
    /// back at a restart, and the secondaries would ignore changes until it had caught up.
    fn await_next_serial(&self) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        if now.as_secs() as u32 == self.serial() {
            std::thread::sleep(Duration::from_secs(now.as_secs() + 1) - now);
        }
    }

    fn build(&self, state: &State) -> Result<Zone, String> {
        let (mut builder, mut added) = (Builder::new(self.origin.as_name()), Ok(None));
        (self.list)(state, self.origin.as_name(), &mut |record| {
            if added.is_ok() {
                added = builder.add(record);
            }
        });
        added.and_then(|_| builder.finish())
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
