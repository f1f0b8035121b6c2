//! All that claims depend on, and which objects a change affects.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::listener_sets::{ListenerSets, gateway_of};
use crate::{Address, Allowed, Claimant, Key, Kind, ObjectLabels};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Orders objects from the oldest on. Two versions of one object are equal.
#[derive(Clone)]
pub(super) struct ByAge(pub Arc<Claimant>);

impl Deref for ByAge {
    type Target = Arc<Claimant>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Ord for ByAge {
    fn cmp(&self, other: &Self) -> Ordering {
        self.seniority().cmp(&other.seniority())
    }
}

impl PartialOrd for ByAge {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByAge {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByAge {}

/// The latest version of each object that has changed, or `None` if it was deleted.
#[derive(Default)]
pub(crate) struct Changes {
    pub claimants: BTreeMap<(Kind, Key), Option<Arc<Claimant>>>,
    pub namespaces: BTreeMap<String, Option<ObjectLabels>>,
}

/// The objects whose claims may have changed.
#[derive(Default)]
pub(super) struct Affected {
    pub deleted: Vec<ByAge>,
    pub changed: BTreeSet<ByAge>,
}

#[derive(Default)]
pub(super) struct Objects {
    claimants: BTreeMap<(Kind, Key), Arc<Claimant>>,
    labels: HashMap<String, ObjectLabels>,
    pub listener_sets: ListenerSets,
    /// The Services behind each load balancer address. It is kept only for `in_cluster`.
    balanced: Option<HashMap<Address, BTreeSet<ByAge>>>,
}

impl Objects {
    pub fn new(in_cluster: bool) -> Self {
        Self { balanced: in_cluster.then(HashMap::default), ..Self::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = ByAge> {
        self.claimants.values().cloned().map(ByAge)
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Arc<Claimant>> {
        self.claimants.get(&(kind, key.clone()))
    }

    /// The Services whose status has this address, from the oldest on.
    pub fn behind(&self, address: &Address) -> impl Iterator<Item = &ByAge> + use<'_> {
        self.balanced.as_ref().and_then(|balanced| balanced.get(address)).into_iter().flatten()
    }

    pub fn label<'a>(&'a self, namespace: &'a str, key: &str) -> Option<&'a str> {
        if key == NAME_LABEL {
            return Some(namespace);
        }
        Some(&self.labels.get(namespace)?.iter().find(|label| label.0 == key)?.1)
    }

    /// Whether `child` may attach to `parent`, which allows these namespaces.
    pub fn allows(&self, allowed: &Allowed, parent: &Claimant, child: &Claimant) -> bool {
        let namespace = &child.key.namespace;
        match allowed {
            Allowed::All => true,
            Allowed::None => false,
            Allowed::Same => *namespace == parent.key.namespace,
            // With no right to read Namespaces, the controller's acceptance is all that is known.
            Allowed::Selected(_) if self.labels.is_empty() => true,
            Allowed::Selected(terms) => {
                terms.iter().all(|term| term.holds(&|key| self.label(namespace, key)))
            }
        }
    }

    pub fn apply(&mut self, changes: Changes) -> Affected {
        let mut affected = Affected::default();
        let (mut parents, mut addresses) = (HashSet::default(), HashSet::default());
        for (place, new) in changes.claimants {
            let old = match &new {
                Some(new) => self.claimants.insert(place.clone(), new.clone()),
                None => self.claimants.remove(&place),
            };
            if place.0 == Kind::ListenerSet {
                old.iter().for_each(|set| self.listener_sets.remove(set));
                new.iter().for_each(|set| self.listener_sets.insert(set));
                parents.extend(old.iter().chain(&new).filter_map(|set| shared_gateway(set)));
            }
            let (old, new) = (old.map(ByAge), new.map(ByAge));
            if place.0 == Kind::Service {
                self.move_service(old.as_ref(), new.as_ref(), &mut addresses);
            } else if place.0.has_listeners() {
                parents.insert(place);
            }
            affected.deleted.extend(old.filter(|old| Some(old) != new.as_ref()));
            affected.changed.extend(new);
        }
        let had_labels = !self.labels.is_empty();
        let mut relabelled = HashSet::default();
        for (namespace, labels) in changes.namespaces {
            match labels {
                Some(labels) => self.labels.insert(namespace.clone(), labels),
                None => self.labels.remove(&namespace),
            };
            relabelled.insert(namespace);
        }
        if had_labels == self.labels.is_empty() {
            affected.changed.extend(self.all());
        } else if !(parents.is_empty() && addresses.is_empty() && relabelled.is_empty()) {
            self.add_dependents(parents, &addresses, &relabelled, &mut affected.changed);
        }
        affected
    }

    /// Gateways, Namespaces and load balancers seldom change, so their dependents are found by one
    /// pass over the objects. An index by address would be as large as the table.
    fn add_dependents(
        &self,
        mut parents: HashSet<(Kind, Key)>,
        addresses: &HashSet<Address>,
        relabelled: &HashSet<String>,
        changed: &mut BTreeSet<ByAge>,
    ) {
        // A namespace's labels may decide whether a Gateway allows its sets.
        if !relabelled.is_empty() {
            let sets = self.claimants.values().filter(|object| {
                object.kind == Kind::ListenerSet && relabelled.contains(&object.key.namespace)
            });
            parents.extend(sets.filter_map(|set| shared_gateway(set)));
        }
        // In the order of kinds, Gateways come before ListenerSets, and those before routes.
        for (place, object) in &self.claimants {
            let mut own = object.parents.iter().map(|parent| (parent.kind, parent.key.clone()));
            let is_affected = relabelled.contains(&object.key.namespace)
                || (!parents.is_empty() && own.any(|parent| parents.contains(&parent)))
                || (!addresses.is_empty()
                    && object.balancer.iter().any(|address| addresses.contains(&address)));
            if is_affected {
                parents.extend(object.kind.has_listeners().then(|| place.clone()));
                changed.insert(ByAge(object.clone()));
            }
        }
    }

    fn move_service(
        &mut self,
        old: Option<&ByAge>,
        new: Option<&ByAge>,
        addresses: &mut HashSet<Address>,
    ) {
        let Some(balanced) = &mut self.balanced else { return };
        for (service, is_new) in [(old, false), (new, true)] {
            let Some(service) = service.filter(|one| !one.internal_ips.is_empty()) else {
                continue;
            };
            // Only the status counts: anyone may write another's address in `externalIPs`.
            for address in service.balancer.iter() {
                let services = balanced.entry(address.clone()).or_default();
                _ = if is_new {
                    services.insert(service.clone())
                } else {
                    services.remove(service)
                };
                if services.is_empty() {
                    balanced.remove(&address);
                }
                addresses.insert(address);
            }
        }
    }
}

/// The Gateway that has accepted a ListenerSet. The set affects all of that Gateway's routes and
/// other sets.
fn shared_gateway(set: &Claimant) -> Option<(Kind, Key)> {
    let gateway = gateway_of(set).filter(|gateway| gateway.is_accepted)?;
    Some((Kind::Gateway, gateway.key.clone()))
}
