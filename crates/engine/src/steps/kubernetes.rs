//! `kubernetes`: the cluster's names, always from current state.

mod other_nodes;

use portolan_cluster::Progress;
use portolan_corefile::config::{self, Bind, Directive};
use portolan_host::interfaces;
use portolan_records::{AddressOwner, Kind, Options, Verdict, Viewer, Zones};
use portolan_wire::{Answer, Class, ExtendedError, Mark, Question, Rcode, Section, Type};

use self::other_nodes::OtherNodes;
use super::{Built, Parts, built};
use crate::decision::{self, Decision, Hidden, Outsider};
use crate::identity::{Isolator, Pods};
use crate::lookup::{Flow, Interrupt, Lookup, Next, Step};
use crate::source::SourceId;

/// HINFO data: what ANY gets in place of every record (RFC 8482, 4.2).
const MINIMAL_ANY: &[u8] = b"\x07RFC8482\x00";

/// The record logic of a directive in a block with these `bind`s.
pub fn cluster_zones(directive: &config::Kubernetes, binds: &[Bind]) -> Zones {
    Zones::new(Options {
        zones: directive.zones.0.clone(),
        multicluster: directive.multicluster.0.clone(),
        ttl: directive.ttl,
        pods: directive.pods,
        namespaces: directive.namespaces.clone(),
        known_namespaces_only: directive.namespace_labels.is_some(),
        ignore_empty_service: directive.ignore_empty_service,
        zonal: directive.zonal,
        own_addresses: interfaces::own(binds),
    })
}

struct Kubernetes {
    zones: Zones,
    fallthrough: config::Zones,
    source: SourceId,
    isolator: Option<Isolator>,
    other_nodes: Option<OtherNodes>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let Some((directive, source)) = parts.cluster else { return Ok(None) };
    let zones = cluster_zones(directive, &parts.config.binds);
    built(Some(Kubernetes {
        other_nodes: OtherNodes::new(&zones, parts),
        zones,
        fallthrough: directive.fallthrough.clone(),
        source,
        isolator: parts.isolator(),
    }))
}

