//! Compiles a Service and the union of its slices into the form that answers are read from.

mod hosts;
mod lists;
mod rows;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use portolan_wire::NameBuf;

use super::service::PARTS;
use super::{Form, NameHasher};
use crate::bytes::{Pack, Ports, joined};
use crate::packed::{PackedService, PackedSlice};
use crate::{Address, ServiceKind};
use hosts::Hosts;
use lists::Lists;

pub(crate) fn compile(
    service: &PackedService<'_>,
    slices: &[PackedSlice<'_>],
    hasher: NameHasher,
) -> Arc<[u8]> {
    let mut lists = Lists::default();
    let (mut rows, fqdns) = rows::gather(slices, service.tolerate_unready, &mut lists);
    let (form, alias) = match &service.kind {
        ServiceKind::ClusterIp(ips) if ips.is_empty() => (Form::Absent, None),
        ServiceKind::ClusterIp(_) if rows.is_empty() && fqdns.is_empty() => (Form::Idle, None),
        ServiceKind::ClusterIp(_) => (Form::ClusterIp, None),
        ServiceKind::Headless if !rows.is_empty() => (Form::Headless, None),
        ServiceKind::Headless => alias_form(fqdns.iter().flat_map(|name| str::from_utf8(name))),
        ServiceKind::ExternalName(target) => alias_form([target.as_str()]),
    };
    if matches!(form, Form::Alias | Form::Absent) {
        rows.clear();
    }

    let addresses = Columns::of(rows.iter().map(|row| row.address));
    let own = match &service.kind {
        ServiceKind::ClusterIp(ips) => Columns::of(ips.iter().copied()).into_set(),
        _ => addresses.clone().into_set(),
    };
    let Hosts { slots, hosts, host_of } = Hosts::new(&rows, &mut lists, hasher);
    let mut ports_of = Vec::new();
    if rows.iter().any(|row| row.ports_at != 0) {
        ports_of.extend(rows.iter().map(|row| row.ports_at.to_le_bytes()));
    }
    let (mut external, mut external_names) = (Columns::default(), Vec::new());
    for address in &service.external {
        match address {
            Address::Ip(ip) => external.push(*ip),
            Address::Fqdn(name) => external_names.push(name.as_str()),
        }
    }
    let (external, external_alias) = (external.into_set(), first_name(external_names));
    let [alias, external_alias] = [&alias, &external_alias]
        .map(|name| name.as_ref().map_or(&[][..], |name| name.as_name().as_bytes()));

    let zones =
        if form == Form::Headless { compile_zones(service, slices, hasher) } else { Vec::new() };

    let parts: [&[u8]; PARTS] = [
        service.ports.0,
        alias,
        external_alias,
        external.v4.as_flattened(),
        external.v6.as_flattened(),
        &lists.bytes,
        slots.as_flattened(),
        &hosts,
        addresses.v4.as_flattened(),
        addresses.v6.as_flattened(),
        host_of.as_flattened(),
        ports_of.as_flattened(),
        &zones,
    ];
    let mut head = Vec::with_capacity(256);
    head.push(form as u8);
    head.field(service.key);
    own.write(&mut head);
    parts.iter().for_each(|part| head.number(part.len()));
    joined(&[&[&head[..]], &parts[..]].concat())
}

/// Each topology zone's name, and then the Service as it would be with only that zone's endpoints.
fn compile_zones(
    service: &PackedService<'_>,
    slices: &[PackedSlice<'_>],
    hasher: NameHasher,
) -> Vec<u8> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for (zone, slice) in slices.iter().flat_map(PackedSlice::by_zone) {
        zones.entry(zone).or_default().push(slice);
    }
    let service = PackedService {
        kind: ServiceKind::Headless,
        ports: Ports(&[]),
        external: Vec::new(),
        ..*service
    };
    let mut bytes = Vec::new();
    for (zone, slices) in zones {
        let slices: Vec<_> = slices.iter().map(|slice| PackedSlice::read(slice)).collect();
        bytes.field(zone);
        bytes.field(&compile(&service, &slices, hasher));
    }
    bytes
}

fn alias_form<'a>(targets: impl IntoIterator<Item = &'a str>) -> (Form, Option<NameBuf>) {
    let target = first_name(targets);
    (if target.is_some() { Form::Alias } else { Form::Absent }, target)
}

/// The first, alphabetically, of those that are valid.
fn first_name<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<NameBuf> {
    let valid = names.into_iter().filter_map(|text| Some((text, text.parse::<NameBuf>().ok()?)));
    valid.min().map(|(_, name)| name)
}

/// What is read back as [`super::Addresses`].
#[derive(Clone, Default)]
struct Columns {
    v4: Vec<[u8; 4]>,
    v6: Vec<[u8; 16]>,
}

impl Columns {
    fn of(addresses: impl ExactSizeIterator<Item = IpAddr>) -> Self {
        let mut columns = Self { v4: Vec::with_capacity(addresses.len()), v6: Vec::new() };
        addresses.for_each(|address| columns.push(address));
        columns
    }

    #[inline]
    fn push(&mut self, address: IpAddr) {
        match address {
            IpAddr::V4(v4) => self.v4.push(v4.octets()),
            IpAddr::V6(v6) => self.v6.push(v6.octets()),
        }
    }

    fn clear(&mut self) {
        self.v4.clear();
        self.v6.clear();
    }

    /// In order, each once.
    fn into_set(mut self) -> Self {
        self.v4.sort_unstable_by_key(|&v4| u32::from_be_bytes(v4));
        self.v6.sort_unstable_by_key(|&v6| u128::from_be_bytes(v6));
        self.v4.dedup();
        self.v6.dedup();
        self
    }

    #[inline]
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.field(self.v4.as_flattened());
        bytes.field(self.v6.as_flattened());
    }
}
