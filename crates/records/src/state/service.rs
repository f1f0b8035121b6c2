//! Reads a compiled Service.
//!
//! It is one allocation. What most queries need comes first, in about one cache line: the form,
//! the key and the addresses of the Service's own name. The lengths of the other parts follow,
//! and then those parts, in the order of [`Compiled::details`].

use std::net::IpAddr;

use portolan_wire::Name;

use super::Endpoints;
use crate::bytes::{Cursor, Ports};

pub(super) const PARTS: usize = 13;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    ClusterIp,
    /// It has cluster IPs, and no ready endpoint.
    Idle,
    /// It has a ready endpoint.
    Headless,
    Alias,
    /// It has no name in the cluster zone.
    Absent,
}

impl Form {
    const ALL: [Self; 5] = [Self::ClusterIp, Self::Idle, Self::Headless, Self::Alias, Self::Absent];
}

#[derive(Clone, Copy)]
pub(crate) struct Compiled<'a> {
    pub form: Form,
    /// Its label and its namespace's, in wire form and lower case.
    pub key: &'a [u8],
    /// Its cluster IPs or, if it is headless, its ready endpoints.
    pub addresses: Addresses<'a>,
    rest: Cursor<'a>,
}

pub(crate) struct Details<'a> {
    pub ports: Ports<'a>,
    pub endpoints: Endpoints<'a>,
    pub external: Addresses<'a>,
    alias: &'a [u8],
    external_alias: &'a [u8],
    zones: &'a [u8],
}

impl<'a> Compiled<'a> {
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut rest = Cursor(bytes);
        let form = Form::ALL[usize::from(rest.byte())];
        Self { form, key: rest.field(), addresses: Addresses::read(&mut rest), rest }
    }

    #[inline]
    pub fn details(&self) -> Details<'a> {
        let mut rest = self.rest;
        let lengths: [usize; PARTS] = std::array::from_fn(|_| rest.number());
        let [
            ports,
            alias,
            external_alias,
            ex4,
            ex6,
            lists,
            slots,
            hosts,
            v4,
            v6,
            host_of,
            ports_of,
            zones,
        ] = lengths.map(|len| rest.take(len));
        let endpoints = Endpoints {
            rows: Addresses::new(v4, v6),
            host_of: host_of.as_chunks().0,
            ports_of: ports_of.as_chunks().0,
            slots: slots.as_chunks().0,
            hosts,
            lists,
        };
        let external = Addresses::new(ex4, ex6);
        Details { ports: Ports(ports), endpoints, external, alias, external_alias, zones }
    }

    /// Its name and its namespace.
    pub fn labels(&self) -> [&'a [u8]; 2] {
        let mut key = Cursor(self.key);
        [key.field(), key.field()]
    }

    /// Returns the addresses of all of [`Self::address_lists`], perhaps with repeats.
    pub fn every_address(&self) -> impl Iterator<Item = IpAddr> + use<'a> {
        self.address_lists().into_iter().flat_map(Addresses::iter)
    }

    /// Its cluster IPs, its endpoints and its external addresses.
    pub(super) fn address_lists(&self) -> [Addresses<'a>; 3] {
        let fronts =
            if self.form == Form::Headless { Addresses::default() } else { self.addresses };
        let details = self.details();
        [fronts, details.endpoints.rows, details.external]
    }
}

impl<'a> Details<'a> {
    pub fn alias(&self) -> Option<Name<'a>> {
        Name::split_from(self.alias).map(|(name, _)| name)
    }

    /// Each topology zone that has a ready endpoint, and the Service with only that zone's endpoints.
    pub fn zones(&self) -> impl Iterator<Item = (&'a [u8], Compiled<'a>)> + use<'a> {
        let all =
            Cursor(self.zones).each(|cursor| (cursor.field(), Compiled::read(cursor.field())));
        all.filter(|(_, part)| part.form == Form::Headless)
    }

    /// The host name of its load balancer.
    pub fn external_alias(&self) -> Option<Name<'a>> {
        Name::split_from(self.external_alias).map(|(name, _)| name)
    }
}

/// Sorted addresses, as record data. They are numbered with IPv4 first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Addresses<'a> {
    pub v4: &'a [[u8; 4]],
    pub v6: &'a [[u8; 16]],
}

impl<'a> Addresses<'a> {
    #[inline]
    fn new(v4: &'a [u8], v6: &'a [u8]) -> Self {
        Self { v4: v4.as_chunks().0, v6: v6.as_chunks().0 }
    }

    #[inline]
    pub(super) fn read(cursor: &mut Cursor<'a>) -> Self {
        Self::new(cursor.field(), cursor.field())
    }

    pub fn len(self) -> usize {
        self.v4.len() + self.v6.len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn iter(self) -> impl Iterator<Item = IpAddr> + Clone {
        self.v4.iter().map(|&v4| v4.into()).chain(self.v6.iter().map(|&v6| v6.into()))
    }

    pub fn only(self, at: usize) -> Self {
        match at.checked_sub(self.v4.len()) {
            None => Self { v4: &self.v4[at..=at], v6: &[] },
            Some(at) => Self { v4: &[], v6: &self.v6[at..=at] },
        }
    }

    /// Returns the indexes at which `address` is listed.
    pub fn positions(self, address: IpAddr) -> std::ops::Range<usize> {
        fn run<T, K: Ord>(list: &[T], key: impl Fn(&T) -> K, wanted: K) -> (usize, usize) {
            let start = list.partition_point(|item| key(item) < wanted);
            (start, list[start..].iter().take_while(|item| key(item) == wanted).count())
        }
        let (skipped, (start, len)) = match address {
            IpAddr::V4(v4) => (0, run(self.v4, |&ip| u32::from_be_bytes(ip), v4.to_bits())),
            IpAddr::V6(v6) => {
                (self.v4.len(), run(self.v6, |&ip| u128::from_be_bytes(ip), v6.to_bits()))
            }
        };
        skipped + start..skipped + start + len
    }

    pub fn contains(self, address: IpAddr) -> bool {
        !self.positions(address).is_empty()
    }

    /// Passes on, once each, the addresses that only this list has, and those that only `new` has.
    pub(super) fn compare(
        self,
        new: Addresses<'_>,
        mut gone: impl FnMut(IpAddr),
        mut came: impl FnMut(IpAddr),
    ) {
        compare(self.v4, new.v4, &mut gone, &mut came);
        compare(self.v6, new.v6, &mut gone, &mut came);
    }
}

fn compare<A: Copy + Ord + Into<IpAddr>>(
    old: &[A],
    new: &[A],
    gone: &mut impl FnMut(IpAddr),
    came: &mut impl FnMut(IpAddr),
) {
    let [old, new] = [old, new].map(|list| list.chunk_by(A::eq).map(|same| same[0]));
    let mut old = old.peekable();
    for address in new {
        while let Some(passed) = old.next_if(|&old| old < address) {
            gone(passed.into());
        }
        if old.next_if_eq(&address).is_none() {
            came(address.into());
        }
    }
    old.for_each(|passed| gone(passed.into()));
}
