//! What readers see: one compiled value for each Service, behind indexes by name and by address.

mod address_map;
mod addresses;
mod client;
mod compile;
mod endpoints;
mod hash;
mod newcomer;
mod pieces;
mod policy;
mod ranges;
mod service;

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use portolan_policy::Policies;
use portolan_wire::{Name, NameBuf};

use crate::gateway::Table;
use crate::trie::Trie;
use crate::{Key, Kind};
use address_map::{Additions, AddressMap};
pub(crate) use addresses::Addresses;
pub use client::{AddressOwner, ClientPod};
pub(crate) use compile::compile;
pub(crate) use endpoints::{Endpoints, Host};
pub(crate) use hash::{NameHasher, same_name};
pub use newcomer::Newcomer;
use newcomer::StartingPods;
pub(crate) use pieces::Subject;
pub use pieces::{Piece, Pieces};
pub(crate) use service::{Compiled, Details, Form};

/// Addresses that are indexed together when many Services change at once.
const MIN_BATCH: usize = 16_000;

/// Gives the latest published state.
#[derive(Clone, Default)]
pub struct StateReader(Arc<ArcSwap<State>>);

impl StateReader {
    /// Returns the latest state, and never waits.
    pub fn load(&self) -> Arc<State> {
        self.0.load_full()
    }

    /// Works like [`Self::load`], but writes to no counter that other threads share.
    #[inline]
    pub fn pin(&self) -> Pinned {
        Pinned(self.0.load())
    }

    pub(crate) fn publish(&self, state: State) {
        self.0.store(Arc::new(state));
    }
}

/// Holds a state for a batch of queries. It is not meant to be kept.
pub struct Pinned(Guard<Arc<State>>);

impl Deref for Pinned {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

/// How many objects of each kind are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub namespaces: usize,
    /// Counts Services, whether or not they have names.
    pub services: usize,
    pub slices: usize,
    /// Counts the addresses in all slices, ready or not.
    pub endpoints: usize,
    /// Counts pods, which are known only if they are watched.
    pub pods: usize,
}

/// A state is the cluster at one moment. It never changes.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) hasher: NameHasher,
    pub(crate) counts: Counts,
    services: Trie<4, Arc<[u8]>>,
    namespaces: Trie<4, Namespace>,
    /// Gives the hash of each Service that has the address, in half the room of a pointer.
    owners: AddressMap<[u8; 4]>,
    /// Gives the namespace of each pod that has the address.
    pub(crate) pods: AddressMap<Arc<String>>,
    /// Gives each pod that has the address. It is empty unless the store keeps clients.
    pub(crate) clients: AddressMap<Arc<ClientPod>>,
    pub(crate) starting: StartingPods,
    /// Gives a serial number for each address that a pod has lately given up.
    pub(crate) released: AddressMap<u32>,
    /// Gives the last pod that had each of those addresses.
    pub(crate) former: AddressMap<Arc<ClientPod>>,
    /// There is one for each of the store's [`crate::GatewayRules`].
    pub(crate) gateways: Arc<[Table]>,
    /// The ServiceImports, as the Services of a cluster of their own.
    pub(crate) imports: Option<Arc<State>>,
    pub(crate) policies: Arc<Policies>,
    /// The namespace of the server's own pod, if that is in this cluster.
    pub(crate) own_namespace: Option<Arc<str>>,
    /// A bit for each kind whose first list is still to come.
    pub(crate) awaited: u32,
}

#[derive(Clone)]
pub(crate) struct Namespace {
    /// Shared with its pods.
    pub name: Arc<String>,
    /// Packed. `None` if its own object was not put, but only objects inside it.
    pub labels: Option<Arc<[u8]>>,
}

impl State {
    /// Returns how many objects the state was made from.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Returns whether the first list of one of these kinds is still to come.
    #[inline]
    pub fn awaits(&self, kinds: &[Kind]) -> bool {
        self.awaited != 0 && kinds.iter().any(|kind| self.awaited & 1 << *kind as u32 != 0)
    }

    /// Returns the first Service, by name, that has an IPv4 address.
    pub fn example(&self) -> Option<Key> {
        let services = self.services().into_iter().filter(|found| !found.addresses.v4.is_empty());
        let labels = services.map(|service| service.labels()).min()?;
        let [name, namespace] = labels.map(|label| String::from_utf8_lossy(label).into_owned());
        Some(Key { namespace, name })
    }

    /// Returns whether the namespace, or anything in it, is known. No filter applies.
    pub fn has_namespace(&self, namespace: &[u8]) -> bool {
        self.namespace(namespace).is_some()
    }

    /// Returns whether the Service is known, even if it has no name in DNS just now.
    pub fn has_service(&self, namespace: &[u8], name: &[u8]) -> bool {
        self.service_named(namespace, name).is_some()
    }

    /// Returns the Service's first cluster IP, if it has any.
    pub fn cluster_ip(&self, key: &Key) -> Option<IpAddr> {
        let service = self.service_named(key.namespace.as_bytes(), key.name.as_bytes())?;
        service.addresses.iter().next().filter(|_| service.form != Form::Headless)
    }

