//! The zones that are being served, each of which may be replaced at any moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use arc_swap::{ArcSwapOption, Guard};
use portolan_wire::{Name, NameBuf};

use crate::Zone;

/// The bits of [`LiveZone::status`].
const LOADED: u8 = 1;
const FAILING: u8 = 2;

/// Holds the last good version of a zone. Readers never wait for its writer.
pub struct LiveZone {
    origin: NameBuf,
    zone: ArcSwapOption<Zone>,
    status: AtomicU8,
}

impl LiveZone {
    pub(crate) fn new(origin: Name<'_>) -> Arc<Self> {
        let (zone, status) = Default::default();
        Arc::new(Self { origin: origin.to_lowercase(), zone, status })
    }

    /// Returns the zone's name, in lower case.
    pub fn origin(&self) -> Name<'_> {
        self.origin.as_name()
    }

    /// Gives the zone for one lookup, unless it was never loaded or has expired.
    #[inline]
    pub fn pin(&self) -> Guard<Option<Arc<Zone>>> {
        self.zone.load()
    }

    /// As [`Self::pin`], for a zone that is to be kept.
    pub fn load(&self) -> Option<Arc<Zone>> {
        self.zone.load_full()
    }

    /// Tells whether the last attempt to bring it up to date failed.
    pub fn is_failing(&self) -> bool {
        self.status.load(Relaxed) & FAILING != 0
    }

    /// Tells, with one atomic read, whether the zone is loaded, has not expired and is not failing.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.status.load(Relaxed) == LOADED
    }

    pub(crate) fn set_failing(&self, is_failing: bool) {
        self.set(FAILING, is_failing);
    }

    pub(crate) fn replace(&self, zone: Option<Zone>) {
        let is_loaded = zone.is_some();
        self.zone.store(zone.map(Arc::new));
        self.set(LOADED, is_loaded);
    }

    fn set(&self, bit: u8, is_set: bool) {
        match is_set {
            true => self.status.fetch_or(bit, Relaxed),
            false => self.status.fetch_and(!bit, Relaxed),
        };
    }
}

/// The zones of one directive, by name.
#[derive(Default)]
pub struct ZoneSet {
    zones: foldhash::HashMap<Box<[u8]>, Arc<LiveZone>>,
    /// The length of the longest name.
    longest: usize,
}

impl ZoneSet {
    /// Returns the closest zone that holds `name`, which is in lower case.
    #[inline]
    pub fn closest(&self, name: Name<'_>) -> Option<&Arc<LiveZone>> {
        let suffixes = name.suffixes();
        let mut short = suffixes.map(Name::as_bytes).filter(|name| name.len() <= self.longest);
        short.find_map(|name| self.zones.get(name))
    }
}

/// Keeps the last of zones with the same name.
impl FromIterator<Arc<LiveZone>> for ZoneSet {
    fn from_iter<I: IntoIterator<Item = Arc<LiveZone>>>(zones: I) -> Self {
        let mut set = Self::default();
        for zone in zones {
            set.longest = set.longest.max(zone.origin().as_bytes().len());
            set.zones.insert(zone.origin().as_bytes().into(), zone);
        }
        set
    }
}
