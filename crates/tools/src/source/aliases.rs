//! The ExternalNames that lead to a Service. Their users depend on it too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use kube::api::ListParams;
use portolan_admin::uses::{KnownService, Service};
use serde_json::Value;

use crate::objects::{self, text};

/// No server follows a longer chain of aliases, and the limit ends a cycle.
const MAX_CHAIN: usize = 32;

/// The Service that `object` is an ExternalName for, if any.
pub fn alias_target(object: &Value) -> Option<Service> {
    let labels = Vec::from_iter(text(&object["spec"]["externalName"]).split('.'));
    let found = labels.windows(3).rfind(|labels| labels[2] == "svc")?;
    Some(Service { namespace: found[1].into(), name: found[0].into() })
}

/// Each ExternalName that names a Service, with that Service.
#[derive(Default)]
pub struct Aliases(BTreeMap<Service, Service>);

impl Aliases {
    pub async fn list(client: &kube::Client) -> Result<Self> {
        let mut links = BTreeMap::new();
        let mut add = |object: Value| {
            let namespace = text(&object["metadata"]["namespace"]).into();
            let alias = Service { namespace, name: objects::name(&object).into() };
            links.extend(alias_target(&object).map(|target| (alias, target)));
        };
        // Older API servers refuse this selector.
        let (path, selected) =
            ("/api/v1/services", ListParams::default().fields("spec.type=ExternalName"));
        if objects::each(client, path, selected, &mut add).await.is_err() {
            let listed = objects::each(client, path, ListParams::default(), &mut add).await;
            listed.context("cannot list the Services")?;
        }
        Ok(Self(links))
    }

    /// Every Service that leads to `service`, directly or through others.
    pub fn leading_to(&self, service: &Service) -> BTreeSet<Service> {
        let leads_there = |alias: &&Service| self.targets(alias).any(|target| target == service);
        self.0.keys().filter(leads_there).cloned().collect()
    }

    /// Counts each lookup of an ExternalName for the Services that it leads to.
    pub fn credit_targets(&self, services: &mut Vec<KnownService>) {
        let resolved = services.iter().filter(|known| known.last.is_some());
        let credited =
            Vec::from_iter(resolved.flat_map(|&KnownService { ref service, last, .. }| {
                let targets = self.targets(service).cloned();
                targets.map(move |service| KnownService { service, exists: false, last })
            }));
        services.extend(credited);
    }

    fn targets(&self, alias: &Service) -> impl Iterator<Item = &Service> + use<'_> {
        std::iter::successors(self.0.get(alias), |target| self.0.get(target)).take(MAX_CHAIN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service(name: &str) -> Service {
        Service { namespace: "shop".into(), name: name.into() }
    }

    #[test]
    fn a_lookup_counts_along_a_chain_and_a_cycle_ends() {
        let links = [("a", "b"), ("b", "db"), ("idle", "old"), ("x", "y"), ("y", "x")];
        let aliases = Aliases(links.map(|(from, to)| (service(from), service(to))).into());
        assert_eq!(aliases.leading_to(&service("db")), ["a", "b"].map(service).into());

        let known = |(name, last)| KnownService { service: service(name), exists: true, last };
        let mut services = Vec::from([("a", Some(7)), ("idle", None), ("x", Some(7))].map(known));
        aliases.credit_targets(&mut services);
        let resolved = services.iter().filter(|known| known.last == Some(7));
        let resolved = BTreeSet::from_iter(resolved.map(|known| &*known.service.name));
        assert_eq!(resolved, ["a", "b", "db", "x", "y"].into());
    }
}