    /// Returns whether `address` is one of the Service's published endpoints.
    pub fn has_endpoint(&self, key: &Key, address: IpAddr) -> bool {
        let service = self.service_named(key.namespace.as_bytes(), key.name.as_bytes());
        service.is_some_and(|service| service.details().endpoints.rows().contains(address))
    }

    /// Returns the addresses of the Service's published endpoints, if there is such a Service.
    pub fn endpoints_of(&self, key: &Key) -> Option<Vec<IpAddr>> {
        let service = self.service_named(key.namespace.as_bytes(), key.name.as_bytes())?;
        Some(service.details().endpoints.rows().iter().collect())
    }

    /// Returns the key of each Service, in no particular order.
    pub fn service_keys(&self) -> impl Iterator<Item = Key> {
        self.services().into_iter().map(|service| {
            let [name, namespace] = service.labels().map(|it| String::from_utf8_lossy(it).into());
            Key { namespace, name }
        })
    }

    /// Returns the namespace and name of a Service whose own name has this address.
    pub fn service_at(&self, address: IpAddr) -> Option<[&[u8]; 2]> {
        let service = self.services_near(address).find(|it| it.addresses.contains(address))?;
        let [name, namespace] = service.labels();
        Some([namespace, name])
    }

    fn service_named(&self, namespace: &[u8], name: &[u8]) -> Option<Compiled<'_>> {
        let joined = NameBuf::join([name, namespace], Name::ROOT).ok()?;
        self.service(joined.as_name().as_bytes().strip_suffix(Name::ROOT.as_bytes())?)
    }

    #[inline]
    fn hash(&self, name: &[u8]) -> [u8; 4] {
        self.hasher.hash(name).to_be_bytes()
    }

    /// `key` is the Service's label and its namespace's, in wire form.
    #[inline]
    pub(crate) fn service(&self, key: &[u8]) -> Option<Compiled<'_>> {
        self.services_hashed(self.hash(key)).find(|service| same_name(service.key, key))
    }

    #[inline]
    fn services_hashed(&self, hash: [u8; 4]) -> impl Iterator<Item = Compiled<'_>> {
        self.services.get_hashed(hash).map(|bytes| Compiled::read(bytes))
    }

    /// In no particular order.
    pub(crate) fn services(&self) -> Vec<Compiled<'_>> {
        let mut all = Vec::new();
        self.services.any_within(&[0; 4], 0, &mut |(_, bytes)| {
            all.push(Compiled::read(bytes));
            false
        });
        all
    }

    /// Returns each Service that has this address in any role. The index holds hashes of Services,
    /// so a collision can repeat a Service, or add one that lacks the address.
    pub(crate) fn services_near(&self, address: IpAddr) -> impl Iterator<Item = Compiled<'_>> {
        self.owners.get(address).flat_map(|&hash| self.services_hashed(hash))
    }

    /// Visits the Services' addresses under a prefix, in order, until `test` passes.
    pub(crate) fn any_address_within(
        &self,
        prefix: IpAddr,
        nibbles: usize,
        mut test: impl FnMut(IpAddr) -> bool,
    ) -> bool {
        self.owners.any_within(prefix, nibbles, |address, _| test(address))
    }

    #[inline]
    pub(crate) fn namespace(&self, name: &[u8]) -> Option<&Namespace> {
        let mut found = self.namespaces.get_hashed(self.hash(name));
        found.find(|namespace| same_name(namespace.name.as_bytes(), name))
    }

    pub(crate) fn set_namespace(&mut self, name: &[u8], new: Option<Namespace>) {
        self.namespaces.replace(self.hash(name), |old| old.name.as_bytes() == name, new);
    }

    /// Each Service comes at most once: its key, and what it compiles to if it exists.
    pub(crate) fn set_services(
        &mut self,
        services: impl Iterator<Item = (Vec<u8>, Option<Arc<[u8]>>)>,
    ) {
        let (mut added, mut indexed) = (Additions::default(), 0);
        for (key, new) in services {
            self.set_service(&key, new, &mut added);
            // Batches grow with the index, so the total cost is linear and few addresses wait.
            if added.len() > MIN_BATCH.max(indexed / 4) {
                indexed += added.len();
                self.owners.extend(std::mem::take(&mut added));
            }
        }
        self.owners.extend(added);
    }

    /// Touches the index only for the addresses that came or went.
    fn set_service(&mut self, key: &[u8], new: Option<Arc<[u8]>>, added: &mut Additions<[u8; 4]>) {
        let hash = self.hash(key);
        let is_old = |bytes: &Arc<[u8]>| Compiled::read(bytes).key == key;
        let old = self.services.get_hashed(hash).find(|bytes| is_old(bytes));
        let [old_lists, new_lists] = [old, new.as_ref()].map(|bytes| {
            bytes.map(|bytes| Compiled::read(bytes).address_lists()).unwrap_or_default()
        });
        for (old, new) in old_lists.into_iter().zip(new_lists) {
            old.compare(new, |gone| self.owners.remove(gone, &hash), |came| added.push(came, hash));
        }
        self.services.replace(hash, is_old, new);
    }
}
