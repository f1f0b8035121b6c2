//! The served claims of one `k8s_gateway`, by name.

use std::iter::successors;
use std::sync::Arc;

use foldhash::HashMap;
use portolan_wire::{Name, Type};

use super::claim::{Claim, Standing};
use super::data::{Data, Datum, MOST_RECORDS};
use super::hostname::parsed;
use super::rules::GatewayRules;
use crate::bytes::Pack;
use crate::fits_label;

/// It is built whole, and never changes.
#[derive(Default)]
pub(crate) struct Table {
    /// By name, in wire form and lower case. A wildcard is under its own name, with the `*`.
    entries: HashMap<Box<[u8]>, Entry>,
    /// How many claims lost their name to another namespace.
    pub conflicts: usize,
}

#[derive(Default)]
pub(crate) struct Entry {
    pub holding: Option<Holding>,
    /// The namespaces that have names below this one.
    pub below: Vec<Arc<str>>,
    /// The name is a zone with owners, into which no wildcard above it reaches.
    pub is_owned_zone: bool,
}

/// What one name has.
pub(crate) struct Holding {
    /// Empty for a Node.
    pub namespace: Arc<str>,
    /// A CNAME comes only alone or with types other than addresses.
    pub data: Data,
    /// The keys of the Services whose ready endpoints it has. They are read at each query, so that
    /// a pod's change does not rebuild the table.
    pub services: Vec<Box<[u8]>>,
    /// As a wildcard, it stands for several labels too.
    pub is_deep: bool,
}

impl Table {
    /// `claims` are in order of name.
    pub fn new(rules: &GatewayRules, claims: &[Claim<'_>]) -> Self {
        let mut table = Self::default();
        for zone in rules.owners.iter().filter_map(|owner| parsed(&owner.zone)) {
            table.entry(zone.as_name()).is_owned_zone = true;
        }
        for rivals in claims.chunk_by(|a, b| a.name == b.name) {
            let lost = rivals.iter().filter(|claim| matches!(claim.standing, Standing::Lost(_)));
            table.conflicts += lost.count();
            let served = Vec::from_iter(rivals.iter().filter(|c| c.standing == Standing::Served));
            let Some(name) = served.first().and_then(|claim| parsed(&claim.name)) else { continue };
            let holding = Holding::new(&served);
            for above in
                successors(Some(name.as_name()), |name| Some(name.split_first()?.1)).skip(1)
            {
                let below = &mut table.entry(above).below;
                match below.binary_search(&holding.namespace) {
                    Ok(_) => break,
                    Err(at) => below.insert(at, holding.namespace.clone()),
                }
            }
            table.entry(name.as_name()).holding = Some(holding);
        }
        table
    }

    /// `name` is in lower case.
    #[inline]
    pub fn get(&self, name: Name<'_>) -> Option<&Entry> {
        self.entries.get(name.as_bytes())
    }

    fn entry(&mut self, name: Name<'_>) -> &mut Entry {
        self.entries.entry(name.as_bytes().into()).or_default()
    }
}

impl Holding {
    /// `served` has at least one claim, and all are of one namespace.
    fn new(served: &[&Claim<'_>]) -> Self {
        let service_key = |claim: &&Claim<'_>| {
            let labels = [&claim.object.key.name, &claim.object.key.namespace];
            let mut key = Vec::new();
            labels.iter().for_each(|label| key.lowercase(label));
            let is_named = labels.iter().all(|label| fits_label(label.as_bytes()));
            (claim.object.resolves_endpoints && is_named).then(|| key.into())
        };
        let mut services: Vec<_> = served.iter().filter_map(service_key).collect();
        services.dedup();
        Self {
            namespace: served[0].object.key.namespace.as_str().into(),
            data: merged(served, !services.is_empty()),
            services,
            is_deep: served.iter().any(|claim| claim.is_deep()),
        }
    }

    pub fn alias(&self) -> Option<Name<'_>> {
        let alias = self.data.iter().find(|datum| datum.rtype == Type::CNAME)?;
        Name::split_from(&alias.data).map(|(name, _)| name)
    }
}

/// Each record once, with one TTL for each type (RFC 2181, 5.2), and an alias only if there is no
/// address.
fn merged(served: &[&Claim<'_>], has_endpoints: bool) -> Data {
    let mut all = Vec::from_iter(served.iter().flat_map(|claim| claim.data.iter()));
    all.sort_unstable_by(|a, b| (a.rtype, &a.data).cmp(&(b.rtype, &b.data)));
    all.dedup_by(|a, b| a.rtype == b.rtype && (a.data == b.data || a.rtype == Type::CNAME));
    if has_endpoints || all.iter().any(|datum| matches!(datum.rtype, Type::A | Type::AAAA)) {
        all.retain(|datum| datum.rtype != Type::CNAME);
    }
    if let [only] = served
        && only.data.len() == all.len()
    {
        return only.data.clone();
    }
    let sets = all.chunk_by(|a, b| a.rtype == b.rtype).flat_map(|set| {
        let ttl = set.iter().map(|datum| datum.ttl).filter(|ttl| *ttl > 0).min().unwrap_or(0);
        set.iter().take(MOST_RECORDS).map(move |&datum| Datum { ttl, ..datum.clone() })
    });
    sets.collect()
}
