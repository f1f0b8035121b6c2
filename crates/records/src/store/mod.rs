//! The one writer: keeps the objects, and recompiles the Services that a burst of changes touched.

mod optional;
mod packed_map;
mod pods;
mod published;

use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::net::IpAddr;
use std::sync::Arc;

use optional::OptionalObjects;
use packed_map::{PackedMap, Put};
use portolan_policy::Policies;

use crate::bytes::{Cursor, Pack};
use crate::gateway::Builder;
use crate::packed::{self, PackedSlice};
use crate::state::{Namespace, compile};
use crate::{
    Change, Counts, GatewayRules, Keep, Key, Kind, Object, Service, ServiceKind, Slice, State,
    StateReader, fits_label,
};

/// The store keeps a cluster's objects, and publishes the states that queries are answered from.
#[derive(Default)]
pub struct Store {
    keep: Keep,
    namespaces: PackedMap,
    services: PackedMap,
    pods: PackedMap,
    /// The addresses that pods have given up, oldest first, each with its number in the state.
    releases: VecDeque<(IpAddr, u32)>,
    /// By namespace, Service and name, so that a Service's slices lie together.
    slices: PackedMap,
    /// The Service of each slice.
    slice_services: PackedMap,
    endpoints: usize,
    /// These Services must be compiled again. It is `None` until the first publication compiles
    /// all.
    stale_services: Option<BTreeSet<Box<[u8]>>>,
    stale_namespaces: BTreeSet<Box<[u8]>>,
    optional: OptionalObjects,
    gateways: Vec<GatewayRules>,
    builder: Arc<Builder>,
    stale_gateways: bool,
    stale_policies: bool,
    /// How many rebuilds of the tables have begun.
    rebuilds: u64,
    /// The last of them has not ended.
    is_rebuilding: bool,
    /// A bit for each kind whose first list is still to come. States learn of it with the tables.
    awaited: u32,
    /// The refused claims that are yet to be reported.
    new_refusals: Vec<String>,
    /// Compiles each ServiceImport as a Service.
    imports: Option<Box<Store>>,
    /// True for the inner store of ServiceImports.
    holds_imports: bool,
    changed: bool,
    next: State,
    reader: StateReader,
}

impl Store {
    pub fn new(keep: Keep) -> Self {
        let mut store = Self { keep, ..Self::default() };
        store.next.starting.is_complete = keep.starting_pods;
        store
    }

    /// Makes a store that has published `objects`.
    pub fn with_objects(keep: Keep, objects: impl IntoIterator<Item = Object>) -> Self {
        Self::new(keep).filled(objects)
    }

    /// Puts `objects`, and publishes them.
    pub fn filled(mut self, objects: impl IntoIterator<Item = Object>) -> Self {
        objects.into_iter().for_each(|object| self.put(&object));
        self.publish();
        self
    }

    /// Returns a reader of the states that this store publishes.
    pub fn reader(&self) -> StateReader {
        self.reader.clone()
    }

    /// Records a change. Readers see nothing of it until [`Self::publish`].
    pub fn apply(&mut self, change: Change) {
        match &change {
            Change::Put(_) => {}
            Change::Delete(kind, key) => self.delete_optional(*kind, key),
            Change::ListBegan(kind) => self.optional.begin_list(*kind),
            Change::ListEnded(kind) => {
                self.optional
                    .unlisted(*kind)
                    .iter()
                    .for_each(|key| self.delete_optional(*kind, key));
            }
        }
        match change {
            Change::Delete(kind, _) | Change::ListBegan(kind) | Change::ListEnded(kind)
                if !kind.is_core() => {}
            Change::Put(object) => self.put(&object),
            Change::Delete(Kind::Namespace, key) => {
                self.delete(Kind::Namespace, &packed::key(&[&key.name]));
            }
            Change::Delete(kind, key) => {
                self.delete(kind, &packed::key(&[&key.namespace, &key.name]));
            }
            Change::ListBegan(kind) => self.map_of(kind).clear_marks(),
            Change::ListEnded(kind) => {
                self.map_of(kind).unmarked_keys().iter().for_each(|key| self.delete(kind, key));
            }
        }
    }

