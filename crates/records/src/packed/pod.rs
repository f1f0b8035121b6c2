//! A pod as the writer keeps it.

use std::net::IpAddr;
use std::num::NonZeroU32;

use super::{addresses, labels, read_addresses, read_key, read_labels};
use crate::bytes::{Cursor, Pack};
use crate::{Controller, Keep, Lifecycle, NodeId, Pod, ReportDelay, Search, Stage};

/// A pod starts with a byte of these flags. Without [`Keep::clients`] it has none of them.
const ON_HOST: u8 = 1;
const OWN_SEARCH: u8 = 2;
const UNSETTLED_SEARCH: u8 = 4;
const HAS_LIFECYCLE: u8 = 8;
const HAS_CLAIMS: u8 = 16;
const HAS_CONTROLLER: u8 = 32;

/// A stage is packed as its index here. An index past the end means that a deadline follows.
const STAGES: [Stage; 5] = [
    Stage::Running,
    Stage::Stopped,
    Stage::Starting(ReportDelay::Brief),
    Stage::Starting(ReportDelay::NextImage),
    Stage::Starting(ReportDelay::Hook),
];

pub(crate) fn pod(pod: &Pod, keep: Keep) -> Vec<u8> {
    let mut bytes = vec![if keep.clients && pod.host_network { ON_HOST } else { 0 }];
    bytes.field(&addresses(&pod.addresses));
    if keep.clients {
        let Search { is_settled, cluster_first, ndots, domains } = &pod.search;
        bytes[0] |= if *is_settled { 0 } else { UNSETTLED_SEARCH };
        if pod.search != (Search { is_settled: *is_settled, ..Search::default() }) {
            bytes[0] |= OWN_SEARCH;
            bytes.extend([(*cluster_first).into(), *ndots]);
            bytes.field(domains);
        }
        let Lifecycle { node, since, stage } = pod.lifecycle;
        bytes[0] |= HAS_LIFECYCLE;
        bytes.extend(node.map_or(0, |node| node.0.get()).to_le_bytes());
        bytes.extend(since.to_le_bytes());
        bytes.number(STAGES.iter().position(|known| *known == stage).unwrap_or(STAGES.len()));
        if let Stage::Terminating(deadline) = stage {
            bytes.extend(deadline.to_le_bytes());
        }
    }
    if keep.starting_pods && !pod.claimed.is_empty() {
        bytes[0] |= HAS_CLAIMS;
        bytes.field(&addresses(&pod.claimed));
    }
    if let Some(Controller { kind, name }) = pod.controller.as_ref().filter(|_| keep.clients) {
        bytes[0] |= HAS_CONTROLLER;
        bytes.field(format!("{kind}/{name}").as_bytes());
    }
    if keep.pod_labels {
        bytes.extend(labels(&pod.labels));
    }
    bytes
}

pub(crate) struct PackedPod<'a> {
    pub host_network: bool,
    addresses: &'a [u8],
    pub search: Search,
    pub lifecycle: Lifecycle,
    claimed: &'a [u8],
    /// `KIND/NAME`, or empty.
    pub controller: String,
    pub labels: &'a [u8],
}

impl<'a> PackedPod<'a> {
    pub fn read(bytes: &'a [u8]) -> Self {
        let mut cursor = Cursor(bytes);
        let flags = cursor.byte();
        let addresses = cursor.field();
        let mut search = Search { is_settled: flags & UNSETTLED_SEARCH == 0, ..Search::default() };
        if flags & OWN_SEARCH != 0 {
            (search.cluster_first, search.ndots) = (cursor.byte() != 0, cursor.byte());
            search.domains = cursor.field().into();
        }
        let lifecycle = (flags & HAS_LIFECYCLE != 0).then(|| read_lifecycle(&mut cursor));
        Self {
            host_network: flags & ON_HOST != 0,
            addresses,
            search,
            lifecycle: lifecycle.unwrap_or_default(),
            claimed: if flags & HAS_CLAIMS != 0 { cursor.field() } else { &[] },
            controller: if flags & HAS_CONTROLLER != 0 { cursor.text() } else { String::new() },
            labels: cursor.0,
        }
    }

    /// The addresses in its status.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> + use<'a> {
        read_addresses(self.addresses)
    }

    /// The addresses that it may still be sending from.
    pub fn held(&self) -> impl Iterator<Item = IpAddr> + use<'a> {
        let holds = matches!(self.lifecycle.stage, Stage::Running | Stage::Terminating(_));
        read_addresses(if holds { self.addresses } else { &[] })
    }

    /// The addresses in its annotations.
    pub fn claimed(&self) -> impl Iterator<Item = IpAddr> + use<'a> {
        read_addresses(self.claimed)
    }
}

fn read_lifecycle(cursor: &mut Cursor<'_>) -> Lifecycle {
    let [node, since] = [(); 2].map(|()| u32::from_le_bytes(cursor.array()));
    let stage = STAGES.get(cursor.number()).copied();
    let stage = stage.unwrap_or_else(|| Stage::Terminating(u32::from_le_bytes(cursor.array())));
    Lifecycle { node: NonZeroU32::new(node).map(NodeId), since, stage }
}

pub(crate) fn read_pod(key: &[u8], bytes: &[u8]) -> Pod {
    let pod = PackedPod::read(bytes);
    Pod {
        key: read_key(key),
        addresses: pod.addresses().collect(),
        host_network: pod.host_network,
        labels: read_labels(pod.labels),
        lifecycle: pod.lifecycle,
        claimed: pod.claimed().collect(),
        controller: (pod.controller.split_once('/'))
            .map(|(kind, name)| Controller { kind: kind.into(), name: name.into() }),
        search: pod.search,
    }
}
