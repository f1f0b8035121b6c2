//! Reads the ready endpoints of a compiled Service.
//!
//! There is a row for each pair of address and name. A column that would say the same for every
//! row is empty, so a Deployment's pod costs the four bytes of its address.

use std::net::IpAddr;

use super::{Addresses, NameHasher, same_name};
use crate::Dashed;
use crate::bytes::{Cursor, Ports};

/// Marks an empty place in `slots` and `host_of`.
pub(super) const NO_HOST: u32 = u32::MAX >> 1;

/// In `host_of`: the name came from the endpoint's `hostname`.
pub(super) const IS_HOSTNAME: u32 = !NO_HOST;

#[derive(Clone, Copy)]
pub(crate) struct Endpoints<'a> {
    pub(super) rows: Addresses<'a>,
    /// For each row, where its host is in `hosts`. Rows without one are named by their address.
    pub(super) host_of: &'a [[u8; 4]],
    /// For each row, where its ports are in `lists`.
    pub(super) ports_of: &'a [[u8; 4]],
    /// A hash table of places in `hosts`, with linear probing and always a free slot.
    pub(super) slots: &'a [[u8; 4]],
    pub(super) hosts: &'a [u8],
    /// Lists of ports. The first has those of all rows.
    pub(super) lists: &'a [u8],
}

/// One name below a Service.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    /// Empty if it is named by its one address.
    pub name: &'a [u8],
    pub addresses: Addresses<'a>,
    ports_at: usize,
}

impl<'a> Host<'a> {
    #[inline]
    fn read(cursor: &mut Cursor<'a>) -> Self {
        Self { name: cursor.field(), addresses: Addresses::read(cursor), ports_at: cursor.number() }
    }

    pub fn with_label<T>(&self, with: impl FnOnce(&[u8]) -> T) -> T {
        match self.addresses.iter().next() {
            Some(address) if self.name.is_empty() => with(Dashed::new(address).as_bytes()),
            _ => with(self.name),
        }
    }
}

pub(super) fn first_slot(hash: u32, slots: usize) -> usize {
    ((u64::from(hash) * slots as u64) >> 32) as usize
}

impl<'a> Endpoints<'a> {
    #[inline]
    pub fn host(&self, hasher: NameHasher, label: &[u8]) -> Option<Host<'a>> {
        self.named_host(hasher, label).or_else(|| {
            let mut rows = self.rows.positions(Dashed::parse_exact(label)?);
            rows.find_map(|row| self.dashed_host(row))
        })
    }

    pub fn hosts(&self) -> impl Iterator<Item = Host<'a>> + Clone {
        let dashed = (0..self.rows.len()).filter_map(|row| self.dashed_host(row));
        Cursor(self.hosts).each(Host::read).chain(dashed)
    }

    /// The hosts with this address, and for each whether its name is a real hostname.
    pub fn hosts_at(&self, address: IpAddr) -> impl Iterator<Item = (Host<'a>, bool)> {
        self.rows.positions(address).map(|row| {
            let place = self.host_place(row);
            let host = self.dashed_host(row).unwrap_or_else(|| self.host_in(place & NO_HOST));
            (host, place & IS_HOSTNAME != 0)
        })
    }

    /// Whether an endpoint's `hostname` gave the host its name.
    pub fn is_hostname(&self, host: &Host<'_>) -> bool {
        let mut namesakes = host.addresses.iter().flat_map(|address| self.hosts_at(address));
        namesakes.any(|(other, is_hostname)| is_hostname && other.name == host.name)
    }

    pub fn all_ports(&self) -> Ports<'a> {
        self.list(0)
    }

    pub fn ports(&self, host: &Host<'_>) -> Ports<'a> {
        self.list(host.ports_at)
    }

    /// Whether every endpoint has every port.
    pub fn have_same_ports(&self) -> bool {
        self.ports_of.is_empty()
    }

    /// The address of each row. One that has several names comes several times.
    pub fn rows(&self) -> Addresses<'a> {
        self.rows
    }

    /// Whether the ports of `row` pass `test`, and those of no earlier row with its address do.
    pub fn is_first_with(&self, row: usize, test: impl Fn(Ports<'a>) -> bool) -> bool {
        let passes = |row| test(self.list(self.ports_place(row)));
        let address = self.rows.only(row);
        passes(row) && !(0..row).rev().take_while(|&at| self.rows.only(at) == address).any(passes)
    }

    /// The host of `row`, if this is the first of its rows. Each host thus has exactly one.
    pub fn host_starting_at(&self, row: usize) -> Option<Host<'a>> {
        self.dashed_host(row).or_else(|| {
            let host = self.host_in(self.host_place(row) & NO_HOST);
            (host.addresses.only(0) == self.rows.only(row)).then_some(host)
        })
    }

    #[inline]
    fn named_host(&self, hasher: NameHasher, label: &[u8]) -> Option<Host<'a>> {
        if self.slots.is_empty() {
            return None;
        }
        let (wrapped, first) =
            self.slots.split_at(first_slot(hasher.hash(label), self.slots.len()));
        let places = first.iter().chain(wrapped).map(|&slot| u32::from_le_bytes(slot));
        let mut hosts = places.take_while(|&place| place != NO_HOST).map(|at| self.host_in(at));
        hosts.find(|host| same_name(host.name, label))
    }

    fn dashed_host(&self, row: usize) -> Option<Host<'a>> {
        (self.host_place(row) == NO_HOST).then(|| Host {
            name: &[],
            addresses: self.rows.only(row),
            ports_at: self.ports_place(row),
        })
    }

    #[inline]
    fn host_in(&self, place: u32) -> Host<'a> {
        Host::read(&mut Cursor(&self.hosts[place as usize..]))
    }

    fn host_place(&self, row: usize) -> u32 {
        self.host_of.get(row).map_or(NO_HOST, |&place| u32::from_le_bytes(place))
    }

    fn ports_place(&self, row: usize) -> usize {
        self.ports_of.get(row).map_or(0, |&place| u32::from_le_bytes(place) as usize)
    }

    fn list(&self, place: usize) -> Ports<'a> {
        Ports(Cursor(&self.lists[place..]).field())
    }
}