    /// Shows readers every change so far, all at once. Returns whether any object had changed.
    pub fn publish(&mut self) -> bool {
        self.stale_gateways |= self.is_rebuilding;
        if let Some(rebuild) = self.begin_rebuild() {
            self.end_rebuild(rebuild.run());
        }
        self.publish_without_rebuild()
    }

    /// Like [`Self::publish`], but `k8s_gateway` keeps the tables of the last rebuild that ended.
    pub fn publish_without_rebuild(&mut self) -> bool {
        if !take(&mut self.changed) {
            return false;
        }
        self.refresh_services();
        self.refresh_imports();
        if take(&mut self.stale_policies) {
            self.next.policies = Arc::new(Policies::new(self.optional.policies()));
        }
        take(&mut self.stale_namespaces).into_iter().for_each(|key| self.refresh_namespace(&key));
        self.next.counts = Counts {
            namespaces: self.namespaces.len(),
            services: self.services.len(),
            slices: self.slices.len(),
            endpoints: self.endpoints,
            pods: self.pods.len(),
        };
        self.reader.publish(self.next.clone());
        true
    }

    /// Every object as it is now, published or not. Taking them is cheap, and they are unpacked
    /// as they are read, which another thread may do while the store goes on changing.
    pub fn objects(&self) -> impl Iterator<Item = Object> + Send + use<> {
        let optional = self.optional.clone();
        let services = self.services.frozen(packed::read_service).map(move |service| {
            Object::Service(Service { claimant: optional.claimant_of(&service.key), ..service })
        });
        (self.namespaces.frozen(|k, v| Object::Namespace(packed::read_namespace(k, v))))
            .chain(services)
            .chain(self.slices.frozen(|k, v| Object::Slice(packed::read_slice(k, v))))
            .chain(self.pods.frozen(|k, v| Object::Pod(packed::read_pod(k, v))))
            .chain(self.optional.frozen())
    }

    /// Returns whether the Service is headless, or `None` if there is no such Service.
    pub fn is_headless(&self, service: &Key) -> Option<bool> {
        let bytes = self.services.get(&packed::key(&[&service.namespace, &service.name]))?;
        Some(packed::read_packed_service(&[], bytes).kind == ServiceKind::Headless)
    }

    /// The map that has objects of this kind under their own keys.
    fn map_of(&mut self, kind: Kind) -> &mut PackedMap {
        match kind {
            Kind::Namespace => &mut self.namespaces,
            Kind::Service => &mut self.services,
            Kind::Slice => &mut self.slice_services,
            Kind::Pod => &mut self.pods,
            _ => unreachable!("only the core kinds are packed"),
        }
    }

    fn put(&mut self, object: &Object) {
        match object {
            Object::Namespace(namespace) => {
                let value = packed::namespace(
                    namespace,
                    self.keep.clients || self.reads_namespace_labels(),
                );
                self.put_packed(Kind::Namespace, &[&namespace.name], &value);
            }
            Object::Service(service @ Service { key, .. }) => {
                let value = packed::service(service);
                self.put_packed(Kind::Service, &[&key.namespace, &key.name], &value);
                self.put_claimant_of(service);
            }
            Object::Pod(pod) => self.put_pod(pod),
            Object::Slice(slice) => self.put_slice(slice),
            Object::Claimant(_)
            | Object::Import(_)
            | Object::ImportSlice(..)
            | Object::Policy(_) => self.put_optional(object),
        }
    }

    fn put_packed(&mut self, kind: Kind, names: &[&str], value: &[u8]) {
        let key = packed::key(names);
        match self.map_of(kind).put(&key, value) {
            Put::Unchanged => return,
            Put::Replaced(old) => self.retract(kind, &key, &old),
            Put::New => self.touch(kind, &key),
        }
        if kind == Kind::Pod {
            self.index_pod(&key, value);
        }
    }

    fn put_slice(&mut self, slice: &Slice) {
        let (namespace, name, service) = (&slice.key.namespace, &slice.key.name, &slice.service);
        self.put_packed(Kind::Slice, &[namespace, name], &packed::key(&[service]));
        let key = packed::key(&[namespace, service, name]);
        match self.slices.put(&key, &packed::slice(slice, self.keep)) {
            Put::Unchanged => return,
            Put::Replaced(old) => self.endpoints -= PackedSlice::read(&old).len,
            Put::New => {}
        }
        self.endpoints += slice.endpoints.len();
        self.changed = true;
        self.touch_service(&packed::key(&[namespace, service]));
    }

