//! The names below a Service, and the hash table that finds them.

use std::iter::successors;

use super::Columns;
use super::lists::Lists;
use super::rows::Row;
use crate::bytes::Pack;
use crate::state::NameHasher;
use crate::state::endpoints::{IS_HOSTNAME, NO_HOST, first_slot};

/// The `host_of`, `slots` and `hosts` parts of [`crate::state::Endpoints`].
#[derive(Default)]
pub(super) struct Hosts {
    pub slots: Vec<[u8; 4]>,
    pub hosts: Vec<u8>,
    pub host_of: Vec<[u8; 4]>,
}

impl Hosts {
    pub fn new(rows: &[Row<'_>], lists: &mut Lists, hasher: NameHasher) -> Self {
        let named = rows.iter().filter(|row| !row.name.is_empty()).count();
        if named == 0 {
            return Self::default();
        }
        let (first_rows, next_rows) = link_namesakes(rows, named * 2, hasher);
        let (mut hosts, mut host_of) = (Vec::with_capacity(named * 32), vec![NO_HOST; rows.len()]);
        let mut addresses = Columns::default();
        for (first, row) in rows.iter().enumerate() {
            if row.name.is_empty() || host_of[first] != NO_HOST {
                continue;
            }
            let next = |&at: &usize| (next_rows[at] != NO_HOST).then_some(next_rows[at] as usize);
            let namesakes = successors(Some(first), next);
            addresses.clear();
            for at in namesakes.clone() {
                addresses.push(rows[at].address);
                host_of[at] =
                    hosts.len() as u32 | if rows[at].is_hostname { IS_HOSTNAME } else { 0 };
            }
            hosts.field(row.name);
            addresses.write(&mut hosts);
            hosts.number(lists.union(namesakes.map(|at| rows[at].ports_at)) as usize);
        }
        let place = |row: u32| host_of.get(row as usize).map_or(NO_HOST, |host| host & NO_HOST);
        Self {
            slots: first_rows.into_iter().map(place).map(u32::to_le_bytes).collect(),
            hosts,
            host_of: host_of.into_iter().map(u32::to_le_bytes).collect(),
        }
    }
}

/// Returns a hash table of each name's first row, and for each row the next one of its name.
fn link_namesakes(rows: &[Row<'_>], slots: usize, hasher: NameHasher) -> (Vec<u32>, Vec<u32>) {
    let (mut first_rows, mut next_rows) = (vec![NO_HOST; slots], vec![NO_HOST; rows.len()]);
    for (at, row) in rows.iter().enumerate().rev().filter(|(_, row)| !row.name.is_empty()) {
        let mut slot = first_slot(hasher.hash(row.name), slots);
        while rows.get(first_rows[slot] as usize).is_some_and(|other| other.name != row.name) {
            slot = if slot + 1 == slots { 0 } else { slot + 1 };
        }
        next_rows[at] = std::mem::replace(&mut first_rows[slot], at as u32);
    }
    (first_rows, next_rows)
}
