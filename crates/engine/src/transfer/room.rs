//! Shares the room for outgoing transfers among the clients.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Mutex;

use crate::lock;

/// The total weight of transfers that each listed secondary may have under way. No other client can
/// use it.
const LISTED_SHARE: usize = 1024;

/// The weight that each client of `to *` may have, and that all of them may have together.
const UNLISTED_SHARE: usize = 320;
const UNLISTED_ROOM: usize = 1024;

/// A client of `to *` with no transfer under way is admitted until all such clients together have
/// this weight.
const ROOM_FOR_FIRST_TRANSFERS: usize = 4096;

static ROOM: Mutex<Room> = Mutex::new(Room { held: BTreeMap::new(), unlisted: 0 });

/// The client of a transfer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipient {
    pub address: IpAddr,
    /// `to` names its address.
    pub is_listed: bool,
}

#[derive(Default)]
struct Room {
    held: BTreeMap<Recipient, usize>,
    /// The sum for the clients of `to *`.
    unlisted: usize,
}

impl Room {
    fn take(&mut self, client: Recipient, weight: usize) -> bool {
        let held = self.held.get(&client).copied().unwrap_or(0);
        let room = if held == 0 { ROOM_FOR_FIRST_TRANSFERS } else { UNLISTED_ROOM };
        let fits = match client.is_listed {
            true => held + weight <= LISTED_SHARE,
            false => held + weight <= UNLISTED_SHARE && self.unlisted + weight <= room,
        };
        if fits {
            self.held.insert(client, held + weight);
            self.unlisted += if client.is_listed { 0 } else { weight };
        }
        fits
    }

    fn give_back(&mut self, client: Recipient, weight: usize) {
        if let Some(held) = self.held.remove(&client).filter(|&held| held > weight) {
            self.held.insert(client, held - weight);
        }
        self.unlisted -= if client.is_listed { 0 } else { weight };
    }
}

/// One transfer's part of the room, until it is dropped.
pub(super) struct Place(Recipient, usize);

impl Place {
    pub fn take(client: Recipient, weight: usize) -> Option<Self> {
        lock(&ROOM).take(client, weight).then(|| Self(client, weight))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&ROOM).give_back(self.0, self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greedy_clients_leave_room_for_a_newcomer_and_all_of_it_for_the_listed() {
        let client = |last, is_listed| Recipient { address: [10, 0, 0, last].into(), is_listed };
        let mut room = Room::default();
        let mut fill = |client| (0..100).filter(|_| room.take(client, 64)).count();
        let got = Vec::from_iter((0..60).map(|last| fill(client(last, false))));
        assert_eq!(got[..6], [5, 5, 5, 1, 1, 1]);
        assert_eq!(got.iter().sum::<usize>(), 64);
        assert_eq!([fill(client(100, true)), fill(client(101, true))], [16, 16]);

        room.give_back(client(5, false), 64);
        assert!(!room.take(client(3, false), 64) && room.take(client(59, false), 64));
    }
}
