//! The ready endpoints of all of a Service's slices, in order of address.

use std::net::IpAddr;

use foldhash::HashMap;

use super::lists::Lists;
use crate::bytes::Ports;
use crate::packed::{AddressRef, PackedSlice};
use crate::{Dashed, fits_label};

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub address: IpAddr,
    /// Empty if the address is the name.
    pub name: &'a [u8],
    pub is_hostname: bool,
    pub ports_at: u32,
}

/// Returns one row for each address and name, and the endpoints that are names themselves.
/// The first of `lists` gets the ports of all rows.
pub(super) fn gather<'a>(
    slices: &[PackedSlice<'a>],
    tolerate_unready: bool,
    lists: &mut Lists,
) -> (Vec<Row<'a>>, Vec<&'a [u8]>) {
    let mut rows = Vec::with_capacity(slices.iter().map(|slice| slice.len).sum());
    let (mut fqdns, mut runs) = (Vec::new(), Vec::new());
    for slice in slices {
        let first = rows.len();
        for endpoint in slice.endpoints().filter(|endpoint| endpoint.ready || tolerate_unready) {
            let hostname = endpoint.hostname.filter(|name| slice.is_qualified || fits_label(name));
            let name = hostname.or(endpoint.pod.filter(|name| fits_label(name))).unwrap_or(&[]);
            match endpoint.address {
                AddressRef::Ip(address) => {
                    rows.push(Row { address, name, is_hostname: hostname.is_some(), ports_at: 0 });
                }
                AddressRef::Fqdn(name) => fqdns.push(name),
            }
        }
        if rows.len() > first {
            runs.push((slice.ports, first..rows.len()));
        }
    }
    lists.place(&Ports::pack(runs.iter().flat_map(|(ports, _)| ports.iter())));
    for (ports, run) in runs {
        let ports_at = lists.place(ports.0);
        rows[run].iter_mut().for_each(|row| row.ports_at = ports_at);
    }
    share_spelled_names(&mut rows);
    (distinct(by_address(&rows), lists), fqdns)
}

/// A hostname may spell out an address. The endpoint with that address then shares the host.
fn share_spelled_names(rows: &mut [Row<'_>]) {
    if rows.iter().all(|row| row.name.is_empty() == rows[0].name.is_empty()) {
        return;
    }
    let spelled: HashMap<_, _> =
        rows.iter().filter_map(|row| Some((Dashed::parse_exact(row.name)?, row.name))).collect();
    for row in rows.iter_mut().filter(|row| row.name.is_empty()) {
        row.name = spelled.get(&row.address).copied().unwrap_or_default();
    }
}

/// Sorting bare numbers is several times as fast as sorting the rows.
fn by_address<'a>(rows: &[Row<'a>]) -> Vec<Row<'a>> {
    let (mut v4, mut v6) = (Vec::with_capacity(rows.len()), Vec::new());
    for (at, row) in (0u32..).zip(rows) {
        match row.address {
            IpAddr::V4(ip) => v4.push(u64::from(ip.to_bits()) << 32 | u64::from(at)),
            IpAddr::V6(ip) => v6.push((ip.to_bits(), at)),
        }
    }
    v4.sort_unstable();
    v6.sort_unstable();
    let order = v4.iter().map(|&key| key as u32).chain(v6.iter().map(|&(_, at)| at));
    order.map(|at| rows[at as usize]).collect()
}

/// Rows of one address and name become one, with the ports of all that it stands for.
fn distinct<'a>(mut rows: Vec<Row<'a>>, lists: &mut Lists) -> Vec<Row<'a>> {
    if rows.array_windows().all(|[a, b]| a.address != b.address) {
        return rows;
    }
    rows.sort_by_key(|row| (row.address, row.name));
    let merge = |same: &[Row<'a>]| Row {
        is_hostname: same.iter().any(|row| row.is_hostname),
        ports_at: lists.union(same.iter().map(|row| row.ports_at)),
        ..same[0]
    };
    rows.chunk_by(|a, b| a.address == b.address && a.name == b.name).map(merge).collect()
}
