//! The clients that flood a table with names for which the record has no room.
//!
//! Adding those names would cost the collector most of its time, only for the ledger to drop them.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashSet;

use crate::shelf::CLOSED_FOR;

const MAX_FLOODERS: usize = 8192;

#[derive(Clone, Default)]
pub(crate) struct Flooders {
    addresses: Arc<HashSet<IpAddr>>,
    since: u32,
}

impl Flooders {
    #[inline]
    pub fn contains(&self, client: IpAddr) -> bool {
        self.addresses.contains(&client)
    }

    pub fn add(&mut self, client: IpAddr, now: u32) {
        if self.addresses.is_empty() {
            self.since = now;
        }
        if self.addresses.len() < MAX_FLOODERS && !self.contains(client) {
            Arc::make_mut(&mut self.addresses).insert(client);
        }
    }

    /// Forgets them all once the ledger would take their names again.
    pub fn expire(&mut self, now: u32) {
        if !self.addresses.is_empty() && now.abs_diff(self.since) >= CLOSED_FOR {
            *self = Self::default();
        }
    }
}
