//! A bounded hash table that readers use without locking or writing.
//!
//! Published concurrent caches take a read lock and clone an `Arc` for each hit. Both write to
//! memory that all workers share, and the lock can make a worker wait for the writer.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use portolan_corefile::config::CacheLimits;

use super::bucket::{Bucket, Found, SLOTS};
use super::budget::{CacheBudget, Evict};
use crate::entry::{Entry, Millis, Worth};
use crate::lock;

/// Entries for each bucket at capacity. At half full, 1 bucket in 175 would need more slots.
const LOAD: usize = SLOTS / 2;

const CAPACITIES: (usize, usize) = (1024, 1 << 20);

/// The byte budget for each entry of capacity. An address takes about 230, and a denial 320.
const BYTES_PER_ENTRY: usize = 400;

/// Entries compared to choose one to evict: at least, and at most while all seen are popular.
const SAMPLE: (usize, usize) = (7, 128);

/// Seeded at random. Even keys made to collide could only evict others: buckets do not grow.
#[derive(Clone, Default)]
pub(super) struct KeyHasher(foldhash::quality::RandomState);

impl KeyHasher {
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u64 {
        let mut hasher = self.0.build_hasher();
        hasher.write(key);
        hasher.finish()
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub entries: usize,
    pub bytes: usize,
    pub evictions: u64,
    /// The bucket that eviction looked at last.
    hand: usize,
}

pub(super) struct Table {
    /// It grows and shrinks with the entries, so that a block that is seldom asked costs little.
    index: ArcSwap<Index>,
    capacity: usize,
    hasher: KeyHasher,
    budget: Arc<CacheBudget>,
    /// Held by whoever changes a bucket. Boxed to keep it off the cache line that readers use.
    usage: Box<Mutex<Usage>>,
}

struct Index(Box<[Bucket]>);

impl Index {
    fn new(buckets: usize) -> Self {
        Self((0..buckets).map(|_| Bucket::default()).collect())
    }

    #[inline]
    fn bucket(&self, hash: u64) -> &Bucket {
        &self.0[(((hash >> 32) * self.0.len() as u64) >> 32) as usize]
    }

    fn size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl Table {
    pub fn new(capacity: usize, hasher: &KeyHasher, budget: &Arc<CacheBudget>) -> Arc<Self> {
        let index = Index::new(1);
        budget.used.fetch_add(index.size(), Relaxed);
        let table = Arc::new(Self {
            index: ArcSwap::from_pointee(index),
            capacity: capacity.clamp(CAPACITIES.0, CAPACITIES.1),
            hasher: hasher.clone(),
            budget: Arc::clone(budget),
            usage: Box::default(),
        });
        budget.limit.fetch_add(table.excess(), Relaxed);
        budget.add(Arc::<Self>::downgrade(&table));
        table
    }

    pub fn usage(&self) -> Usage {
        *lock(&self.usage)
    }

    #[inline]
    pub fn find(&self, hash: u64, key: &[u8]) -> Option<Found> {
        self.index.load().bucket(hash).find(hash, key).map(|(_, found)| found)
    }

    pub fn remove(&self, hash: u64, key: &[u8]) {
        let mut usage = lock(&self.usage);
        let index = self.index.load();
        if let Some((slot, _)) = index.bucket(hash).find(hash, key) {
            self.set(index.bucket(hash), slot, None, &mut usage);
        }
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Arc<Entry>)) {
        self.index.load_full().0.iter().for_each(|bucket| bucket.for_each(&mut visit));
    }

    /// Removes the entries that `is_unwanted`, and counts them. The search holds up no writer.
    pub fn remove_all(&self, is_unwanted: impl Fn(&Entry) -> bool) -> usize {
        let index = self.index.load_full();
        let unwanted = index.0.iter().flat_map(Bucket::entries).filter(|entry| is_unwanted(entry));
        let mut removed = 0;
        for entry in unwanted {
            self.remove(self.hasher.hash(entry.packed.key()), entry.packed.key());
            removed += 1;
        }
        removed
    }

