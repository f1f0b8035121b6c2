//! The zones of `multicluster`, as the Multi-Cluster Services DNS specification has them.

use portolan_wire::{Labels, Type};
use smallvec::SmallVec;

use super::reply::{Found, Reply};
use super::service::{Below, Site};
use super::zone::{Zone, service_key};
use super::{SCHEMA_VERSION_TTL, Viewer, Zones, reverse};
use crate::State;
use crate::state::{Form, same_name};

/// The version of that specification, as TXT data.
const SCHEMA_VERSION: &[u8] = b"\x051.0.0";

/// `HOSTNAME.CLUSTER.SERVICE.NAMESPACE.svc` is the deepest name, and a cluster may be two labels.
const MAX_DEPTH: usize = 6;

impl Zones {
    #[inline(never)]
    pub(super) fn clusterset<'s>(
        &self,
        state: &'s State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
        zone: &Zone,
        labels: Labels<'_>,
    ) -> Found<'s> {
        let wire = labels.as_bytes();
        let all = SmallVec::<[_; MAX_DEPTH + 1]>::from_iter(labels.clone().take(MAX_DEPTH + 1));
        match all[..] {
            _ if all.len() > MAX_DEPTH => Found::Nothing,
            [ref below @ .., name, namespace, svc] if same_name(svc, b"svc") => {
                let key = service_key(&wire[..wire.len() - 1 - svc.len()], name, namespace);
                let is_allowed = self.exposure.allows(state, viewer, namespace);
                let Some(imports) = state.imports.as_deref().filter(|_| is_allowed) else {
                    return Found::Nothing;
                };
                let Some(service) = imports.service(key) else { return Found::Nothing };
                let site = Site { service, suffix: zone.services(), hasher: imports.hasher };
                match service.form {
                    Form::Absent | Form::Alias => Found::Nothing,
                    Form::Idle if self.options.ignore_empty_service => Found::Nothing,
                    Form::ClusterIp | Form::Idle | Form::Headless => imported(&site, reply, below),
                }
            }
            [label] if same_name(label, b"dns-version") && reply.qtype == Type::TXT => {
                reply.ttl = SCHEMA_VERSION_TTL;
                reply.answer(&[SCHEMA_VERSION]);
                Found::Name
            }
            _ => self.forward(state, viewer, reply, zone, labels),
        }
    }

    /// The PTR records of an address that has none in the cluster's own zone.
    pub(super) fn imported_pointers(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
    ) -> Found<'static> {
        let Some((imports, zone)) = state.imports.as_deref().zip(self.first_clusterset()) else {
            return Found::Nothing;
        };
        reverse::answer(imports, reply, zone.services(), |service, address, found| {
            let has_pointer = service.form == Form::Headless || service.addresses.contains(address);
            if has_pointer && self.exposure.allows(state, viewer, service.labels()[1]) {
                reverse::cluster_pointers(service, address, found);
            }
        })
    }

    pub(super) fn first_clusterset(&self) -> Option<&Zone> {
        let first = self.options.multicluster.first()?;
        self.zones.0.iter().find(|zone| zone.name() == first.as_name())
    }
}

/// Answers for the name of a ServiceImport, or for the one that has `below` ahead of it.
fn imported(site: &Site<'_>, reply: &mut Reply<'_>, below: &[&[u8]]) -> Found<'static> {
    if below.iter().any(|label| label.contains(&b'.')) {
        return Found::Nothing;
    }
    if below.is_empty() || below.iter().any(|label| label.starts_with(b"_")) {
        return site.answer(reply, Below::new(below));
    }
    let mut dotted = SmallVec::<[u8; 256]>::new();
    for label in below {
        dotted.push(b'.');
        dotted.extend_from_slice(label);
    }
    let endpoints = site.service.details().endpoints;
    if let Found::Name = site.host(reply, Below(&[&dotted[1..]]), &endpoints) {
        return Found::Name;
    }
    // A cluster's name has no record, but NXDOMAIN would deny its hosts too (RFC 8020).
    Found::name_if(endpoints.hosts().any(|host| {
        let start = host.name.len().saturating_sub(dotted.len());
        same_name(&host.name[start..], &dotted)
    }))
}
