//! The record that all threads share, and the thread that empties the workers' tables into it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::Thread;
use std::time::{Duration, UNIX_EPOCH};

use arc_swap::ArcSwap;
use portolan_cluster::Currency;
use portolan_records::Key;
use portolan_usage::{Collector, Ledger, Lineage, NamespaceCounts, SavedRecord, Table};

use super::options::RecordOptions;
use crate::lock;
use crate::observe::per_thread::PerThread;
use crate::observe::surroundings::{self, Followed};

/// The seconds between collections. This divides a minute, so counts land in their own minute.
const PERIOD: u64 = 5;

/// The pause after a collection. It bounds the work that a flood of new names can cause.
const PAUSE: Duration = Duration::from_millis(200);

/// How many seconds a query waits for its pod to be reported.
const POD_PATIENCE: u32 = 30;

/// A worker's table has one entry for this many bytes of the budget, up to a budget of 16 MB.
const BUDGET_PER_ENTRY: usize = 1024;
const MAX_ENTRIES: usize = 16 * 1024;

static RECORDER: OnceLock<Recorder> = OnceLock::new();

pub struct Recorder {
    pub options: RecordOptions,
    pub tables: PerThread<Tables>,
    /// Set once the saved record has been read, if there is one.
    pub restored: OnceLock<()>,
    thread: OnceLock<Thread>,
    state: Mutex<Recorded>,
    /// Held while another record is added. It is true once this one takes no more.
    is_closed: Mutex<bool>,
    /// A copy, so that a scrape never waits for a collection.
    namespaces: ArcSwap<BTreeMap<String, NamespaceCounts>>,
}

pub struct Recorded {
    pub ledger: Ledger,
    pub lineage: Lineage,
    /// Whether there is anything new to save.
    pub has_changed: bool,
    collector: Collector,
    /// An empty table, to swap for one that is being emptied.
    spare: Table,
    /// The endpoints that each of the donors' Services last had.
    donors: BTreeMap<usize, BTreeSet<IpAddr>>,
}

/// One worker's tables. The collector locks one at a time, so the worker always finds one free.
#[repr(align(128))]
pub struct Tables(pub [Mutex<Table>; 2]);

impl Default for Tables {
    fn default() -> Self {
        let budget = get().map_or(0, |recorder| recorder.options.budget);
        Self([table(budget), table(0)].map(Mutex::new))
    }
}

fn table(budget: usize) -> Table {
    Table::new((budget / BUDGET_PER_ENTRY).min(MAX_ENTRIES))
}

/// Until this is called, nothing is recorded.
pub fn enable(options: RecordOptions) -> &'static Recorder {
    RECORDER.get_or_init(|| Recorder {
        tables: PerThread::default(),
        restored: OnceLock::new(),
        thread: OnceLock::new(),
        state: Mutex::new(Recorded {
            ledger: Ledger::new(options.budget),
            lineage: Lineage { began: now(), ..Lineage::default() },
            has_changed: true,
            collector: Collector::new(options.log_period.is_some()),
            spare: table(options.budget),
            donors: BTreeMap::new(),
        }),
        is_closed: Mutex::new(false),
        namespaces: ArcSwap::default(),
        options,
    })
}

#[inline]
pub fn get() -> Option<&'static Recorder> {
    RECORDER.get()
}

/// The totals of each namespace, as of the last collection.
pub fn namespaces() -> Option<Arc<BTreeMap<String, NamespaceCounts>>> {
    get().map(|recorder| recorder.namespaces.load_full())
}

pub fn now() -> u32 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32
}

/// The time until the clock next shows a multiple of `seconds`.
pub fn until_multiple(seconds: u64) -> Duration {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    Duration::from_secs((now.as_secs() / seconds + 1) * seconds) - now
}

impl Recorder {
    pub fn run(&self) {
        self.thread.get_or_init(std::thread::current);
        let mut aged = now();
        loop {
            let mut state = self.collect(POD_PATIENCE);
            if aged.abs_diff(now()) >= 3600 {
                aged = now();
                state.ledger.age(aged);
                state.lineage.tidy(aged);
                state.has_changed = true;
            }
            drop(state);
            std::thread::sleep(PAUSE);
            std::thread::park_timeout(until_multiple(PERIOD));
        }
    }

