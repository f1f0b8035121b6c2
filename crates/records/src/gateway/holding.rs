//! The records of one name, from the claims that are served.

use std::sync::Arc;

use portolan_wire::{Name, Type};

use super::claim::Bid;
use super::data::{Datum, MOST_RECORDS};
use crate::bytes::Pack;
use crate::{AddressSet, Kind, fits_label};

/// Sets of up to this many addresses are copied into one. Larger ones are shared with their objects.
const SMALL_SET: usize = 8;

/// The most large sets, and the most Services, of one name. A query compares them with each other.
const MOST_SOURCES: usize = 32;

/// The records of one name.
#[derive(PartialEq)]
pub(crate) struct Holding {
    /// In wire form.
    pub name: Box<[u8]>,
    /// Empty for a Node.
    pub namespace: Arc<str>,
    /// A DNSEndpoint's records, and any alias. A CNAME never comes with addresses.
    pub records: Box<[Datum]>,
    /// The addresses of the other kinds. The sets may overlap.
    sets: Box<[AddressSet]>,
    /// The keys of the Services whose ready endpoints it has. They are read at each query, so that
    /// a pod's change does not touch the table.
    pub services: Box<[Box<[u8]>]>,
    /// As a wildcard, it stands for several labels too.
    pub is_deep: bool,
    /// Its alias was written as a CNAME, and does not just stand in for a load balancer's address.
    pub has_declared_alias: bool,
}

impl Holding {
    /// All of `served` are of one namespace. With none, the name has nothing.
    pub(super) fn new(name: Name<'_>, served: &[&Bid]) -> Option<Self> {
        let namespace = served.first()?.object.key.namespace.as_str().into();
        let (sets, services) = (sets(served), services(served));
        let declares_alias = |bid: &&Bid| {
            bid.object.kind == Kind::DnsEndpoint
                && bid.data.records.iter().any(|datum| datum.rtype == Type::CNAME)
        };
        Some(Self {
            name: name.as_bytes().into(),
            namespace,
            records: records(served, !sets.is_empty() || !services.is_empty()),
            sets,
            services,
            is_deep: served.iter().any(|bid| bid.object.has_deep_wildcards()),
            has_declared_alias: served.iter().any(declares_alias),
        })
    }

    pub fn alias(&self) -> Option<Name<'_>> {
        let alias = self.records.iter().find(|datum| datum.rtype == Type::CNAME)?;
        Name::split_from(&alias.data).map(|(name, _)| name)
    }

    /// The IPv4 and IPv6 addresses of each set, sorted.
    pub fn sets(&self) -> impl Iterator<Item = (&[[u8; 4]], &[[u8; 16]])> + Clone {
        self.sets.iter().map(|set| (first(set.v4()), first(set.v6())))
    }
}

fn first<T>(records: &[T]) -> &[T] {
    &records[..records.len().min(MOST_RECORDS)]
}

fn sets(served: &[&Bid]) -> Box<[AddressSet]> {
    let all = served.iter().map(|bid| &bid.data.addresses).filter(|set| set.ip_count() > 0);
    let mut all = Vec::from_iter(all);
    all.sort_unstable();
    all.dedup();
    if let [only] = all[..] {
        return [only.clone()].into();
    }
    let (small, large): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|set| set.ip_count() <= SMALL_SET);
    let union = AddressSet::from_iter(small.into_iter().flat_map(AddressSet::iter));
    let large = large.into_iter().take(MOST_SOURCES).cloned();
    large.chain((!union.is_empty()).then_some(union)).collect()
}

fn services(served: &[&Bid]) -> Box<[Box<[u8]>]> {
    let key = |bid: &&Bid| {
        let labels = [&bid.object.key.name, &bid.object.key.namespace];
        let mut key = Vec::new();
        labels.iter().for_each(|label| key.lowercase(label));
        labels.iter().all(|label| fits_label(label.as_bytes())).then(|| key.into())
    };
    let services = served.iter().filter(|bid| bid.object.resolves_endpoints);
    let mut keys: Vec<Box<[u8]>> = services.filter_map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    keys.truncate(MOST_SOURCES);
    keys.into()
}

/// Each record once, with one TTL for each type (RFC 2181, 5.2), and an alias only if there is no
/// address.
fn records(served: &[&Bid], has_addresses: bool) -> Box<[Datum]> {
    let mut all = Vec::from_iter(served.iter().flat_map(|bid| bid.data.records.iter()));
    all.sort_unstable_by(|a, b| (a.rtype, &a.data, a.ttl).cmp(&(b.rtype, &b.data, b.ttl)));
    all.dedup_by(|a, b| a.rtype == b.rtype && (a.data == b.data || a.rtype == Type::CNAME));
    if has_addresses || all.iter().any(|datum| datum.is_address()) {
        all.retain(|datum| datum.rtype != Type::CNAME);
    }
    let sets = all.chunk_by(|a, b| a.rtype == b.rtype).flat_map(|set| {
        let ttl = set.iter().map(|datum| datum.ttl).filter(|ttl| *ttl > 0).min().unwrap_or(0);
        first(set).iter().map(move |&datum| Datum { ttl, ..datum.clone() })
    });
    sets.collect()
}
