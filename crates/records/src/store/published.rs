//! The store's work for `k8s_gateway` and `multicluster`.

use std::mem::take;

use super::Store;
use super::optional::qualified;
use crate::gateway::{Table, judge};
use crate::{Change, Claim, GatewayRules, Key, Kind, Object, Service, packed};

/// The most refused claims that are reported.
const MOST_REFUSALS: usize = 100;

impl Store {
    /// Makes each state have a table for each of these. Call it before any object is put.
    pub fn with_gateways(self, gateways: Vec<GatewayRules>) -> Self {
        Self { gateways, ..self }
    }

    /// Makes states say whether the first list of this kind is still to come.
    pub fn set_awaited(&mut self, kind: Kind, is_awaited: bool) {
        let bit = 1 << kind as u32;
        let awaited = if is_awaited { self.next.awaited | bit } else { self.next.awaited & !bit };
        if std::mem::replace(&mut self.next.awaited, awaited) != awaited {
            (self.changed, self.stale_gateways) = (true, true);
        }
    }

    /// Returns every claim under these rules, in order of name.
    pub fn claims<'a>(&'a self, rules: &'a GatewayRules) -> Vec<Claim<'a>> {
        judge(rules, &self.optional.claimants(), &|namespace, key| {
            let labels = self.namespaces.get(&packed::key(&[namespace]))?;
            str::from_utf8(packed::label(labels, key)?).ok()
        })
    }

    /// Returns a sentence for each claim that was newly refused since the last call.
    pub fn take_refusals(&mut self) -> Vec<String> {
        take(&mut self.new_refusals)
    }

    pub(super) fn reads_namespace_labels(&self) -> bool {
        self.gateways.iter().any(GatewayRules::reads_namespace_labels)
    }

    pub(super) fn put_claimant_of(&mut self, service: &Service) {
        match service.claimant.as_ref().filter(|_| !self.gateways.is_empty()) {
            Some(claimant) => self.put_optional(&Object::Claimant(claimant.clone())),
            None => self.delete_optional(Kind::Service, &service.key),
        }
    }

    pub(super) fn put_optional(&mut self, object: &Object) {
        if self.optional.put(object) {
            self.pass_on(match object {
                Object::Import(import) => Some(Change::Put(Object::Service(import.clone()))),
                Object::ImportSlice(slice, cluster) => {
                    Some(Change::Put(Object::Slice(qualified(slice, cluster, self.keep))))
                }
                _ => None,
            });
        }
    }

    pub(super) fn delete_optional(&mut self, kind: Kind, key: &Key) {
        if self.optional.remove(kind, key) {
            self.pass_on(match kind {
                Kind::Import => Some(Change::Delete(Kind::Service, key.clone())),
                Kind::ImportSlice => Some(Change::Delete(Kind::Slice, key.clone())),
                _ => None,
            });
        }
    }

    /// A change that is not to the imports is to the claims.
    fn pass_on(&mut self, to_imports: Option<Change>) {
        self.changed = true;
        let Some(change) = to_imports else { return self.stale_gateways = true };
        let new = || Box::new(Self { holds_imports: true, ..Self::default() });
        self.imports.get_or_insert_with(new).apply(change);
    }

    pub(super) fn refresh_optional(&mut self) {
        if let Some(imports) = &mut self.imports
            && imports.publish()
        {
            self.next.imports = Some(imports.reader.load());
        }
        if !take(&mut self.stale_gateways) {
            return;
        }
        let mut refusals = Vec::new();
        let table = |rules| {
            let claims = self.claims(rules);
            let refused = claims.iter().filter(|claim| claim.is_refused()).take(MOST_REFUSALS);
            refusals.extend(refused.map(Claim::to_string));
            Table::new(rules, &claims)
        };
        self.next.gateways = self.gateways.iter().map(table).collect();
        // While a list is missing, a claim may seem to fail that will not.
        if self.next.awaited == 0 {
            refusals.dedup();
            let new = refusals.iter().filter(|refusal| !self.refusals.contains(refusal));
            self.new_refusals = new.cloned().collect();
            self.refusals = refusals;
        }
    }
}
