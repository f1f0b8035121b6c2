//! The cluster zones: from a question to the part of the state that answers it.

mod clusterset;
mod exposure;
mod external;
mod gateway;
mod isolation;
mod listing;
mod reply;
mod reverse;
mod sample;
mod service;
mod zonal;
mod zone;

use std::net::IpAddr;

use portolan_wire::{Answer, Labels, Name, NameBuf, Question, Type};

use exposure::Exposure;
pub use external::{ExternalOptions, ExternalZones};
pub use gateway::{GatewayOptions, GatewayZones, Sequel};
pub use isolation::{Isolation, Viewer};
pub use listing::{Conformance, Listed, RecordSet};
use reply::{Found, Out, Reply, join};
use service::{Below, Site};
use zone::{Server, Zone, ZoneList, first_forward, service_key, spread};

use crate::state::Form;
use crate::{Dashed, State};

/// The version of the specification, as TXT data.
const SCHEMA_VERSION: &[u8] = b"\x051.1.0";
const SCHEMA_VERSION_TTL: u32 = 28800;

/// The settings of a `kubernetes` directive that shape its records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// These zones are served, reverse ones too. PTR records point into the first forward zone.
    pub zones: Vec<NameBuf>,
    /// The zones whose Services are the ServiceImports. Each is one of `zones`.
    pub multicluster: Vec<NameBuf>,
    /// Records and denials have this TTL, in seconds.
    pub ttl: u32,
    /// Which pod names exist.
    pub pods: PodMode,
    /// Only these namespaces have names. If it is empty, all do.
    pub namespaces: Vec<String>,
    /// Only namespaces whose own object was put have names (`namespace_labels`).
    pub known_namespaces_only: bool,
    /// A Service with no ready endpoint has no name, even with a cluster IP.
    pub ignore_empty_service: bool,
    /// A headless Service has names for the endpoints of each topology zone.
    pub zonal: bool,
    /// The server's own addresses, by which `ns.dns.<zone>` finds its Service.
    pub own_addresses: Vec<IpAddr>,
}

/// `cluster.local` and both reverse zones.
impl Default for Options {
    fn default() -> Self {
        let cluster_local = join(&[b"cluster", b"local"], Name::ROOT);
        let reverse = [Name::IN_ADDR_ARPA, Name::IP6_ARPA].map(Name::to_buf);
        Self {
            zones: cluster_local.into_iter().chain(reverse).collect(),
            multicluster: Vec::new(),
            ttl: 5,
            pods: PodMode::default(),
            namespaces: Vec::new(),
            known_namespaces_only: false,
            ignore_empty_service: false,
            zonal: false,
            own_addresses: Vec::new(),
        }
    }
}

/// Which names of the form `<dashed-address>.<namespace>.pod.<zone>` exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodMode {
    /// No such name exists.
    #[default]
    Disabled,
    /// Any address has a name in every namespace that exists.
    Insecure,
    /// An address has a name only in the namespace of a pod that has it.
    Verified,
}

impl PodMode {
    /// The modes, with the names that Corefiles and flags give them.
    pub const NAMES: [(&str, Self); 3] =
        [("disabled", Self::Disabled), ("insecure", Self::Insecure), ("verified", Self::Verified)];
}

/// A verdict tells the caller what was found, and what is left to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "a box would allocate")]
pub enum Verdict {
    /// The name is in none of the zones, and the answer is untouched.
    NotOurs,
    /// The name exists. The answer has its records or, if it has none of that type, the SOA.
    Answered,
    /// The name does not exist. The answer is NXDOMAIN, with the SOA.
    Missing,
    /// The answer has a CNAME record. The caller looks up this target.
    Alias(NameBuf),
}

/// Answers questions about the cluster's zones, from any [`State`].
pub struct Zones {
    options: Options,
    zones: ZoneList,
    exposure: Exposure,
    /// `svc.<zone>` for the first forward zone.
    pointer_suffix: Option<NameBuf>,
}

