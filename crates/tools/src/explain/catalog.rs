//! A cluster's objects beside the settings that decide which of them have names.

use std::rc::Rc;

use portolan_corefile::config::Kubernetes;
use portolan_records::{Endpoint, Keep, Key, Kind, Slice};

use super::finding::{Cause, Finding, address_text, key_text, listed};
use super::inventory::Inventory;
use crate::inspect::Served;

pub struct Catalog<'a> {
    pub served: Served<'a>,
    pub all: Rc<Inventory>,
}

impl Catalog<'_> {
    pub fn slices_of(&self, service: &Key) -> &[Slice] {
        self.all.slices.get(service).map_or(&[], Vec::as_slice)
    }

    pub fn endpoints_of(&self, service: &Key) -> impl Iterator<Item = &Endpoint> + Clone + use<'_> {
        self.slices_of(service).iter().flat_map(|slice| &slice.endpoints)
    }

    /// All endpoints, each with the key of its Service.
    pub fn endpoints(&self) -> impl Iterator<Item = (&Key, &Endpoint)> {
        self.all.slices.keys().flat_map(|key| self.endpoints_of(key).map(move |found| (key, found)))
    }

    pub fn is_ready(&self, service: &Key, endpoint: &Endpoint) -> bool {
        endpoint.ready || self.all.services.get(service).is_some_and(|found| found.tolerate_unready)
    }

    pub fn label(&self, endpoint: &Endpoint) -> Option<String> {
        endpoint
            .label(Keep { pod_names: self.served.directive.endpoint_pod_names, ..Keep::default() })
    }

    pub fn no_such_namespace(&self, namespace: &str) -> Option<Finding> {
        (!self.all.namespaces.contains(namespace)).then(|| {
            let cure = format!("The namespaces are {}.", listed(&self.all.namespaces));
            Cause::NoSuchNamespace.because(format!("There is no namespace {namespace}.")).cure(cure)
        })
    }

    /// Why the settings give no name to anything in a namespace that exists.
    pub fn hidden_namespace(&self, namespace: &str) -> Option<Finding> {
        if !self.all.namespaces.contains(namespace)
            || self.served.zones.has_namespace(&self.served.state, namespace)
        {
            return None;
        }
        let Kubernetes { namespaces, namespace_labels, .. } = self.served.directive;
        let (option, cure) = match namespace_labels {
            Some(selector) => (
                format!("namespace_labels {selector}"),
                format!("Label the namespace to match: kubectl label namespace {namespace} ..."),
            ),
            None => (
                format!("namespaces {}", namespaces.join(" ")),
                format!("Add {namespace} to that list in the Corefile."),
            ),
        };
        let reason = format!("The namespace {namespace} is filtered out by `{option}`.");
        Some(Cause::NamespaceFiltered.because(reason).cure(cure))
    }

    /// Why the settings give no name to a Service that exists.
    pub fn hidden_service(&self, service: &Key) -> Option<Finding> {
        self.hidden_namespace(&service.namespace).or_else(|| {
            let selector = self
                .served
                .directive
                .labels
                .as_ref()
                .filter(|_| !self.all.selected.contains(service))?;
            let reason =
                format!("Service {} is filtered out by `labels {selector}`.", key_text(service));
            let cure = "Label the Service to match, or widen the selector in the Corefile.";
            Some(Cause::ServiceFiltered.because(reason).cure(cure))
        })
    }

    /// The selector that leaves out a slice or a pod, if one does.
    pub fn hiding_labels(&self, kind: Kind, key: &Key) -> Option<&String> {
        let is_hidden = !self.all.labelled.as_ref()?.contains(&(kind, key.clone()));
        self.served.directive.labels.as_ref().filter(|_| is_hidden)
    }

    /// Why the settings keep endpoints of a Service from the server.
    pub fn hidden_endpoints(&self, service: &Key) -> Option<Finding> {
        if self.served.directive.noendpoints {
            let reason = "The Corefile says `noendpoints`, so the server sees no endpoints.";
            let cure = "Remove `noendpoints` from the `kubernetes` directive.";
            return Some(Cause::EndpointsOff.because(reason).cure(cure));
        }
        self.slices_of(service).iter().find_map(|Slice { key, .. }| {
            let selector = self.hiding_labels(Kind::Slice, key)?;
            let reason =
                format!("EndpointSlice {} is filtered out by `labels {selector}`.", key_text(key));
            let cure = "Label the EndpointSlice to match, or widen the selector in the Corefile.";
            Some(Cause::ServiceFiltered.because(reason).cure(cure))
        })
    }
}

/// Names an endpoint by its pod, if it has one.
pub fn who(endpoint: &Endpoint) -> String {
    match &endpoint.pod {
        Some(pod) => format!("pod {pod}"),
        None => address_text(&endpoint.address),
    }
}
