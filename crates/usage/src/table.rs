//! One worker's queries of the last few seconds, counted by client and name.
//!
//! Its memory is reserved once, and touched only as it fills. When it is nearly full, the clients
//! that filled it are counted without their names, so that they crowd no one out.

use std::hash::{BuildHasher, Hasher};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use foldhash::fast::RandomState;
use portolan_admin::uses::Wait;
use portolan_records::ClientPod;
use portolan_wire::{Name, Type};

use crate::entry::{Asked, Conclusion, Entry, Kind};
use crate::flooders::Flooders;

/// The room for each entry's names and addresses, on average.
const TEXT_PER_ENTRY: usize = 64;
const ADDRESSES_PER_ENTRY: usize = 2;

/// The most addresses of one entry. The cluster's own can be looked up in other ways.
const MAX_ADDRESSES: [u8; 2] = [32, 8];

/// In 32nds of the table: when flooders get no more names, when it asks to be emptied, when clients
/// get a quota, when only known pods get entries, and when no one does.
const NO_FLOODERS: usize = 8;
const DUE: usize = 24;
const RATIONED: usize = 28;
const PODS_ONLY: usize = 30;
const FULL: usize = 31;

/// The entries that one client may have in a rationed table.
const QUOTA: u16 = 64;

pub struct Table {
    hasher: RandomState,
    /// Open addressing. A slot has half of a hash, and then an entry's place plus one.
    slots: Vec<u32>,
    entries: Vec<Entry>,
    text: Vec<u8>,
    /// Each with the place of its entry's previous one, plus one.
    addresses: Vec<(IpAddr, u32)>,
    /// The entries of the clients that share a hash: unknown ones, and then pods.
    taken: [[u16; 256]; 2],
    /// Whether it has been half full, and so has touched much of its memory.
    has_swelled: bool,
    pub(crate) flooders: Flooders,
}

impl Table {
    /// The most entries that a table can have.
    pub const MAX_CAPACITY: usize = 1 << 15;

    pub fn new(capacity: usize) -> Self {
        let capacity = capacity.clamp(1024, Self::MAX_CAPACITY).next_power_of_two();
        Self {
            hasher: RandomState::default(),
            slots: vec![0; capacity * 2],
            entries: Vec::with_capacity(capacity),
            text: Vec::with_capacity(capacity * TEXT_PER_ENTRY),
            addresses: Vec::with_capacity(capacity * ADDRESSES_PER_ENTRY),
            taken: [[0; _]; _],
            has_swelled: false,
            flooders: Flooders::default(),
        }
    }

    /// Whether it holds the memory of a burst that is over.
    pub fn is_oversized(&self) -> bool {
        self.has_swelled && !self.is_filled(4)
    }

    /// Whether it has filled within about a second, or faster than it was emptied.
    pub(crate) fn is_flooded(&self, now: u32) -> bool {
        let is_new = self.entries.first().is_some_and(|first| now.abs_diff(first.first) <= 1);
        self.is_filled(if is_new { DUE } else { RATIONED })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Counts a query, and returns whether that has made the table due to be emptied.
    #[inline]
    pub fn count<'p>(
        &mut self,
        asked: &Asked<'_>,
        now: u32,
        pod: impl Fn() -> Option<&'p Arc<ClientPod>>,
        addresses: impl Iterator<Item = IpAddr> + Clone,
    ) -> bool {
        let is_empty = asked.conclusion == Conclusion::Empty;
        let policy = asked.ruling.map_or("", |ruling| ruling.policy).as_bytes();
        let mut texts = [
            asked.name.as_bytes(),
            asked.forwarded.map_or(&[][..], Name::as_bytes),
            &policy[..policy.len().min(u8::MAX.into())],
        ];
        let mut kind = Kind {
            client: asked.client,
            conclusion: if is_empty { Conclusion::Found } else { asked.conclusion },
            is_internal: asked.is_internal,
            is_stream: asked.is_stream,
            rule: asked.ruling.map(|ruling| (ruling.rule, ruling.verdict)),
            lengths: texts.map(|text| text.len() as u8),
        };
        if self.flooders.contains(asked.client) && self.is_filled(NO_FLOODERS) {
            (kind, texts) = (kind.nameless(), Default::default());
        }
        let (slot, found) = self.probe(&kind, texts);
        // An address may pass to another pod, so its owner is looked up again each second.
        let is_current = |entry: &Entry| {
            entry.last == now || entry.pod.as_ref().map(Arc::as_ptr) == pod().map(Arc::as_ptr)
        };
        let (place, mut is_due) = match found.filter(|&place| is_current(&self.entries[place])) {
            Some(place) => (place, false),
            None => {
                let was_due = self.is_filled(DUE);
                (self.admit(slot, kind, texts, pod(), now), !was_due && self.is_filled(DUE))
            }
        };
        let entry = &mut self.entries[place];
        let family = match asked.qtype {
            Type::A => 0,
            Type::AAAA => 1,
            _ => 2,
        };
        entry.last = now;
        let count = &mut entry.counts[usize::from(is_empty)][family];
        *count = count.saturating_add(1);
        if let Some(micros) = asked.waited.map(|waited| waited.as_micros() as u64) {
            entry.wait += &Wait { queries: 1, micros, longest_micros: micros };
        }
        let has_room = entry.addresses < MAX_ADDRESSES[usize::from(entry.kind.is_internal)];
        if family < 2 && has_room && entry.kind.lengths[0] > 0 {
            let digest = addresses.clone().map(fold).fold(0, u32::wrapping_add);
            if std::mem::replace(&mut entry.digests[family], digest) != digest {
                let was_due = self.is_filled(DUE);
                self.note_addresses(place, addresses);
                is_due |= !was_due && self.is_filled(DUE);
            }
        }
        is_due
    }

