//! The store's work for `k8s_gateway` and `multicluster`.

use std::mem::take;
use std::sync::Arc;

use super::Store;
use super::optional::{place, qualified};
use crate::bytes::Cursor;
use crate::gateway::{Builder, Changes, MOST_REFUSALS, survey};
use crate::{Change, Claim, GatewayRules, Key, Kind, Object, Rebuild, Service, Tables, packed};

impl Store {
    /// Makes each state have a table for each of these. Call it before any object is put.
    pub fn with_gateways(self, gateways: Vec<GatewayRules>) -> Self {
        Self { builder: Arc::new(Builder::new(&gateways)), gateways, ..self }
    }

    /// Makes states say whether the first list of this kind is still to come.
    pub fn set_awaited(&mut self, kind: Kind, is_awaited: bool) {
        let bit = 1 << kind as u32;
        let awaited = if is_awaited { self.awaited | bit } else { self.awaited & !bit };
        self.stale_gateways |= std::mem::replace(&mut self.awaited, awaited) != awaited;
        self.next.awaited |= awaited;
    }

    /// Returns the work of updating the tables, if anything that they read has changed.
    ///
    /// Until its result is given to [`Self::end_rebuild`], [`Self::publish`] repeats that work
    /// itself.
    pub fn begin_rebuild(&mut self) -> Option<Rebuild> {
        if !take(&mut self.stale_gateways) {
            return None;
        }
        (self.rebuilds, self.is_rebuilding) = (self.rebuilds + 1, true);
        Some(Rebuild {
            builder: self.builder.clone(),
            awaited: self.awaited,
            serial: self.rebuilds,
        })
    }

    /// Takes these tables for the next publication, unless a later rebuild has begun.
    pub fn end_rebuild(&mut self, built: Tables) {
        self.new_refusals.extend(built.refusals);
        self.new_refusals.truncate(MOST_REFUSALS);
        if built.serial != self.rebuilds {
            return;
        }
        (self.changed, self.is_rebuilding) = (true, false);
        (self.next.gateways, self.next.awaited) = (built.tables, built.awaited | self.awaited);
    }

    /// Returns every claim under these rules, in order of name.
    pub fn claims<'a>(&self, rules: &'a GatewayRules) -> Vec<Claim<'a>> {
        let claimants = self.optional.claimants();
        let namespaces = self.namespaces.frozen(packed::read_namespace);
        let everything = Changes {
            claimants: claimants.map(|(place, one)| (place.clone(), Some(one.clone()))).collect(),
            namespaces: namespaces.map(|one| (one.name, Some(one.labels))).collect(),
        };
        survey(rules, everything)
    }

    /// Returns a sentence for each claim that was newly refused since the last call.
    pub fn take_refusals(&mut self) -> Vec<String> {
        take(&mut self.new_refusals)
    }

    pub(super) fn reads_namespace_labels(&self) -> bool {
        self.gateways.iter().any(GatewayRules::reads_namespace_labels)
    }

    /// Notes that the Namespace with this packed key has changed.
    pub(super) fn touch_labels(&mut self, key: &[u8]) {
        if self.reads_namespace_labels() {
            self.stale_gateways = true;
            let labels =
                self.namespaces.get(key).map(|own| packed::read_namespace(key, own).labels);
            self.builder.pending().namespaces.insert(Cursor(key).text(), labels);
        }
    }

    pub(super) fn put_claimant_of(&mut self, service: &Service) {
        match service.claimant.as_ref().filter(|_| !self.gateways.is_empty()) {
            Some(claimant) => self.put_optional(&Object::Claimant(claimant.clone())),
            None => self.delete_optional(Kind::Service, &service.key),
        }
    }

    pub(super) fn put_optional(&mut self, object: &Object) {
        if self.optional.put(object) {
            self.pass_on(
                object.kind(),
                &object.key(),
                match object {
                    Object::Import(import) => Some(Change::Put(Object::Service(import.clone()))),
                    Object::ImportSlice(slice, cluster) => {
                        Some(Change::Put(Object::Slice(qualified(slice, cluster, self.keep))))
                    }
                    _ => None,
                },
            );
        }
    }

    pub(super) fn delete_optional(&mut self, kind: Kind, key: &Key) {
        if self.optional.remove(kind, key) {
            self.pass_on(
                kind,
                key,
                match kind {
                    Kind::Import => Some(Change::Delete(Kind::Service, key.clone())),
                    Kind::ImportSlice => Some(Change::Delete(Kind::Slice, key.clone())),
                    _ => None,
                },
            );
        }
    }

    /// A change that is not to the imports is to the claims or the policies.
    fn pass_on(&mut self, kind: Kind, key: &Key, to_imports: Option<Change>) {
        self.changed = true;
        self.stale_policies |= kind == Kind::Policy;
        let Some(change) = to_imports else {
            let is_read = |rules: &GatewayRules| rules.needs().contains(&kind);
            if self.gateways.iter().any(is_read) {
                self.stale_gateways = true;
                let new = self.optional.claimant(kind, key).cloned();
                self.builder.pending().claimants.insert(place(kind, key), new);
            }
            return;
        };
        let new = || Box::new(Self { holds_imports: true, ..Self::default() });
        self.imports.get_or_insert_with(new).apply(change);
    }

    pub(super) fn refresh_imports(&mut self) {
        if let Some(imports) = &mut self.imports
            && imports.publish()
        {
            self.next.imports = Some(imports.reader.load());
        }
    }
}
