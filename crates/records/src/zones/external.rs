//! The zones of `k8s_external`: `<service>.<namespace>.<zone>` for addresses outside the cluster.

mod listing;

use std::net::IpAddr;

use portolan_wire::{Answer, Labels, Name, NameBuf, Question, Type};

use super::exposure::Exposure;
use super::reply::{Found, Out, Reply};
use super::reverse::{self, Pointer, Role};
use super::service::{Below, Site};
use super::zone::{Server, Zone, ZoneList, first_forward, service_key, spread};
use super::{Verdict, Viewer, Zones};
use crate::State;
use crate::state::{Compiled, Details, Form};

/// The settings of a `k8s_external` directive that shape its records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalOptions {
    /// These zones are served, reverse ones too. PTR records point into the first forward zone.
    pub zones: Vec<NameBuf>,
    /// This label names the name server, which is `ns1.<apex>.<zone>`.
    pub apex: String,
    /// Records and denials have this TTL, in seconds.
    pub ttl: u32,
    /// A Service with no external address shows its endpoints.
    pub headless: bool,
}

impl Default for ExternalOptions {
    fn default() -> Self {
        Self { zones: Vec::new(), apex: "dns".into(), ttl: 5, headless: false }
    }
}

/// Answers questions about Services' external addresses, from any [`State`].
pub struct ExternalZones {
    options: ExternalOptions,
    zones: ZoneList,
    exposure: Exposure,
    own_addresses: Vec<IpAddr>,
    pointer_suffix: Option<NameBuf>,
}

impl ExternalZones {
    /// Prepares the zones. The namespaces that `cluster` filters out have no names here either.
    pub fn new(options: ExternalOptions, cluster: &Zones) -> Self {
        let apex = options.apex.to_ascii_lowercase();
        let [server, mailbox] =
            ["ns1", "hostmaster"].map(|first| [first, &apex].map(str::as_bytes));
        Self {
            zones: ZoneList::new(&options.zones, &server, &mailbox, options.ttl),
            exposure: cluster.exposure.clone(),
            own_addresses: cluster.options.own_addresses.clone(),
            pointer_suffix: first_forward(&options.zones),
            options,
        }
    }

    /// Returns the closest of the zones that `name` is in.
    #[inline]
    pub fn zone_of(&self, name: Name<'_>) -> Option<Name<'_>> {
        self.zones.find(name).map(|(zone, _)| zone.name())
    }

    /// Answers a question in the same way as [`Zones::answer_for`].
    pub fn answer(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        question: Question<'_>,
        answer: &mut Answer,
    ) -> Verdict {
        self.reply(state, viewer, Reply::new(question, self.options.ttl, Out::Answer(answer)))
    }

    fn reply(&self, state: &State, viewer: Option<&Viewer<'_>>, mut reply: Reply<'_>) -> Verdict {
        let Some((zone, labels)) = self.zones.find(reply.name) else { return Verdict::NotOurs };
        let found = if zone.holds_reverse && reply.name.is_reverse() {
            self.reverse(state, viewer, &mut reply)
        } else {
            self.forward(state, viewer, &mut reply, zone, labels.clone())
        };
        let found = zone.or_own_names(found, &mut reply, labels, || self.server(state));
        reply.finish(zone.name(), &zone.soa, found)
    }

    fn forward<'s>(
        &self,
        state: &'s State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
        zone: &Zone,
        labels: Labels<'_>,
    ) -> Found<'s> {
        let (wire, mut space) = (labels.as_bytes(), Default::default());
        match spread(labels, &mut space) {
            _ if reply.name == zone.server.as_name() => Found::Nothing,
            Some([namespace]) => Found::name_if(self.exposure.exists(state, viewer, namespace)),
            Some([below @ .., name, namespace])
                if self.exposure.allows(state, viewer, namespace) =>
            {
                let key = service_key(wire, name, namespace);
                let Some(service) = state.service(key) else { return Found::Nothing };
                let site = Site { service, suffix: zone.name(), hasher: state.hasher };
                self.service(reply, &site, &service.details(), Below::new(below))
            }
            _ => Found::Nothing,
        }
    }

    fn service<'s>(
        &self,
        reply: &mut Reply<'_>,
        site: &Site<'_>,
        details: &Details<'s>,
        below: Below<'_>,
    ) -> Found<'s> {
        // Any one label ahead of an external name gets its records, as a wildcard would.
        let port = if below.0.len() == 1 { Below(&[]) } else { below };
        if !details.external.is_empty() {
            return site.fronted(reply, port, details.external, details.ports);
        }
        if let Some(balancer) = details.external_alias() {
            return match (port.0.len(), reply.qtype) {
                (1.., _) if !port.any_of(details.ports) => Found::Nothing,
                // An SRV target must not be an alias (RFC 2782).
                (_, Type::SRV) => {
                    reply.srv(port.numbers(details.ports), balancer);
                    Found::Name
                }
                _ => reply.alias(Some(balancer)),
            };
        }
        match site.service.form {
            _ if !self.options.headless => Found::Nothing,
            Form::Headless => site.answer(reply, below),
            _ if below.0.is_empty() => Found::name_if(details.endpoints.hosts().next().is_some()),
            _ => site.host(reply, below, &details.endpoints),
        }
    }

    fn reverse(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
    ) -> Found<'static> {
        let Some(suffix) = &self.pointer_suffix else { return Found::Nothing };
        reverse::answer(state, reply, suffix.as_name(), |service, address, found| {
            let labels = service.labels();
            if service.details().external.contains(address)
                && self.exposure.allows(state, viewer, labels[1])
            {
                found(Pointer { role: Role::Front, service: labels, host: &[] });
            }
        })
    }

    fn server<'a>(&'a self, state: &'a State) -> Server<'a> {
        Server::find(state, &self.own_addresses, |service: &Compiled<'a>| {
            let external = service.details().external;
            let shows_endpoints = self.options.headless && service.form == Form::Headless;
            if external.is_empty() && shows_endpoints { service.addresses } else { external }
        })
    }
}
