//! The settings of `k8s_gateway` that decide which objects get names.

use super::hostname::is_within;
use crate::{Claimant, Kind, Requirement};

/// These settings decide which objects get names. Zones are in lower case, with no final dot.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GatewayRules {
    /// Only names in these zones are taken.
    pub zones: Vec<String>,
    /// These kinds give names. Within a namespace, the first that has addresses for a name counts.
    pub kinds: Vec<Kind>,
    /// Only Ingresses of these classes count. With none, all do.
    pub ingress_classes: Vec<String>,
    /// Only Gateways of these classes count. With none, all do.
    pub gateway_classes: Vec<String>,
    /// Only Services that match one of these selectors count. With none, all do.
    pub service_selectors: Vec<Vec<Requirement>>,
    /// A Node's name has its external addresses, and not its internal ones.
    pub external_node_addresses: bool,
    /// A load balancer's address is replaced by the cluster IPs of its Service.
    pub in_cluster: bool,
    /// These tie zones to namespaces.
    pub owners: Vec<Owner>,
}

/// Ties a zone to namespaces: no others have names in it, and they have none elsewhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// One of the directive's zones, or lies below one.
    pub zone: String,
    /// These namespaces own it.
    pub namespaces: Owners,
}

/// Chooses the namespaces that own a zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owners {
    /// They have these names.
    Named(Vec<String>),
    /// Their labels meet all of these terms.
    Labelled(Vec<Requirement>),
}

impl GatewayRules {
    /// Returns the kinds of object that the rules depend on.
    pub fn needs(&self) -> Vec<Kind> {
        let has = |kind| self.kinds.contains(&kind);
        let implied = [
            (Kind::Gateway, self.has_routes()),
            (Kind::ListenerSet, self.has_routes()),
            (Kind::Service, self.in_cluster && !has(Kind::Service)),
            (Kind::Slice, has(Kind::Service)),
            (Kind::Namespace, self.reads_namespace_labels()),
        ];
        let implied = implied.into_iter().filter_map(|(kind, is_needed)| is_needed.then_some(kind));
        self.kinds.iter().copied().chain(implied).collect()
    }

    fn has_routes(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_route())
    }

    /// A listener may choose the namespaces of its routes by their labels.
    pub(crate) fn reads_namespace_labels(&self) -> bool {
        self.has_routes() || self.has_labelled_owners()
    }

    /// Returns whether a zone's owners are chosen by their labels.
    pub fn has_labelled_owners(&self) -> bool {
        self.owners.iter().any(|owner| matches!(owner.namespaces, Owners::Labelled(_)))
    }

    pub(super) fn covers(&self, name: &str) -> bool {
        self.zones.iter().any(|zone| is_within(name, zone))
    }

    /// The closest zone around `name` that has owners.
    pub(super) fn owned_zone(&self, name: &str) -> Option<&str> {
        let zones = self.owners.iter().map(|owner| owner.zone.as_str());
        zones.filter(|zone| is_within(name, zone)).max_by_key(|zone| zone.len())
    }

    /// The option that leaves this object out, if one does.
    pub(super) fn filter_against(&self, object: &Claimant) -> Option<&'static str> {
        let lacks = |classes: &[String]| !classes.is_empty() && !classes.contains(&object.class);
        let label = |key: &str| Some(object.labels.iter().find(|label| label.0 == key)?.1.as_str());
        let selectors = &self.service_selectors;
        let is_selected = || selectors.iter().any(|terms| terms.iter().all(|t| t.holds(&label)));
        match object.kind {
            Kind::Ingress if lacks(&self.ingress_classes) => Some("ingressClasses"),
            Kind::Gateway if lacks(&self.gateway_classes) => Some("gatewayClasses"),
            Kind::Service if !selectors.is_empty() && !is_selected() => {
                Some("serviceLabelSelectors")
            }
            _ => None,
        }
    }
}
