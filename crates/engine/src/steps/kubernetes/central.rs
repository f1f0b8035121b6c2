//! `pods verified` on a node, which asks the central replicas about other nodes' pods.
//!
//! The node decides what its client may see. It asks only whether a pod has the address, and
//! keeps no reply. Under `isolate` a central replica would hide the name from the node, so the node
//! adds the namespace's UID as a label, which shows that it may read the cluster.

use std::net::IpAddr;

use anyhow::Result;
use portolan_corefile::config::{self, Directive, PodMode, Upstream};
use portolan_records::{Dashed, Options, State, Verdict, Zones};
use portolan_upstream::{Resolver, Resources};
use portolan_wire::{Class, ExtendedError, Mark, Name, NameBuf, Question, Rcode, Section, Type};

use crate::identity::{Isolator, Pods};
use crate::lookup::{Interrupt, Lookup, Next, Step};
use crate::steps::Parts;
use crate::steps::forward::Forward;

/// A name of the form `ADDRESS[.UID].NAMESPACE.pod.ZONE`.
struct PodName<'a> {
    label: &'a [u8],
    address: IpAddr,
    uid: Option<&'a [u8]>,
    namespace: &'a [u8],
    zone: Name<'a>,
}

impl<'a> PodName<'a> {
    #[inline]
    fn parse(name: Name<'a>, zones: &'a Zones) -> Option<Self> {
        let zone = zones.zone_of(name)?;
        let mut labels = name.strip_suffix(zone)?;
        let (label, uid, namespace, kind) = match std::array::from_fn(|_| labels.next()) {
            [Some(label), Some(namespace), Some(kind), None, _] => (label, None, namespace, kind),
            [Some(label), uid, Some(namespace), Some(kind), None] => (label, uid, namespace, kind),
            _ => return None,
        };
        let address = kind.eq_ignore_ascii_case(b"pod").then(|| Dashed::parse(label))??;
        Some(Self { label, address, uid, namespace, zone })
    }

    fn with_uid(&self, uid: Option<&[u8]>) -> Option<NameBuf> {
        let labels = [Some(self.label), uid, Some(self.namespace), Some(b"pod")];
        NameBuf::join(labels.into_iter().flatten(), self.zone).ok()
    }

    fn qtype(&self) -> Type {
        if self.address.is_ipv4() { Type::A } else { Type::AAAA }
    }
}

/// A node's way to the central replicas.
pub struct Central {
    replicas: Forward,
    verified: Zones,
    /// The directive's zones, as if every address were a pod's.
    unverified: Zones,
}

impl Central {
    /// `None` unless the directive verifies pods, and knows only those of one node.
    pub fn new(zones: &Zones, parts: &Parts<'_>) -> Result<Option<Self>> {
        let node = parts.identifier.as_ref().and_then(|own| own.node.as_ref());
        let Some(node) = node.filter(|_| zones.options().pods == PodMode::Verified) else {
            return Ok(None);
        };
        let to = node.central.iter().copied().map(Upstream::plain).collect();
        let forward =
            config::Forward { prefer_udp: true, ..config::Forward::new(NameBuf::ROOT, to) };
        let resolver = Resolver::new(&[forward], Resources::default(), parts.runtime.clone())?;
        let verified = Zones::new(zones.options().clone());
        let unverified = Zones::new(Options { pods: PodMode::Insecure, ..zones.options().clone() });
        Ok(Some(Self {
            replicas: Forward { resolver, cache: None, recursion_desired: true },
            verified,
            unverified,
        }))
    }

    /// Answers anew for a name that the node's state lacks, whose denial was added after `mark`.
    /// It gives `None` if the central replicas fail, and the answer is then an error.
    pub fn verify(
        &self,
        question: Question<'_>,
        state: &State,
        isolator: Option<&Isolator>,
        mark: Mark,
        lookup: &mut Lookup<'_>,
    ) -> Result<Option<Verdict>, Interrupt> {
        let Some(pod) = PodName::parse(question.name, &self.unverified) else {
            return Ok(Some(Verdict::Missing));
        };
        let client = lookup.client.address.ip();
        let viewer = isolator.and_then(|own| own.viewer(Pods(lookup.clusters), client));
        let assume = |lookup: &mut Lookup<'_>| {
            lookup.undo(mark);
            self.unverified.answer_for(state, viewer.as_ref(), question, lookup.answer)
        };
        if assume(lookup) == Verdict::Missing {
            return Ok(Some(Verdict::Missing));
        }
        let is_hidden = isolator.is_some_and(|own| !own.shares(pod.namespace));
        let name = pod.with_uid(state.namespace_uid(pod.namespace).filter(|_| is_hidden));
        let name = name.as_ref().map_or(question.name, NameBuf::as_name);
        lookup.undo(mark);
        self.replicas.answer(
            Question { name, qtype: pod.qtype(), class: Class::IN },
            lookup,
            Next(&[]),
        )?;
        lookup.answered_by(Directive::Kubernetes);
        let exists = lookup.answer.records_since(mark).any(|it| it.address() == Some(pod.address));
        if exists {
            return Ok(Some(assume(lookup)));
        }
        let is_denied = matches!(lookup.answer.rcode, Rcode::NOERROR | Rcode::NXDOMAIN);
        // The reply's own records may hold the UID.
        lookup.undo(mark);
        if is_denied {
            return Ok(Some(self.verified.answer(state, question, lookup.answer)));
        }
        let text = "no central replica said whether a pod has that address; check --central";
        lookup.fail(Rcode::SERVFAIL, ExtendedError::NO_REACHABLE_AUTHORITY, text);
        Ok(None)
    }
}

/// Answers a node's question, in place of the denial after `mark`. Returns whether it was one.
pub fn answer_node(
    question: Question<'_>,
    zones: &Zones,
    state: &State,
    mark: Mark,
    lookup: &mut Lookup<'_>,
) -> bool {
    // A tenant may be allowed to read namespaces, so a pod is never taken for a node.
    let Some(pod) = PodName::parse(question.name, zones).filter(|pod| {
        pod.uid.is_some()
            && pod.uid == state.namespace_uid(pod.namespace)
            && pod.qtype() == question.qtype
            && Pods(lookup.clusters).at(lookup.client.address.ip()).is_none()
    }) else {
        return false;
    };
    let Some(name) = pod.with_uid(None) else { return false };
    lookup.undo(mark);
    let plain = Question { name: name.as_name(), ..question };
    if zones.answer(state, plain, lookup.answer) == Verdict::Answered {
        lookup.undo(mark);
        lookup.answer.push_address(Section::Answer, question.name, 0, pod.address);
        lookup.answer.authoritative = true;
    }
    true
}
