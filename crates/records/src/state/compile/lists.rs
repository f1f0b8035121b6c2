//! The lists of ports that a Service's endpoints have.

use foldhash::HashMap;

use crate::bytes::{Cursor, Pack, Ports};

/// Each list is stored once, and known by its place in `bytes`.
#[derive(Default)]
pub(super) struct Lists {
    pub bytes: Vec<u8>,
    places: HashMap<Vec<u8>, u32>,
}

impl Lists {
    pub fn place(&mut self, list: &[u8]) -> u32 {
        if let Some(&known) = self.places.get(list) {
            return known;
        }
        let place = self.bytes.len() as u32;
        self.bytes.field(list);
        self.places.insert(list.to_vec(), place);
        place
    }

    #[inline]
    pub fn union(&mut self, places: impl Iterator<Item = u32> + Clone) -> u32 {
        let first = places.clone().next().unwrap_or(0);
        if places.clone().all(|place| place == first) {
            first
        } else {
            self.merge(places.collect())
        }
    }

    fn merge(&mut self, mut places: Vec<u32>) -> u32 {
        places.sort_unstable();
        places.dedup();
        let lists = places.iter().map(|&at| Ports(Cursor(&self.bytes[at as usize..]).field()));
        self.place(&Ports::pack(lists.flat_map(Ports::iter)))
    }
}
