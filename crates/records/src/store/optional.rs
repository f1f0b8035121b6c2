//! The objects that only `k8s_gateway` and `multicluster` need.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Claimant, Endpoint, Keep, Key, Kind, Object, Slice, fits_label};

/// A clone shares everything, until one of the two changes.
#[derive(Clone, Default)]
pub(super) struct OptionalObjects(Arc<BTreeMap<(Kind, Key), Entry>>);

#[derive(Clone)]
struct Entry {
    object: Arc<Object>,
    /// It was put since the last list of its kind began.
    is_listed: bool,
}

impl OptionalObjects {
    /// Returns whether that changed anything.
    pub fn put(&mut self, object: &Object) -> bool {
        let entry = Entry { object: Arc::new(object.clone()), is_listed: true };
        let old = Arc::make_mut(&mut self.0).insert(place(object.kind(), &object.key()), entry);
        old.is_none_or(|old| *old.object != *object)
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

    /// In order of kind and key.
    pub fn claimants(&self) -> Vec<&Claimant> {
        self.0.values().filter_map(Entry::claimant).collect()
    }

    /// The same, for another thread.
    pub fn shared_claimants(&self) -> Vec<Arc<Object>> {
        let claimants = self.0.values().filter(|entry| entry.claimant().is_some());
        claimants.map(|entry| entry.object.clone()).collect()
    }

    pub fn claimant_of(&self, service: &Key) -> Option<Box<Claimant>> {
        let entry = (!self.0.is_empty()).then(|| self.0.get(&place(Kind::Service, service)))??;
        entry.claimant().cloned().map(Box::new)
    }

    /// All but the Services' claimants, which come with their Services.
    pub fn frozen(&self) -> impl Iterator<Item = Object> + use<> {
        let own = self.0.iter().filter(|(place, _)| place.0 != Kind::Service);
        let own = Vec::from_iter(own.map(|(_, entry)| entry.object.clone()));
        own.into_iter().map(Arc::unwrap_or_clone)
    }
}

impl Entry {
    fn claimant(&self) -> Option<&Claimant> {
        match &*self.object {
            Object::Claimant(claimant) => Some(claimant),
            _ => None,
        }
    }
}

fn place(kind: Kind, key: &Key) -> (Kind, Key) {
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
