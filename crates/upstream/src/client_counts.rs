//! Each client's share of a limited resource, to find the one that must give some up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;

/// Counts what each client holds. Only a client that holds something has an entry, so forged
/// addresses cannot grow it past the limit on the thing itself.
#[derive(Default)]
pub struct ClientCounts {
    total: usize,
    by_client: HashMap<IpAddr, usize, foldhash::fast::RandomState>,
}

impl ClientCounts {
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn of(&self, client: IpAddr) -> usize {
        self.by_client.get(&client).copied().unwrap_or(0)
    }

    pub fn add(&mut self, client: IpAddr) {
        self.total += 1;
        *self.by_client.entry(client).or_default() += 1;
    }

    pub fn remove(&mut self, client: IpAddr) {
        if let Entry::Occupied(mut count) = self.by_client.entry(client) {
            self.total -= 1;
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// The heaviest client, if it would still hold as much as `client` after giving it one.
    /// Equals therefore never take from each other, which would leave neither with an answer.
    pub fn heavier_than(&self, client: IpAddr) -> Option<IpAddr> {
        let own = self.of(client);
        // These shortcuts avoid a search for each query of a flood, from one address or from many.
        if 2 * own >= self.total || self.by_client.len() == self.total {
            return None;
        }
        let (&heaviest, &count) = self.by_client.iter().max_by_key(|(_, count)| **count)?;
        (count >= own + 2).then_some(heaviest)
    }
}