    /// The slot for this key with its half of the hash, and the entry that is there already.
    #[inline]
    fn probe(&self, kind: &Kind, texts: [&[u8]; 3]) -> ((usize, u32), Option<usize>) {
        let mut hasher = self.hasher.build_hasher();
        hasher.write_u128(bits(kind.client) ^ (kind.conclusion as u128) << 64);
        hasher.write(texts[0]);
        let (hash, mask) = (hasher.finish(), self.slots.len() - 1);
        let (mut at, tag) = (hash as usize & mask, (hash >> 48) as u32);
        loop {
            let Some(place) = (self.slots[at] as u16 as usize).checked_sub(1) else {
                return ((at, tag), None);
            };
            let is_same = |entry: &Entry| {
                let own = || entry.texts(&self.text[entry.text as usize..]);
                let is_equal = |(own, text): (&[u8], &[u8])| text.is_empty() || own == text;
                entry.kind == *kind && own().into_iter().zip(texts).all(is_equal)
            };
            if self.slots[at] >> 16 == tag && is_same(&self.entries[place]) {
                return ((at, tag), Some(place));
            }
            at = (at + 1) & mask;
        }
    }

    /// The place of a new entry, or of one that stands in for it.
    #[cold]
    fn admit(
        &mut self,
        slot: (usize, u32),
        kind: Kind,
        texts: [&[u8]; 3],
        pod: Option<&Arc<ClientPod>>,
        now: u32,
    ) -> usize {
        let has_room = !self.is_filled(if pod.is_some() { FULL } else { PODS_ONLY });
        let is_rationed = self.is_filled(RATIONED);
        let share = self.hasher.hash_one(kind.client) as u8;
        let taken = &mut self.taken[usize::from(pod.is_some())][usize::from(share)];
        if has_room && (!is_rationed || *taken < QUOTA) {
            *taken += 1;
            return self.push(slot, kind, texts, pod, now);
        }
        let mut kind = kind.nameless();
        let (mut slot, mut found, mut pod) = (slot, None, pod);
        for client in [kind.client, Ipv4Addr::UNSPECIFIED.into()] {
            (kind.client, pod) = (client, pod.filter(|_| !client.is_unspecified()));
            (slot, found) = self.probe(&kind, [&[]; 3]);
            if found.is_some() || has_room {
                break;
            }
        }
        found.unwrap_or_else(|| self.push(slot, kind, [&[]; 3], pod, now))
    }

    fn push(
        &mut self,
        (at, tag): (usize, u32),
        kind: Kind,
        texts: [&[u8]; 3],
        pod: Option<&Arc<ClientPod>>,
        now: u32,
    ) -> usize {
        self.entries.push(Entry {
            kind,
            pod: pod.cloned(),
            first: now,
            last: now,
            counts: Default::default(),
            wait: Wait::default(),
            text: self.text.len() as u32,
            latest_address: 0,
            addresses: 0,
            digests: [0; 2],
        });
        texts.iter().for_each(|text| self.text.extend_from_slice(text));
        self.slots[at] = tag << 16 | self.entries.len() as u32;
        self.entries.len() - 1
    }

    #[cold]
    fn note_addresses(&mut self, place: usize, addresses: impl Iterator<Item = IpAddr>) {
        for address in addresses {
            let entry = &self.entries[place];
            if entry.addresses == MAX_ADDRESSES[usize::from(entry.kind.is_internal)]
                || self.addresses.len() == self.addresses.capacity()
            {
                return;
            }
            if self.addresses_of(entry).all(|known| known != address) {
                let entry = &mut self.entries[place];
                self.addresses.push((address, entry.latest_address));
                entry.latest_address = self.addresses.len() as u32;
                entry.addresses += 1;
            }
        }
    }

    /// Whether any of its parts is filled to this many 32nds.
    fn is_filled(&self, level: usize) -> bool {
        let parts = [
            self.entries.len(),
            self.text.len() / TEXT_PER_ENTRY,
            self.addresses.len() / ADDRESSES_PER_ENTRY,
        ];
        parts.into_iter().any(|used| used * 32 >= self.slots.len() / 2 * level)
    }

    fn addresses_of(&self, entry: &Entry) -> impl Iterator<Item = IpAddr> {
        let at = |link: u32| self.addresses.get((link as usize).checked_sub(1)?);
        std::iter::successors(at(entry.latest_address), move |(_, link)| at(*link)).map(|it| it.0)
    }

    /// Empties it. `visit` gets each entry with its text and addresses.
    pub(crate) fn drain(&mut self, mut visit: impl FnMut(&Entry, &[u8], &[IpAddr])) {
        let mut addresses = Vec::new();
        for entry in &self.entries {
            addresses.clear();
            addresses.extend(self.addresses_of(entry));
            let len = entry.kind.lengths.map(usize::from).iter().sum();
            visit(entry, &self.text[entry.text as usize..][..len], &addresses);
        }
        self.has_swelled |= self.is_filled(16);
        self.slots.fill(0);
        self.entries.clear();
        self.text.clear();
        self.addresses.clear();
        self.taken = [[0; _]; _];
    }
}

#[inline]
fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_bits().into(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

/// Mixes an address, so that a sum of them tells sets apart in any order.
#[inline]
fn fold(address: IpAddr) -> u32 {
    let bits = bits(address);
    let mixed = (bits as u64 ^ (bits >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