    pub fn insert(&self, hash: u64, entry: Arc<Entry>, now: Millis) {
        let max_bytes = self.capacity * BYTES_PER_ENTRY;
        if entry.size() > max_bytes / 4 {
            return self.remove(hash, entry.packed.key());
        }
        let mut usage = lock(&self.usage);
        self.fit_index(&mut usage);
        let index = self.index.load();
        let bucket = index.bucket(hash);
        let old = bucket.find(hash, entry.packed.key()).map(|(slot, old)| (slot, old.size()));
        let (more_entries, fewer_bytes) = old.map_or((1, 0), |(_, size)| (0, size));
        while usage.entries + more_entries > self.capacity
            || usage.bytes + entry.size() > max_bytes + fewer_bytes
        {
            self.evict(&index, &mut usage, now, old.map(|(slot, _)| (bucket, slot)));
        }
        let slot = old.map(|(slot, _)| slot).or_else(|| bucket.free_slot()).unwrap_or_else(|| {
            usage.evictions += 1;
            bucket.worths(now).min().map_or(0, |(_, slot)| slot)
        });
        self.set(bucket, slot, Some((hash, entry)), &mut usage);
        drop(usage);
        self.budget.enforce(now);
    }

    fn evict(
        &self,
        index: &Index,
        usage: &mut Usage,
        now: Millis,
        spare: Option<(&Bucket, usize)>,
    ) {
        if let Some((_, bucket, slot)) = victim(index, &mut usage.hand, now, spare) {
            self.set(&index.0[bucket], slot, None, usage);
            usage.evictions += 1;
        }
    }

    /// Below its full size the index is kept at most a quarter full, so that buckets seldom overflow.
    fn fit_index(&self, usage: &mut Usage) {
        let old = self.index.load();
        let needed = (2 * (usage.entries + 1)).div_ceil(LOAD);
        let full_size = self.capacity.div_ceil(LOAD);
        if (needed.min(full_size)..4 * needed).contains(&old.0.len()) {
            return;
        }
        let new = Index::new((2 * needed).min(full_size));
        for entry in old.0.iter().flat_map(Bucket::entries) {
            let hash = self.hasher.hash(entry.packed.key());
            if let Some(slot) = new.bucket(hash).free_slot() {
                new.bucket(hash).swap(slot, Some((hash, entry)));
            } else {
                self.uncount(&entry, usage);
                usage.evictions += 1;
            }
        }
        self.budget.used.fetch_add(new.size(), Relaxed);
        self.budget.used.fetch_sub(old.size(), Relaxed);
        self.index.store(Arc::new(new));
    }

    fn set(&self, bucket: &Bucket, slot: usize, new: Option<(u64, Arc<Entry>)>, usage: &mut Usage) {
        if let Some((_, entry)) = &new {
            usage.entries += 1;
            usage.bytes += entry.size();
            self.budget.used.fetch_add(entry.size(), Relaxed);
        }
        if let Some(old) = bucket.swap(slot, new) {
            self.uncount(&old, usage);
        }
    }

    fn uncount(&self, entry: &Entry, usage: &mut Usage) {
        usage.entries -= 1;
        usage.bytes -= entry.size();
        self.budget.used.fetch_sub(entry.size(), Relaxed);
    }

    /// The bytes that it may take beyond those of a table of the default capacity.
    fn excess(&self) -> usize {
        let entries = self.capacity.saturating_sub(CacheLimits::DEFAULT_CAPACITY);
        entries * (BYTES_PER_ENTRY + size_of::<Bucket>() / LOAD)
    }
}

impl Evict for Table {
    fn least_worth(&self, now: Millis) -> Option<Worth> {
        let mut usage = self.usage();
        victim(&self.index.load(), &mut usage.hand, now, None).map(|(worth, ..)| worth)
    }

    fn evict_one(&self, now: Millis) {
        let mut usage = lock(&self.usage);
        self.evict(&self.index.load(), &mut usage, now, None);
        self.fit_index(&mut usage);
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.usage().bytes + self.index.load().size(), Relaxed);
        self.budget.limit.fetch_sub(self.excess(), Relaxed);
    }
}

/// The entry of least worth among the next few, with its bucket and slot. Names that were asked for
/// once are evicted first, so a scan evicts only its own entries.
fn victim(
    index: &Index,
    hand: &mut usize,
    now: Millis,
    spare: Option<(&Bucket, usize)>,
) -> Option<(Worth, usize, usize)> {
    let (mut least, mut seen) = (None, 0);
    for _ in 0..index.0.len() {
        *hand = (*hand + 1) % index.0.len();
        let bucket = &index.0[*hand];
        for (worth, slot) in bucket.worths(now) {
            if !spare.is_some_and(|spare| std::ptr::eq(spare.0, bucket) && spare.1 == slot) {
                let candidate = (worth, *hand, slot);
                least = Some(least.map_or(candidate, |least| candidate.min(least)));
                seen += 1;
            }
        }
        let all_popular = least.is_some_and(|(worth, ..): (Worth, _, _)| worth.is_popular);
        if seen >= if all_popular { SAMPLE.1 } else { SAMPLE.0 } {
            break;
        }
    }
    least
}
