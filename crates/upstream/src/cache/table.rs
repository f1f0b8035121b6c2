//! A bounded hash table that readers use without locking or writing.
//!
//! Published concurrent caches take a read lock and clone an `Arc` for each hit. Both write to
//! memory that all workers share, and the lock can make a worker wait for the writer.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arc_swap::{ArcSwapOption, Guard};

use super::entry::{Entry, Millis};
use crate::lock;

/// With their tags, these fill two cache lines.
const SLOTS: usize = 14;

/// Entries for each bucket at capacity. At half full, 1 bucket in 175 would need more slots.
const LOAD: usize = SLOTS / 2;

const CAPACITIES: (usize, usize) = (1024, 1 << 20);

/// The byte budget for each entry of capacity. An address takes about 170, and a denial 260.
const BYTES_PER_ENTRY: usize = 400;

/// Entries compared to choose one to evict: at least, and at most while all seen are popular.
const SAMPLE: (usize, usize) = (7, 128);

const EMPTY: u8 = 0;

#[derive(Default)]
#[repr(C, align(64))]
struct Bucket {
    /// A byte of each key's hash, which spares looking at other keys' entries.
    tags: [AtomicU8; SLOTS],
    slots: [ArcSwapOption<Entry>; SLOTS],
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub entries: usize,
    pub bytes: usize,
    pub evictions: u64,
    /// The bucket that eviction looks at next.
    hand: usize,
}

pub(super) struct Table {
    buckets: Box<[Bucket]>,
    capacity: usize,
    /// Held by whoever changes a bucket. Boxed to keep it off the cache line that readers use.
    usage: Box<Mutex<Usage>>,
}

/// Keeps an entry alive without touching its reference count.
pub(super) struct Found(Guard<Option<Arc<Entry>>>);

impl std::ops::Deref for Found {
    type Target = Arc<Entry>;

    #[inline]
    fn deref(&self) -> &Arc<Entry> {
        self.0.as_ref().expect("only a full slot is found")
    }
}

impl Table {
    pub fn new(capacity: usize) -> Self {
        let capacity = capacity.clamp(CAPACITIES.0, CAPACITIES.1);
        let buckets = (0..capacity.div_ceil(LOAD)).map(|_| Bucket::default()).collect();
        Self { buckets, capacity, usage: Box::default() }
    }

    pub fn usage(&self) -> Usage {
        *lock(&self.usage)
    }

    #[inline]
    pub fn find(&self, hash: u64, key: &[u8]) -> Option<Found> {
        self.bucket(hash).find(tag(hash), key).map(|(_, found)| found)
    }

    pub fn remove(&self, hash: u64, key: &[u8]) {
        let (bucket, mut usage) = (self.bucket(hash), lock(&self.usage));
        if let Some((slot, _)) = bucket.find(tag(hash), key) {
            bucket.set(slot, EMPTY, None, &mut usage);
        }
    }

    pub fn insert(&self, hash: u64, entry: Arc<Entry>, now: Millis) {
        let budget = self.capacity * BYTES_PER_ENTRY;
        if entry.size() > budget / 4 {
            return self.remove(hash, entry.packed.key());
        }
        let (bucket, mut usage) = (self.bucket(hash), lock(&self.usage));
        let old = bucket.find(tag(hash), entry.packed.key()).map(|(slot, old)| (slot, old.size()));
        let (more_entries, fewer_bytes) = old.map_or((1, 0), |(_, size)| (0, size));
        while usage.entries + more_entries > self.capacity
            || usage.bytes + entry.size() > budget + fewer_bytes
        {
            self.evict(&mut usage, now, old.map(|(slot, _)| &bucket.slots[slot]));
        }
        let free = || bucket.tags.iter().position(|tag| tag.load(Relaxed) == EMPTY);
        let slot = old.map(|(slot, _)| slot).or_else(free).unwrap_or_else(|| {
            usage.evictions += 1;
            bucket.worths(now).min().map_or(0, |(_, slot)| slot)
        });
        bucket.set(slot, tag(hash), Some(entry), &mut usage);
    }

    /// Names that were asked for once go first, so a scan only displaces itself.
    fn evict(&self, usage: &mut Usage, now: Millis, spare: Option<&ArcSwapOption<Entry>>) {
        let (mut least, mut seen) = (None, 0);
        for _ in 0..self.buckets.len() {
            usage.hand = (usage.hand + 1) % self.buckets.len();
            let bucket = &self.buckets[usage.hand];
            for (worth, slot) in bucket.worths(now) {
                if !spare.is_some_and(|spare| std::ptr::eq(spare, &bucket.slots[slot])) {
                    let candidate = (worth, usage.hand, slot);
                    least = Some(least.map_or(candidate, |least| candidate.min(least)));
                    seen += 1;
                }
            }
            let all_popular = least.is_some_and(|((popular, _), ..)| popular);
            if seen >= if all_popular { SAMPLE.1 } else { SAMPLE.0 } {
                break;
            }
        }
        if let Some((_, bucket, slot)) = least {
            self.buckets[bucket].set(slot, EMPTY, None, usage);
            usage.evictions += 1;
        }
    }

    #[inline]
    fn bucket(&self, hash: u64) -> &Bucket {
        &self.buckets[(((hash >> 32) * self.buckets.len() as u64) >> 32) as usize]
    }
}

#[inline]
fn tag(hash: u64) -> u8 {
    (hash as u8).max(EMPTY + 1)
}

impl Bucket {
    #[inline]
    fn find(&self, tag: u8, key: &[u8]) -> Option<(usize, Found)> {
        (0..SLOTS).filter(|&slot| self.tags[slot].load(Relaxed) == tag).find_map(|slot| {
            let entry = self.slots[slot].load();
            (entry.as_ref()?.packed.key() == key).then(|| (slot, Found(entry)))
        })
    }

    fn worths(&self, now: Millis) -> impl Iterator<Item = ((bool, u32), usize)> {
        let full = (0..SLOTS).filter(|&slot| self.tags[slot].load(Relaxed) != EMPTY);
        full.filter_map(move |slot| Some((self.slots[slot].load().as_ref()?.worth(now), slot)))
    }

    fn set(&self, slot: usize, tag: u8, entry: Option<Arc<Entry>>, usage: &mut Usage) {
        if let Some(entry) = &entry {
            usage.entries += 1;
            usage.bytes += entry.size();
        }
        if let Some(old) = self.slots[slot].swap(entry) {
            usage.entries -= 1;
            usage.bytes -= old.size();
        }
        self.tags[slot].store(tag, Relaxed);
    }
}
