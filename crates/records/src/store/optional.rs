//! The objects that only `k8s_gateway`, `multicluster` and `dns_policy` need.

use std::collections::BTreeMap;
use std::sync::Arc;

use portolan_policy::Policy;

use crate::{Claimant, Endpoint, Keep, Key, Kind, Object, Slice, fits_label};

/// A clone shares everything, until one of the two changes.
#[derive(Clone, Default)]
pub(super) struct OptionalObjects(Arc<BTreeMap<(Kind, Key), Entry>>);

#[derive(Clone)]
struct Entry {
    object: Kept,
    /// It was put since the last list of its kind began.
    is_listed: bool,
}

#[derive(Clone, PartialEq)]
enum Kept {
    /// The tables of `k8s_gateway` share it.
    Claimant(Arc<Claimant>),
    Other(Arc<Object>),
}

impl OptionalObjects {
    /// Returns whether that changed anything.
    pub fn put(&mut self, object: &Object) -> bool {
        let kept = match object {
            Object::Claimant(claimant) => Kept::Claimant(Arc::new((**claimant).clone())),
            other => Kept::Other(Arc::new(other.clone())),
        };
        let (all, place) = (Arc::make_mut(&mut self.0), place(object.kind(), &object.key()));
        // An equal object is left in place, or a relist would keep each one twice.
        if let Some(same) = all.get_mut(&place).filter(|old| old.object == kept) {
            same.is_listed = true;
            return false;
        }
        all.insert(place, Entry { object: kept, is_listed: true });
        true
    }

    /// Returns whether there was such an object.
    pub fn remove(&mut self, kind: Kind, key: &Key) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let place = place(kind, key);
        self.0.contains_key(&place) && Arc::make_mut(&mut self.0).remove(&place).is_some()
    }

    pub fn begin_list(&mut self, kind: Kind) {
        let of_kind = Arc::make_mut(&mut self.0).iter_mut().filter(|(place, _)| place.0 == kind);
        of_kind.for_each(|(_, entry)| entry.is_listed = false);
    }

    pub fn unlisted(&self, kind: Kind) -> Vec<Key> {
        let unlisted = self.0.iter().filter(|(place, entry)| place.0 == kind && !entry.is_listed);
        unlisted.map(|(place, _)| place.1.clone()).collect()
    }

    pub fn claimants(&self) -> impl Iterator<Item = (&(Kind, Key), &Arc<Claimant>)> {
        self.0.iter().filter_map(|(place, entry)| Some((place, entry.claimant()?)))
    }

    pub fn policies(&self) -> impl Iterator<Item = Arc<Policy>> {
        self.0.values().filter_map(|entry| match &entry.object {
            Kept::Other(object) if let Object::Policy(policy) = &**object => Some(policy.clone()),
            _ => None,
        })
    }

    pub fn claimant(&self, kind: Kind, key: &Key) -> Option<&Arc<Claimant>> {
        (!self.0.is_empty()).then(|| self.0.get(&place(kind, key)))??.claimant()
    }

    pub fn claimant_of(&self, service: &Key) -> Option<Box<Claimant>> {
        self.claimant(Kind::Service, service).map(|claimant| Box::new((**claimant).clone()))
    }

    /// All but the Services' claimants, which come with their Services.
    pub fn frozen(&self) -> impl Iterator<Item = Object> + use<> {
        let own = self.0.iter().filter(|(place, _)| place.0 != Kind::Service);
        let own = Vec::from_iter(own.map(|(_, entry)| entry.object.clone()));
        own.into_iter().map(|kept| match kept {
            Kept::Claimant(claimant) => Object::Claimant(Arc::unwrap_or_clone(claimant).into()),
            Kept::Other(object) => Arc::unwrap_or_clone(object),
        })
    }
}

impl Entry {
    fn claimant(&self) -> Option<&Arc<Claimant>> {
        match &self.object {
            Kept::Claimant(claimant) => Some(claimant),
            Kept::Other(_) => None,
        }
    }
}

pub(super) fn place(kind: Kind, key: &Key) -> (Kind, Key) {
    let [namespace, name] = [&key.namespace, &key.name].map(|text| text.to_ascii_lowercase());
    (kind, Key { namespace, name })
}

/// The slice with `HOSTNAME.CLUSTER` as each endpoint's hostname. A cluster's ID may be two labels.
pub(super) fn qualified(slice: &Slice, cluster: &str, keep: Keep) -> Slice {
    let is_valid = cluster.split('.').all(|label| fits_label(label.as_bytes()));
    let endpoint = |endpoint: &Endpoint| {
        let label = endpoint.label(keep)?;
        let hostname = Some(if is_valid { format!("{label}.{cluster}") } else { label });
        Some(Endpoint { hostname, pod: None, ..endpoint.clone() })
    };
    let Slice { key, service, ports, endpoints } = slice;
    let endpoints = endpoints.iter().filter_map(endpoint).collect();
    Slice { key: key.clone(), service: service.clone(), ports: ports.clone(), endpoints }
}