impl Zones {
    pub fn new(mut options: Options) -> Self {
        options.own_addresses.iter_mut().for_each(|address| *address = address.to_canonical());
        options.own_addresses.sort();
        options.own_addresses.dedup();
        let mut local = options.zones.clone();
        local.retain(|zone| !options.multicluster.contains(zone));
        let first = first_forward(&local);
        let mut zones =
            ZoneList::new(&options.zones, &[b"ns", b"dns"], &[b"hostmaster"], options.ttl);
        for zone in &mut zones.0 {
            zone.is_clusterset = options.multicluster.contains(&zone.name().to_buf());
        }
        Self {
            zones,
            exposure: Exposure::new(&options),
            pointer_suffix: first.and_then(|zone| join(&[b"svc"], zone.as_name())),
            options,
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Returns the closest of the zones that `name` is in.
    #[inline]
    pub fn zone_of(&self, name: Name<'_>) -> Option<Name<'_>> {
        self.zones.find(name).map(|(zone, _)| zone.name())
    }

    /// Returns the first zone that is not a reverse zone.
    pub fn cluster_domain(&self) -> Option<Name<'_>> {
        self.pointer_suffix.as_ref()?.as_name().split_first().map(|(_, zone)| zone)
    }

    /// Returns whether the namespace exists, and is not filtered out.
    pub fn has_namespace(&self, state: &State, namespace: &str) -> bool {
        self.exposure.exists(state, None, namespace.as_bytes())
    }

    /// Sets the response code and AA, and adds records. The question's class is not looked at.
    #[inline]
    pub fn answer(&self, state: &State, question: Question<'_>, answer: &mut Answer) -> Verdict {
        self.answer_for(state, None, question, answer)
    }

    /// Works like [`Self::answer`], but the namespaces that `viewer` may not see are missing.
    #[inline]
    pub fn answer_for(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        question: Question<'_>,
        answer: &mut Answer,
    ) -> Verdict {
        self.reply(state, viewer, Reply::new(question, self.options.ttl, Out::Answer(answer)))
    }

    #[inline]
    fn reply(&self, state: &State, viewer: Option<&Viewer<'_>>, mut reply: Reply<'_>) -> Verdict {
        let Some((zone, labels)) = self.zones.find(reply.name) else { return Verdict::NotOurs };
        let found = if zone.holds_reverse && reply.name.is_reverse() {
            self.reverse(state, viewer, &mut reply, zone, labels)
        } else if zone.is_clusterset {
            self.clusterset(state, viewer, &mut reply, zone, labels)
        } else {
            match self.forward(state, viewer, &mut reply, zone, labels.clone()) {
                Found::Nothing if self.options.zonal => {
                    self.zonal(state, viewer, &mut reply, zone, labels).unwrap_or(Found::Nothing)
                }
                found => found,
            }
        };
        reply.finish(zone.name(), &zone.soa, found)
    }

    #[inline]
    fn forward<'s>(
        &self,
        state: &'s State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
        zone: &Zone,
        labels: Labels<'_>,
    ) -> Found<'s> {
        let (wire, mut space) = (labels.as_bytes(), Default::default());
        let Some(labels) = spread(labels, &mut space) else { return Found::Nothing };
        let is = |label: &[u8], word: &[u8; 3]| label.eq_ignore_ascii_case(word);
        match *labels {
            [ref below @ .., name, namespace, svc] if is(svc, b"svc") => {
                let key = service_key(&wire[..wire.len() - 1 - svc.len()], name, namespace);
                if !self.exposure.allows(state, viewer, namespace) {
                    return Found::Nothing;
                }
                let Some(service) = state.service(key) else { return Found::Nothing };
                let below = Below::new(below);
                match service.form {
                    Form::Absent => Found::Nothing,
                    Form::Idle if self.options.ignore_empty_service => Found::Nothing,
                    Form::Alias if below.0.is_empty() => reply.alias(service.details().alias()),
                    Form::Alias => Found::Nothing,
                    Form::ClusterIp | Form::Idle | Form::Headless => {
                        let site = Site { service, suffix: zone.services(), hasher: state.hasher };
                        site.answer(reply, below)
                    }
                }
            }
            [namespace, svc] if is(svc, b"svc") => {
                Found::name_if(self.exposure.exists(state, viewer, namespace))
            }
            [svc] if is(svc, b"svc") => Found::Name,
            [ref ahead @ .., pod] if is(pod, b"pod") => self.pod(state, viewer, reply, ahead),
            [label] if label.eq_ignore_ascii_case(b"dns-version") => {
                if reply.qtype == Type::TXT {
                    reply.ttl = SCHEMA_VERSION_TTL;
                    reply.answer(&[SCHEMA_VERSION]);
                }
                Found::Name
            }
            _ => zone.own_names(reply, labels.is_empty(), || self.server(state)),
        }
    }

    fn pod(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
        labels: &[&[u8]],
    ) -> Found<'static> {
        let exists = |namespace| self.exposure.exists(state, viewer, namespace);
        match (self.options.pods, labels) {
            (PodMode::Disabled, _) => Found::Nothing,
            (_, []) => Found::Name,
            (_, [namespace]) => Found::name_if(exists(namespace)),
            (mode, [label, namespace]) if exists(namespace) => {
                let address = Dashed::parse(label).filter(|&address| {
                    let mut homes = state.pods.get(address);
                    mode == PodMode::Insecure
                        || homes.any(|home| home.as_bytes().eq_ignore_ascii_case(namespace))
                });
                reply.scattered_addresses(address.into_iter());
                Found::name_if(address.is_some())
            }
            _ => Found::Nothing,
        }
    }

    fn reverse(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        reply: &mut Reply<'_>,
        zone: &Zone,
        labels: Labels<'_>,
    ) -> Found<'static> {
        let found = self.pointer_suffix.as_ref().map_or(Found::Nothing, |suffix| {
            reverse::answer(state, reply, suffix.as_name(), |service, address, found| {
                if self.exposure.allows(state, viewer, service.labels()[1]) {
                    reverse::cluster_pointers(service, address, found);
                }
            })
        });
        let found = match found {
            Found::Nothing => self.imported_pointers(state, viewer, reply),
            found => found,
        };
        zone.or_own_names(found, reply, labels, || self.server(state))
    }

    fn server<'a>(&'a self, state: &'a State) -> Server<'a> {
        Server::find(state, &self.options.own_addresses, |service| service.addresses)
    }
}
