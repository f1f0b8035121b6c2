//! The served names of one `k8s_gateway`.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::quality::RandomState;
use portolan_wire::Name;

use super::holding::Holding;
use super::hostname::parsed;
use super::rules::GatewayRules;
use crate::trie::Trie;

/// The half bytes of a name's hash, with which a key of [`Table::parents`] starts.
const NAME_NIBBLES: usize = 16;

/// A clone shares everything, and a change copies only a few paths. Names are in wire form and
/// lower case. A wildcard is under its own name, with the `*`.
#[derive(Clone)]
pub(crate) struct Table {
    hasher: RandomState,
    holdings: Trie<4, Arc<Holding>>,
    /// The names that have names below them, by their hash and then a namespace's. They are not
    /// stored themselves: no one can make two of these seeded 64-bit hashes collide.
    parents: Trie<12, Children>,
    /// The zones with owners, into which no wildcard above them reaches.
    owned_zones: Arc<HashSet<Box<[u8]>>>,
    /// How many claims lost their name to another namespace.
    pub conflicts: usize,
}

/// What one namespace has just below a name: holdings, and names with more below them.
#[derive(Clone)]
struct Children {
    namespace: Arc<str>,
    count: u32,
}

impl Table {
    pub fn new(rules: &GatewayRules) -> Self {
        let zones = rules.owners.iter().filter_map(|owner| parsed(&owner.zone));
        let owned_zones = Arc::new(zones.map(|zone| zone.as_name().as_bytes().into()).collect());
        let (hasher, holdings, parents) = Default::default();
        Self { hasher, holdings, parents, owned_zones, conflicts: 0 }
    }

    #[inline]
    pub fn get(&self, name: Name<'_>) -> Option<&Holding> {
        let mut found = self.holdings.get_hashed(self.short_hash(name.as_bytes()));
        found.find(|holding| *holding.name == *name.as_bytes()).map(Arc::as_ref)
    }

    #[inline]
    pub fn is_owned_zone(&self, name: Name<'_>) -> bool {
        self.owned_zones.contains(name.as_bytes())
    }

    /// Whether a namespace that passes `test` has a name below this one.
    pub fn has_names_below(&self, name: Name<'_>, test: impl Fn(&str) -> bool) -> bool {
        let prefix = self.parent_key(name, "");
        self.parents.any_within(&prefix, NAME_NIBBLES, &mut |(_, below)| test(&below.namespace))
    }

    pub fn set(&mut self, name: Name<'_>, new: Option<Holding>) {
        let old = self.get(name);
        if old == new.as_ref() {
            return;
        }
        let [was, is] = [old, new.as_ref()].map(|one| one.map(|one| one.namespace.clone()));
        if was != is {
            was.iter().for_each(|namespace| self.count_child(name, namespace, -1));
            is.iter().for_each(|namespace| self.count_child(name, namespace, 1));
        }
        let name = name.as_bytes();
        self.holdings.replace(self.short_hash(name), |old| *old.name == *name, new.map(Arc::new));
    }

    /// Goes up from `name` for as long as parents gain their first child, or lose their last.
    fn count_child(&mut self, name: Name<'_>, namespace: &Arc<str>, change: i32) {
        for parent in name.suffixes().skip(1) {
            let key = self.parent_key(parent, namespace);
            let is_own = |below: &Children| below.namespace == *namespace;
            let old = self.parents.get(key).iter().find(|(_, below)| is_own(below));
            let before = old.map_or(0, |(_, below)| below.count);
            let count = before.saturating_add_signed(change);
            let new = (count > 0).then(|| Children { namespace: namespace.clone(), count });
            self.parents.replace(key, is_own, new);
            if before > 0 && count > 0 {
                break;
            }
        }
    }

    #[inline]
    fn short_hash(&self, bytes: &[u8]) -> [u8; 4] {
        (self.hasher.hash_one(bytes) as u32).to_be_bytes()
    }

    fn parent_key(&self, name: Name<'_>, namespace: &str) -> [u8; 12] {
        let mut key = [0; 12];
        key[..8].copy_from_slice(&self.hasher.hash_one(name.as_bytes()).to_be_bytes());
        key[8..].copy_from_slice(&self.short_hash(namespace.as_bytes()));
        key
    }
}
