//! Tells a step along a pod's search path from a name that is really missing.

use std::sync::Arc;

use portolan_records::State;
use portolan_wire::{Name, NameBuf};

pub struct SearchPaths {
    /// The cluster's domains.
    pub zones: Vec<NameBuf>,
    /// The node's search domains, which the kubelet puts at the end of each pod's.
    pub node_domains: Vec<NameBuf>,
    pub states: Vec<Arc<State>>,
}

impl SearchPaths {
    /// What the program asked its resolver for, if this missing name is that plus a search domain.
    pub fn stem(&self, missing: Name<'_>) -> Option<NameBuf> {
        let within = |domains: &[NameBuf]| {
            let stems = domains.iter().filter_map(|domain| missing.strip_suffix(domain.as_name()));
            stems.map(Vec::from_iter).min_by_key(Vec::len)
        };
        let stem = match within(&self.zones) {
            Some(labels) => labels[..self.stem_length(&labels)?].to_vec(),
            // One label below the node's domain is as likely to be meant.
            None => within(&self.node_domains).filter(|labels| labels.len() > 1)?,
        };
        NameBuf::join(stem, Name::ROOT).ok().filter(|stem| !stem.as_name().is_root())
    }

    /// `labels` are those ahead of a cluster domain.
    fn stem_length(&self, labels: &[&[u8]]) -> Option<usize> {
        match *labels {
            [.., b"pod"] => None,
            [ref ahead @ .., service, namespace, b"svc"] if self.has_namespace(namespace) => {
                let known = self.states.iter().any(|state| state.has_service(namespace, service));
                (!ahead.is_empty() && !known).then_some(ahead.len() + 1)
            }
            [.., b"svc"] => Some(labels.len() - 1),
            _ => Some(labels.len()),
        }
    }

    fn has_namespace(&self, label: &[u8]) -> bool {
        self.states.iter().any(|state| state.has_namespace(label))
    }
}

#[cfg(test)]
mod tests {
    use portolan_records::{Keep, Key, Object, Service, ServiceKind, Store};

    use super::*;

    #[test]
    fn only_steps_along_the_search_path_have_a_stem() {
        let without_endpoints = Object::Service(Service {
            key: Key { namespace: "shop".into(), name: "db".into() },
            kind: ServiceKind::Headless,
            ports: Vec::new(),
            tolerate_unready: false,
            external: Vec::new(),
            claimant: None,
        });
        let store = Store::with_objects(Keep::default(), vec![without_endpoints]);
        let paths = SearchPaths {
            zones: vec!["cluster.local".parse().unwrap()],
            node_domains: vec!["node.test".parse().unwrap()],
            states: vec![store.reader().load()],
        };
        for (missing, stem) in [
            ("example.org.shop.svc.cluster.local", Some("example.org.")),
            ("example.org.svc.cluster.local", Some("example.org.")),
            ("example.org.cluster.local", Some("example.org.")),
            ("example.org.node.test", Some("example.org.")),
            (
                "db.shop.svc.cluster.local.shop.svc.cluster.local",
                Some("db.shop.svc.cluster.local."),
            ),
            ("db.shop.svc.shop.svc.cluster.local", Some("db.shop.svc.")),
            ("typo.svc.cluster.local", Some("typo.")),
            ("typo.shop.svc.cluster.local", None),
            ("db.shop.svc.cluster.local", None),
            ("db-0.db.shop.svc.cluster.local", None),
            ("10-0-0-1.shop.pod.cluster.local", None),
            ("svc.cluster.local", None),
            ("printer.node.test", None),
            ("missing.example.org", None),
        ] {
            let found = paths.stem(missing.parse::<NameBuf>().unwrap().as_name());
            assert_eq!(found.map(|name| name.to_string()).as_deref(), stem, "{missing}");
        }
    }
}
