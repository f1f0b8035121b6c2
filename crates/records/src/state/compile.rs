//! Compiles a Service and the union of its slices into the form that answers are read from.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use portolan_wire::NameBuf;

use super::endpoints::{IS_HOSTNAME, NO_HOST, first_slot};
use super::service::PARTS;
use super::{Form, NameHasher};
use crate::bytes::{Cursor, Pack, Ports};
use crate::store::{AddressRef, PackedSlice};
use crate::{Address, Dashed, ServiceKind, fits_label};

pub(crate) struct Source<'a> {
    /// The Service's label and its namespace's, in wire form.
    pub key: &'a [u8],
    pub kind: ServiceKind,
    pub ports: Ports<'a>,
    pub tolerate_unready: bool,
    pub external: Vec<Address>,
}

struct Row<'a> {
    address: IpAddr,
    /// Empty if the address is the name.
    name: &'a [u8],
    is_hostname: bool,
    ports_at: u32,
}

pub(crate) fn compile<'a>(
    service: &Source<'_>,
    slices: impl Iterator<Item = PackedSlice<'a>>,
    hasher: NameHasher,
) -> Arc<[u8]> {
    let (mut rows, mut fqdns, mut lists) = (Vec::new(), Vec::new(), Lists::default());
    let (mut used_ports, mut row_counts) = (Vec::new(), Vec::new());
    for slice in slices {
        let before = rows.len();
        for endpoint in slice.endpoints().filter(|e| e.ready || service.tolerate_unready) {
            let hostname = endpoint.hostname.filter(|name| fits_label(name));
            let name = hostname.or(endpoint.pod.filter(|name| fits_label(name))).unwrap_or(&[]);
            match endpoint.address {
                AddressRef::Ip(address) => {
                    rows.push(Row { address, name, is_hostname: hostname.is_some(), ports_at: 0 });
                }
                AddressRef::Fqdn(name) => fqdns.push(String::from_utf8_lossy(name)),
            }
        }
        if rows.len() > before {
            used_ports.push(slice.ports);
            row_counts.push(before..rows.len());
        }
    }
    lists.place(&Ports::pack(used_ports.iter().flat_map(|ports| ports.iter())));
    for (ports, range) in used_ports.iter().zip(row_counts) {
        let ports_at = lists.place(ports.0);
        rows[range].iter_mut().for_each(|row| row.ports_at = ports_at);
    }

    let (form, own, alias) = match &service.kind {
        ServiceKind::ClusterIp(ips) if ips.is_empty() => (Form::Absent, Vec::new(), None),
        ServiceKind::ClusterIp(ips) if rows.is_empty() && fqdns.is_empty() => {
            (Form::Idle, ips.clone(), None)
        }
        ServiceKind::ClusterIp(ips) => (Form::ClusterIp, ips.clone(), None),
        ServiceKind::Headless if !rows.is_empty() => (Form::Headless, Vec::new(), None),
        ServiceKind::Headless => alias_form(first_name(fqdns.iter().map(|name| &**name))),
        ServiceKind::ExternalName(target) => alias_form(first_name([target.as_str()])),
    };
    if matches!(form, Form::Alias | Form::Absent) {
        rows.clear();
    }
    let rows = distinct(rows, &mut lists);
    let [own_v4, own_v6] = match form {
        Form::Headless => sorted_columns(rows.iter().map(|row| row.address).collect()),
        _ => sorted_columns(own),
    };

    let [slots, hosts, host_of] = name_hosts(&rows, &mut lists, hasher);
    let [v4, v6] = columns(rows.iter().map(|row| row.address));
    let mut ports_of = Vec::new();
    if rows.iter().any(|row| row.ports_at != 0) {
        ports_of.extend(rows.iter().flat_map(|row| row.ports_at.to_le_bytes()));
    }
    let (mut external_ips, mut external_names) = (Vec::new(), Vec::new());
    for address in &service.external {
        match address {
            Address::Ip(ip) => external_ips.push(*ip),
            Address::Fqdn(name) => external_names.push(name.as_str()),
        }
    }
    let [external_v4, external_v6] = sorted_columns(external_ips);
    let external_alias = first_name(external_names);
    let [alias, external_alias] = [&alias, &external_alias]
        .map(|name| name.as_ref().map_or(&[][..], |name| name.as_name().as_bytes()));

    let parts: [&[u8]; PARTS] = [
        service.ports.0,
        alias,
        external_alias,
        &external_v4,
        &external_v6,
        &lists.bytes,
        &slots,
        &hosts,
        &v4,
        &v6,
        &host_of,
        &ports_of,
    ];
    let mut bytes = vec![form as u8];
    [service.key, &own_v4, &own_v6].iter().for_each(|part| bytes.field(part));
    parts.iter().for_each(|part| bytes.number(part.len()));
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    bytes.into()
}

