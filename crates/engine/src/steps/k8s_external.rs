//! `k8s_external`: names for the addresses that Services have outside the cluster.

use portolan_cluster::Progress;
use portolan_corefile::config::{self, Directive};
use portolan_records::{ExternalOptions, ExternalZones, Verdict, Zones};
use portolan_wire::{Class, Question};

use super::kubernetes::{cluster_zones, isolated, missing};
use super::{Built, Parts, built};
use crate::identity::Isolator;
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::source::SourceId;

struct K8sExternal {
    zones: ExternalZones,
    fallthrough: config::Zones,
    source: SourceId,
    isolator: Option<Isolator>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let directives = parts.config.k8s_external.as_ref().zip(parts.cluster);
    built(directives.map(|(directive, (kubernetes, source))| {
        K8sExternal::new(
            directive,
            &cluster_zones(kubernetes, &parts.config.binds),
            source,
            parts.isolator(),
        )
    }))
}

impl K8sExternal {
    fn new(
        directive: &config::K8sExternal,
        cluster: &Zones,
        source: SourceId,
        isolator: Option<Isolator>,
    ) -> Self {
        let fallthrough = directive.fallthrough.clone();
        Self { zones: external_zones(directive, cluster), fallthrough, source, isolator }
    }
}

/// The record logic of a directive, beside that of its block's `kubernetes`.
pub fn external_zones(directive: &config::K8sExternal, cluster: &Zones) -> ExternalZones {
    let config::K8sExternal { zones, apex, ttl, headless, .. } = directive.clone();
    ExternalZones::new(ExternalOptions { zones: zones.0, apex, ttl, headless }, cluster)
}

impl Step for K8sExternal {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if self.zones.zone_of(question.name).is_none() {
            return next.answer(question, lookup);
        }
        lookup.answered_by(Directive::K8sExternal);
        if !matches!(question.class, Class::IN | Class::ANY) {
            lookup.refuse_class();
            return Ok(());
        }
        let ((state, progress), mark) = (lookup.cluster(self.source), lookup.answer.mark());
        if progress != Progress::Waiting {
            let verdict = match &self.isolator {
                None => self.zones.answer(state, None, question, lookup.answer),
                Some(isolator) => isolated(
                    isolator,
                    Directive::K8sExternal,
                    question,
                    lookup,
                    |viewer, answer| self.zones.answer(state, viewer, question, answer),
                )?,
            };
            match verdict {
                Verdict::NotOurs | Verdict::Missing => {}
                Verdict::Alias(target) => return lookup.follow(target.as_name(), question),
                Verdict::Answered => return Ok(()),
            }
        }
        let next = self.fallthrough.covers(question.name).then_some(next);
        missing(question, next, progress, mark, lookup)
    }
}
