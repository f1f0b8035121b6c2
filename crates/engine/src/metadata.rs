//! `metadata`: the values of one block's labels. Each is worked out only when it is read.

use std::borrow::Cow;
use std::net::IpAddr;
use std::time::Instant;

use portolan_corefile::config::{self, MetaLabel, NamePart, Zones};
use portolan_records::ClientPod;
use portolan_wire::Name;
use portolan_wire::text::NameText;

use crate::identity::{Identifier, Pods};

/// Gives the labels of a block that has `metadata`.
pub(crate) struct Labeller {
    zones: Zones,
    /// The zones and pods of the block's `kubernetes`.
    cluster: Option<(Zones, Identifier)>,
    is_zonal: bool,
    view: Option<String>,
}

impl Labeller {
    pub fn new(block: &config::Block, identifier: Option<Identifier>) -> Option<Self> {
        Some(Self {
            zones: block.metadata.as_ref()?.zones.clone(),
            cluster: block.kubernetes.as_ref().map(|own| own.zones.clone()).zip(identifier),
            is_zonal: block.kubernetes.as_ref().is_some_and(|own| own.zonal),
            view: block.view.as_ref().map(|view| view.name.clone()),
        })
    }

    /// What gives the client's labels for a query for `name`, if it has any.
    pub fn identifier(&self, name: Name<'_>) -> Option<&Identifier> {
        self.clients().filter(|_| self.covers(name))
    }

    pub fn clients(&self) -> Option<&Identifier> {
        self.cluster.as_ref().map(|(_, identifier)| identifier)
    }

    pub fn covers(&self, name: Name<'_>) -> bool {
        self.zones.covers(name)
    }

    pub fn value<'a>(
        &'a self,
        label: &MetaLabel,
        name: Name<'_>,
        client: IpAddr,
        pods: Pods<'a>,
        now: Instant,
    ) -> Option<Cow<'a, str>> {
        if !self.covers(name) {
            return None;
        }
        let of_pod = |read: &dyn Fn(&'a ClientPod) -> Option<&'a str>| {
            self.cluster.as_ref()?.1.read_pod(pods, client, now, read)
        };
        Some(match label {
            MetaLabel::ClientNamespace => of_pod(&|pod| Some(pod.namespace()))?.into(),
            MetaLabel::ClientPodName => of_pod(&|pod| Some(pod.name()))?.into(),
            MetaLabel::ClientLabel(key) => of_pod(&|pod| pod.label(key))?.into(),
            MetaLabel::Name(part) => {
                name_part(*part, name, self.cluster.as_ref()?.0.closest(name)?, self.is_zonal)?
                    .into()
            }
            MetaLabel::ViewName => self.view.as_deref()?.into(),
            // The upstream is known only once the query has been answered.
            MetaLabel::Upstream | MetaLabel::Unknown(_) => return None,
        })
    }
}

/// As in CoreDNS, a part that a well-formed name lacks is empty, and a malformed name has none.
fn name_part(part: NamePart, name: Name<'_>, zone: Name<'_>, is_zonal: bool) -> Option<String> {
    let text = NameText::lowercase(name);
    let mut labels: Vec<_> = text.split('.').take(name.strip_suffix(zone)?.count()).collect();
    labels.reverse();
    if is_zonal && matches!(labels[..], ["svc", _, _, "_zone", "pin" | "prefer", _, ..]) {
        if part == NamePart::Zone {
            labels[5..].reverse();
            return Some(labels[5..].join("."));
        }
        labels.truncate(3);
    }
    if labels.len() > 5 || labels.first().is_some_and(|kind| !matches!(*kind, "svc" | "pod")) {
        return (part == NamePart::ParseError).then(|| "invalid query name".into());
    }
    let value = match (part, &labels[..]) {
        (NamePart::ParseError, _) => return None,
        (NamePart::Zone, _) if !is_zonal => return None,
        (NamePart::Kind, [label, _, ..])
        | (NamePart::Namespace, [_, label, ..])
        | (NamePart::Service, [_, _, label, ..])
        | (NamePart::Endpoint, [_, _, _, label]) => label,
        (NamePart::Protocol, [_, _, _, label, _]) | (NamePart::PortName, [_, _, _, _, label]) => {
            label.strip_prefix('_').unwrap_or(label)
        }
        _ => "",
    };
    Some(value.into())
}