    /// Asks for a collection ahead of time.
    #[cold]
    pub fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    pub fn state(&self) -> MutexGuard<'_, Recorded> {
        lock(&self.state)
    }

    /// Brings the record up to date, but for queries that have waited for their pod for less than
    /// `patience` seconds.
    pub fn collect(&self, patience: u32) -> MutexGuard<'_, Recorded> {
        let mut guard = self.state();
        let (followed, now) = (surroundings::current(), now());
        let around = followed.surroundings();
        let Recorded { ledger, collector, spare, has_changed, .. } = &mut *guard;
        *has_changed |= collector.is_holding();
        for tables in self.tables.all() {
            let [main, reserve] = &tables.0;
            let is_wanted = |table: &Table| !table.is_empty() || table.is_oversized();
            if is_wanted(&lock(main)) {
                std::mem::swap(&mut *lock(main), spare);
                let is_oversized = spare.is_oversized();
                collector.collect(spare, &around, ledger, now);
                if is_oversized {
                    *spare = table(0);
                    crate::heap::trim();
                    *spare = table(self.options.budget);
                }
                *has_changed = true;
            }
            if !lock(reserve).is_empty() {
                let mut taken = table(0);
                std::mem::swap(&mut *lock(reserve), &mut taken);
                collector.collect(&mut taken, &around, ledger, now);
                *has_changed = true;
            }
        }
        collector.settle(&around, ledger, now, patience);
        self.namespaces.store(Arc::new(collector.namespaces().clone()));
        self.note_departures(&mut guard, &followed, now);
        guard
    }

    fn donors(&self) -> impl Iterator<Item = &Key> {
        self.options.replicas.iter().chain(&self.options.nodes)
    }

    fn note_departures(&self, state: &mut Recorded, followed: &Followed, now: u32) {
        for (place, service) in self.donors().enumerate() {
            let Some(present) = endpoints(followed, service) else { continue };
            let earlier = state.donors.remove(&place).unwrap_or_default();
            for &address in earlier.difference(&present) {
                state.lineage.departed.push((address, now));
                state.has_changed = true;
            }
            state.donors.insert(place, present);
        }
    }

    /// Whether the server at `address` may hand its record to this one.
    pub fn is_donor(&self, address: IpAddr) -> bool {
        let followed = surroundings::current();
        let mut all = self.donors().filter_map(|key| endpoints(&followed, key));
        all.any(|present| present.contains(&address))
    }

    /// Adds a saved record, or that of the server at `donor`. It is false if this one is closed.
    pub fn absorb(&self, saved: &SavedRecord<'_>, donor: Option<IpAddr>) -> bool {
        let (is_closed, now) = (lock(&self.is_closed), now());
        if *is_closed {
            return false;
        }
        let replicas = || endpoints(&surroundings::current(), self.options.replicas.as_ref()?);
        let is_of_node = donor.is_some_and(|it| !replicas().is_some_and(|all| all.contains(&it)));
        let mut additions = saved.additions(now).peekable();
        while additions.peek().is_some() {
            let mut state = self.state();
            additions.by_ref().take(256).for_each(|add| add(&mut state.ledger));
        }
        let mut state = self.state();
        if let Some(donor) = donor {
            let addresses = saved.lineage.addresses.iter().chain([&donor]);
            state.lineage.inherited.extend(addresses.map(|&address| (address, now)));
        }
        state.lineage.absorb(&saved.lineage, is_of_node, now);
        state.has_changed = true;
        true
    }

    /// Takes no other record from now on.
    pub fn close(&self) {
        *lock(&self.is_closed) = true;
    }
}

/// `None` unless a cluster that is current has the Service and follows endpoints.
fn endpoints(followed: &Followed, service: &Key) -> Option<BTreeSet<IpAddr>> {
    let clusters = followed.clusters.iter().filter(|it| it.0.slices).map(|(_, cluster)| cluster);
    let mut current = clusters.filter(|cluster| cluster.currency() == Currency::Current);
    current
        .find_map(|cluster| cluster.reader().load().endpoints_of(service))
        .map(BTreeSet::from_iter)
}
