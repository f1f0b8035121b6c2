//! Reads a compiled Service.
//!
//! It is one allocation. What most queries need comes first, in about one cache line: the form,
//! the key and the addresses of the Service's own name. The lengths of the other parts follow,
//! and then those parts, in the order of [`Compiled::details`].

use std::net::IpAddr;

use portolan_wire::Name;

use super::{Addresses, Endpoints};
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