/// Calls `answer` for the client as `isolate` sees it, and ends the run if that may be a new pod.
pub fn isolated(
    isolator: &Isolator,
    directive: Directive,
    question: Question<'_>,
    lookup: &mut Lookup<'_>,
    mut answer: impl FnMut(Option<&Viewer<'_>>, &mut Answer) -> Verdict,
) -> Result<Verdict, Interrupt> {
    let viewer = isolator.viewer(Pods(lookup.clusters), lookup.client.address.ip(), lookup.now);
    // A trusted address may be that of another node's pod.
    if viewer.is_none() {
        lookup.asker().relay_if_foreign(&isolator.identifier)?;
    }
    decision::record(|| {
        let mut is_missing = |viewer| answer(viewer, &mut Answer::default()) == Verdict::Missing;
        let viewer = viewer.as_ref().filter(|&own| is_missing(Some(own)) && !is_missing(None))?;
        Some(hidden(question, directive, viewer))
    });
    let verdict = answer(viewer.as_ref(), lookup.answer);
    if viewer.is_some() && matches!(verdict, Verdict::Missing) {
        lookup.note_client(&isolator.identifier);
    }
    // Every reverse name waits, or else the wait would tell which addresses have hidden names.
    if viewer.is_some_and(|viewer| viewer.identity_mattered() || question.name.is_reverse()) {
        lookup.await_pod(&isolator.identifier)?;
    }
    Ok(verdict)
}

fn hidden(question: Question<'_>, directive: Directive, viewer: &Viewer<'_>) -> Decision {
    let client = match viewer.owner() {
        AddressOwner::Pod(pod) => Outsider::Pod(pod.namespace().into()),
        AddressOwner::Contested => Outsider::Contested,
        AddressOwner::Node | AddressOwner::Unknown => Outsider::NoPod,
    };
    let label = viewer.isolation().label.clone();
    Decision::Hidden(Hidden { name: question.name.to_buf(), directive, client, label })
}

impl Step for Kubernetes {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let (state, progress) = lookup.cluster(self.source);
        let mark = lookup.answer.mark();
        let any = question.qtype == Type::ANY;
        // No name has an HINFO record, so asking for one tells just whether the name exists.
        let asked = if any { Question { qtype: Type::HINFO, ..question } } else { question };
        let verdict = match &self.isolator {
            None => self.zones.answer(state, asked, lookup.answer),
            Some(_) if self.zones.zone_of(question.name).is_none() => Verdict::NotOurs,
            Some(isolator) => {
                isolated(isolator, Directive::Kubernetes, question, lookup, |viewer, answer| {
                    self.zones.answer_for(state, viewer, asked, answer)
                })?
            }
        };
        if matches!(verdict, Verdict::NotOurs) {
            return next.answer(question, lookup);
        }
        lookup.answered_by(Directive::Kubernetes);
        if !matches!(question.class, Class::IN | Class::ANY) {
            lookup.undo(mark);
            lookup.refuse_class();
            return Ok(());
        }
        if let Some(others) = self.other_nodes.as_ref().filter(|_| verdict == Verdict::Missing) {
            let (pods, client) = (Pods(lookup.clusters), lookup.client.address.ip());
            let viewer =
                self.isolator.as_ref().and_then(|own| own.viewer(pods, client, lookup.now));
            if others.may_have(asked, state, viewer.as_ref(), lookup) {
                lookup.undo(mark);
                return other_nodes::ask_central(lookup);
            }
        }
        // Readiness does not wait for the imports, so they may be incomplete for a moment.
        let is_early = state.awaits(&[Kind::Import, Kind::ImportSlice])
            && self
                .zones
                .options()
                .multicluster
                .iter()
                .any(|zone| question.name.is_within(zone.as_name()));
        let progress =
            if is_early && progress == Progress::Synced { Progress::Restored } else { progress };
        match &verdict {
            // Half a cluster gives wrong answers too, such as a Service with half its pods.
            _ if progress == Progress::Waiting => {}
            Verdict::NotOurs | Verdict::Missing => {}
            Verdict::Alias(target) => return lookup.follow(target.as_name(), question),
            Verdict::Answered if any => {
                answer_any(question, self.zones.options().ttl, mark, lookup);
                return Ok(());
            }
            Verdict::Answered => return Ok(()),
        }
        missing(
            question,
            self.fallthrough.covers(question.name).then_some(next),
            progress,
            mark,
            lookup,
        )
    }
}

/// Replaces what was added after `mark` with the answer that ANY gets for a name that exists.
pub fn answer_any(question: Question<'_>, ttl: u32, mark: Mark, lookup: &mut Lookup<'_>) {
    lookup.undo(mark);
    lookup.answer.push_data(Section::Answer, question.name, Type::HINFO, ttl, &[MINIMAL_ANY]);
    lookup.answer.authoritative = true;
}

/// Finishes the answer for a name that the state lacks, whose denial was added after `mark`.
/// `next` is present if `fallthrough` covers the name.
#[inline]
pub fn missing(
    question: Question<'_>,
    next: Option<Next<'_>>,
    progress: Progress,
    mark: Mark,
    lookup: &mut Lookup<'_>,
) -> Flow {
    let is_waiting = progress == Progress::Waiting;
    // A cloud's resolver has its own names for private addresses. With no state at all, it would
    // answer for every pod's address.
    let next = next.filter(|_| !(is_waiting && question.name.is_reverse()));
    let mut denied = true;
    if let Some(next) = next {
        lookup.undo(mark);
        next.answer(question, lookup)?;
        denied = lookup.answer.rcode == Rcode::NXDOMAIN;
    }
    match progress {
        Progress::Waiting if denied => {
            lookup.undo(mark);
            let text = "the cluster is not synced yet; see the server's log";
            lookup.fail(Rcode::SERVFAIL, ExtendedError::NOT_READY, text);
        }
        // The cluster may have gained the name since the snapshot, so no one may cache this answer.
        // SERVFAIL would be worse: musl and c-ares give up on the rest of their search list.
        Progress::Restored => lookup.answer.map_ttls(mark, |_| 0),
        Progress::Waiting | Progress::Synced => {}
    }
    Ok(())
}