fn alias_form(target: Option<NameBuf>) -> (Form, Vec<IpAddr>, Option<NameBuf>) {
    (if target.is_some() { Form::Alias } else { Form::Absent }, Vec::new(), target)
}

/// The first, alphabetically, of those that are valid.
fn first_name<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<NameBuf> {
    let valid = names.into_iter().filter_map(|text| Some((text, text.parse::<NameBuf>().ok()?)));
    valid.min().map(|(_, name)| name)
}

/// One row for each address and name, in order, with the ports of all that it stands for.
fn distinct<'a>(mut rows: Vec<Row<'a>>, lists: &mut Lists) -> Vec<Row<'a>> {
    // A hostname may spell out an address. The endpoint with that address then shares the host.
    let spelled: HashMap<_, _> =
        rows.iter().filter_map(|row| Some((Dashed::parse_exact(row.name)?, row.name))).collect();
    for row in rows.iter_mut().filter(|row| row.name.is_empty()) {
        row.name = spelled.get(&row.address).copied().unwrap_or_default();
    }
    rows.sort_by(|a, b| a.address.cmp(&b.address).then_with(|| a.name.cmp(b.name)));
    let merge = |same: &[Row<'a>]| Row {
        is_hostname: same.iter().any(|row| row.is_hostname),
        ports_at: lists.union(same.iter().map(|row| row.ports_at)),
        ..same[0]
    };
    rows.chunk_by(|a, b| a.address == b.address && a.name == b.name).map(merge).collect()
}

/// Returns the parts `slots`, `hosts` and `host_of`.
fn name_hosts(rows: &[Row<'_>], lists: &mut Lists, hasher: NameHasher) -> [Vec<u8>; 3] {
    let named = rows.iter().enumerate().filter(|(_, row)| !row.name.is_empty());
    let mut first_rows = HashMap::with_capacity(named.clone().count());
    let mut grouped: Vec<_> =
        named.map(|(at, row)| (*first_rows.entry(row.name).or_insert(at), at)).collect();
    if grouped.is_empty() {
        return Default::default();
    }
    grouped.sort();

    let mut slots = vec![NO_HOST; first_rows.len() * 2];
    let (mut hosts, mut host_of) = (Vec::new(), vec![NO_HOST; rows.len()]);
    for group in grouped.chunk_by(|a, b| a.0 == b.0) {
        let (name, place) = (rows[group[0].0].name, hosts.len() as u32);
        let members = group.iter().map(|&(_, at)| &rows[at]);
        let v4_count = members.clone().filter(|row| row.address.is_ipv4()).count();
        let (v4, v6) = group.split_at(v4_count);
        hosts.field(name);
        for (family, width) in [(v4, 4), (v6, 16)] {
            hosts.number(family.len() * width);
            family.iter().for_each(|&(_, at)| push_octets(&mut hosts, rows[at].address));
        }
        hosts.number(lists.union(members.map(|row| row.ports_at)) as usize);

        for &(_, at) in group {
            host_of[at] = place | if rows[at].is_hostname { IS_HOSTNAME } else { 0 };
        }
        let mut slot = first_slot(hasher.hash(name), slots.len());
        while slots[slot] != NO_HOST {
            slot = (slot + 1) % slots.len();
        }
        slots[slot] = place;
    }
    let words = |words: Vec<u32>| words.into_iter().flat_map(u32::to_le_bytes).collect();
    [words(slots), hosts, words(host_of)]
}

fn sorted_columns(mut addresses: Vec<IpAddr>) -> [Vec<u8>; 2] {
    addresses.sort();
    addresses.dedup();
    columns(addresses.into_iter())
}

fn columns(addresses: impl Iterator<Item = IpAddr>) -> [Vec<u8>; 2] {
    let mut columns = [Vec::new(), Vec::new()];
    addresses.for_each(|ip| push_octets(&mut columns[usize::from(ip.is_ipv6())], ip));
    columns
}

fn push_octets(bytes: &mut Vec<u8>, address: IpAddr) {
    match address {
        IpAddr::V4(v4) => bytes.extend(v4.octets()),
        IpAddr::V6(v6) => bytes.extend(v6.octets()),
    }
}

/// Lists of ports, each stored once.
#[derive(Default)]
struct Lists {
    bytes: Vec<u8>,
    places: HashMap<Vec<u8>, u32>,
}

impl Lists {
    fn place(&mut self, list: &[u8]) -> u32 {
        *self.places.entry(list.to_vec()).or_insert_with(|| {
            let place = self.bytes.len() as u32;
            self.bytes.field(list);
            place
        })
    }

    fn union(&mut self, places: impl Iterator<Item = u32> + Clone) -> u32 {
        let first = places.clone().next().unwrap_or(0);
        if places.clone().all(|place| place == first) {
            return first;
        }
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        places.dedup();
        let lists = places.iter().map(|&at| Ports(Cursor(&self.bytes[at as usize..]).field()));
        self.place(&Ports::pack(lists.flat_map(Ports::iter)))
    }
}