    fn delete(&mut self, kind: Kind, key: &[u8]) {
        if let Some(old) = self.map_of(kind).remove(key) {
            self.retract(kind, key, &old);
        }
    }

    /// Removes what was derived from an object's `old` value: a slice's endpoints, or a pod's
    /// addresses.
    fn retract(&mut self, kind: Kind, key: &[u8], old: &[u8]) {
        self.touch(kind, key);
        let (namespace, name) = split_key(key);
        if kind == Kind::Slice {
            let slice = self.slices.remove(&[namespace, old, name].concat());
            self.endpoints -= slice.map_or(0, |slice| PackedSlice::read(&slice).len);
            self.touch_service(&[namespace, old].concat());
        } else if kind == Kind::Pod {
            self.unindex_pod(key, old);
        }
    }

    fn touch(&mut self, kind: Kind, key: &[u8]) {
        self.changed = true;
        let (namespace, _) = split_key(key);
        if kind != Kind::Slice && !self.stale_namespaces.contains(namespace) {
            self.stale_namespaces.insert(namespace.into());
        }
        if kind == Kind::Service {
            self.touch_service(key);
        }
        if kind == Kind::Namespace {
            self.touch_labels(key);
        }
    }

    fn touch_service(&mut self, key: &[u8]) {
        if let Some(stale) = &mut self.stale_services {
            stale.insert(key.into());
        }
    }

    /// Returns the shared copy of a namespace's name, and adds the namespace as undeclared if it is
    /// new.
    fn shared_name(&mut self, name: &[u8]) -> Arc<String> {
        if let Some(known) = self.next.namespace(name) {
            return known.name.clone();
        }
        let shared = Arc::new(String::from_utf8_lossy(name).into_owned());
        self.next.set_namespace(name, Some(Namespace { name: shared.clone(), labels: None }));
        shared
    }

    fn refresh_namespace(&mut self, key: &[u8]) {
        let name = Cursor(key).field();
        let labels = self.namespaces.get(key);
        let is_in = |map: &PackedMap| map.starting_with(key).next().is_some();
        let exists = labels.is_some() || is_in(&self.services) || is_in(&self.pods);
        if self.next.namespace(name).map(|old| old.labels.as_deref()) != exists.then_some(labels) {
            let labels = labels.map(Arc::from);
            let new = exists.then(|| Namespace { name: self.shared_name(name), labels });
            self.next.set_namespace(name, new);
        }
    }

    fn refresh_services(&mut self) {
        let hasher = self.next.hasher;
        let build = |key: &[u8], service: Option<&[u8]>| {
            let mut names = Cursor(key);
            let (namespace, name) = (names.field(), names.field());
            if !fits_label(namespace) || !fits_label(name) {
                return None;
            }
            let mut labels = Vec::with_capacity(key.len());
            labels.field(name);
            labels.field(namespace);
            let compiled = service.map(|service| {
                let slices = self.slices.starting_with(key);
                let mut slices: Vec<_> =
                    slices.map(|(_, bytes)| PackedSlice::read(bytes)).collect();
                slices.iter_mut().for_each(|slice| slice.is_qualified = self.holds_imports);
                compile(&packed::read_packed_service(&labels, service), &slices, hasher)
            });
            Some((labels, compiled))
        };
        if let Some(stale) = self.stale_services.replace(BTreeSet::new()) {
            let built = stale.into_iter().filter_map(|key| build(&key, self.services.get(&key)));
            self.next.set_services(built);
        } else {
            let all = self.services.starting_with(&[]);
            self.next.set_services(all.filter_map(|(key, service)| build(key, Some(service))));
        }
    }
}

/// The key of the object's namespace, and the rest.
fn split_key(key: &[u8]) -> (&[u8], &[u8]) {
    let mut rest = Cursor(key);
    rest.field();
    key.split_at(key.len() - rest.0.len())
}
