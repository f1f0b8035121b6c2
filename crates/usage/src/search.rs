//! Tells a step along a pod's search path from a name that is really missing.

use std::sync::Arc;

use portolan_records::State;
use portolan_wire::{Name, NameBuf};

/// Last labels that are not taken for a missing namespace or Service. They only save work: a search
/// for a name with any other comes to the same count.
const COMMON_ENDINGS: &[&str] = &[
    "com", "org", "net", "io", "edu", "gov", "ai", "co", "cn", "de", "uk", "eu", "fr", "jp", "ru",
    "aws", "goog", "arpa", "local", "internal", "example", "svc", "pod",
];

#[derive(Clone, Default)]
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
        let stem = match split(missing, self.zones.iter().map(NameBuf::as_name)) {
            Some((mut labels, _)) => {
                labels.truncate(self.stem_length(&labels)?);
                labels
            }
            None => {
                let (labels, _) = split(missing, self.node_domains.iter().map(NameBuf::as_name))?;
                // One label below the node's domain is as likely to be meant.
                Some(labels).filter(|labels| labels.len() > 1)?
            }
        };
        bare(&stem)
    }

    /// `labels` are those ahead of a cluster domain.
    pub(crate) fn stem_length(&self, labels: &[&[u8]]) -> Option<usize> {
        match *labels {
            [.., b"pod"] => None,
            [ref ahead @ .., service, namespace, b"svc"] if self.has_namespace(namespace) => {
                (!ahead.is_empty() && !self.has_service(namespace, service))
                    .then_some(ahead.len() + 1)
            }
            [.., b"svc"] => Some(labels.len() - 1),
            _ => Some(labels.len()),
        }
    }

    pub(crate) fn has_service(&self, namespace: &[u8], name: &[u8]) -> bool {
        self.states.iter().any(|state| state.has_service(namespace, name))
    }

    pub(crate) fn has_namespace(&self, label: &[u8]) -> bool {
        // A server that only caches the cluster's names must guess.
        (self.states.is_empty() && !is_common_ending(label))
            || self.states.iter().any(|state| state.has_namespace(label))
    }
}

pub(crate) fn is_common_ending(label: &[u8]) -> bool {
    COMMON_ENDINGS.iter().any(|ending| ending.as_bytes() == label)
}

/// The closest of `domains` that holds `name`, and the labels ahead of it.
pub(crate) fn split<'a, 'd>(
    name: Name<'a>,
    domains: impl Iterator<Item = Name<'d>>,
) -> Option<(Vec<&'a [u8]>, Name<'d>)> {
    let holding = domains.filter_map(|domain| Some((name.strip_suffix(domain)?, domain)));
    let (labels, domain) = holding.min_by_key(|(labels, _)| labels.as_bytes().len())?;
    Some((labels.collect(), domain))
}

/// The name of these labels, if there are any.
pub(crate) fn bare(labels: &[&[u8]]) -> Option<NameBuf> {
    NameBuf::join(labels.iter().copied(), Name::ROOT).ok().filter(|_| !labels.is_empty())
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
