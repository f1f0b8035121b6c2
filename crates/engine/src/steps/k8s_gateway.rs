//! `k8s_gateway`: the host names of Ingresses, routes, Services and DNSEndpoints.

use portolan_cluster::Progress;
use portolan_corefile::GatewayNeeds;
use portolan_corefile::config::{self, Directive};
use portolan_host::interfaces;
use portolan_records::{GatewayOptions, GatewayZones, Kind, Sequel, StateReader, Verdict, Viewer};
use portolan_upstream::search_list;
use portolan_wire::{Answer, Class, Mark, Name, Question, Rcode, Record, Section, Type};

use super::kubernetes::{answer_any, isolated, missing};
use super::{Built, Parts, built};
use crate::identity::Isolator;
use crate::lookup::{Flow, Interrupt, Lookup, Next, Step};
use crate::source::SourceId;
use crate::{Gauge, Series};

struct K8sGateway {
    zones: GatewayZones,
    reserved: config::Zones,
    fallthrough: config::Zones,
    needs: Vec<Kind>,
    source: SourceId,
    live: Option<StateReader>,
    isolator: Option<Isolator>,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let directive = parts.config.k8s_gateway.as_ref().zip(parts.gateway.as_ref());
    built(directive.zip(parts.needs.gateway.clone()).map(|((directive, identifier), needs)| {
        let config::K8sGateway { zones, rules, apex, secondary, ttl, fallthrough, connection: _ } =
            directive.clone();
        let GatewayNeeds { cluster, isolate, reserved } = needs;
        let options = GatewayOptions {
            zones: zones.0,
            table: cluster.gateways.iter().take_while(|other| **other != rules).count(),
            apex,
            secondary,
            ttl,
            search_domains: search_list::of_node(),
            own_addresses: interfaces::own(&parts.config.binds),
        };
        let isolator = isolate.map(|isolate| Isolator::new(&isolate, identifier.clone()));
        K8sGateway {
            zones: GatewayZones::new(options),
            reserved,
            fallthrough,
            needs: rules.needs(),
            source: identifier.source,
            live: identifier.live.clone(),
            // With a `kubeconfig` of its own, its clients are still the pods of the block's cluster.
            isolator: isolator.or_else(|| parts.isolator()),
        }
    }))
}

impl K8sGateway {
    /// No object may take a name of the cluster's own, whatever zones the directive lists.
    #[inline]
    fn takes(&self, name: Name<'_>) -> bool {
        self.zones.zone_of(name).is_some_and(|zone| {
            self.reserved.closest(name).is_none_or(|reserved| !reserved.is_within(zone))
        })
    }

    /// How to treat a missing name while a first list is still to come. SERVFAIL has the client try
    /// again, but on a search path it would end musl's whole lookup.
    fn early(&self, name: Name<'_>) -> Progress {
        let mut searched = self.zones.options().search_domains.iter();
        match searched.any(|domain| name.is_within(domain.as_name())) {
            true => Progress::Restored,
            false => Progress::Waiting,
        }
    }

    /// Answers from the objects alone.
    #[inline]
    fn own_answer(
        &self,
        question: Question<'_>,
        may_fall: bool,
        lookup: &mut Lookup<'_>,
    ) -> Result<(Verdict, Sequel), Interrupt> {
        lookup.answered_by(Directive::K8sGateway);
        let (state, mut sequel) = (lookup.cluster(self.source).0, Sequel::None);
        let mut ask = |viewer: Option<&Viewer<'_>>, answer: &mut Answer| {
            let verdict;
            (verdict, sequel) = self.zones.answer(state, viewer, question, may_fall, answer);
            verdict
        };
        let verdict = match &self.isolator {
            None => ask(None, lookup.answer),
            Some(isolator) => isolated(isolator, Directive::K8sGateway, question, lookup, ask)?,
        };
        Ok((verdict, sequel))
    }
}

impl Step for K8sGateway {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if !self.takes(question.name) {
            return next.answer(question, lookup);
        }
        lookup.answered_by(Directive::K8sGateway);
        if !matches!(question.class, Class::IN | Class::ANY) {
            lookup.refuse_class();
            return Ok(());
        }
        let ((state, progress), mark) = (lookup.cluster(self.source), lookup.answer.mark());
        let may_fall = self.fallthrough.covers(question.name);
        let (verdict, sequel) = self.own_answer(question, may_fall, lookup)?;
        let mut is_taken_over = false;
        if !matches!(sequel, Sequel::None | Sequel::Flatten) && verdict != Verdict::Missing {
            is_taken_over = defer(question, sequel, mark, lookup, next)?;
            if !is_taken_over {
                lookup.undo(mark);
                self.own_answer(question, may_fall, lookup)?;
            }
        }
        let is_early = progress == Progress::Waiting || state.awaits(&self.needs);
        match verdict {
            _ if is_taken_over => {}
            Verdict::Alias(target) if progress != Progress::Waiting => {
                lookup.follow(target.as_name(), question)?;
                if sequel == Sequel::Flatten {
                    flatten(question, mark, lookup);
                }
            }
            Verdict::Answered if progress != Progress::Waiting => {
                let is_empty = || {
                    lookup
                        .answer
                        .records_since(mark)
                        .all(|record| record.section != Section::Answer)
                };
                if question.qtype == Type::ANY && is_empty() {
                    answer_any(question, self.zones.options().ttl, mark, lookup);
                }
            }
            _ => {
                let progress = match progress {
                    Progress::Synced if is_early => self.early(question.name),
                    progress => progress,
                };
                missing(question, may_fall.then_some(next), progress, mark, lookup)?;
            }
        }
        // What is still to come may change any answer.
        if is_early {
            lookup.answer.map_ttls(mark, |_| 0);
        }
        Ok(())
    }

    fn gauges(&self) -> Vec<Gauge> {
        let help = "Claims to a name that another namespace holds.";
        let zone = self.zones.options().zones.first().map(ToString::to_string).unwrap_or_default();
        let series = Series::new("portolan_gateway_conflicts", help, &[("zone", &zone)]);
        let conflicts = self.live.as_ref().map_or(0, |reader| self.zones.conflicts(&reader.load()));
        vec![(series, conflicts as f64)]
    }
}

/// Asks the next directive for a type that no object has. Returns whether its answer stands.
fn defer(
    question: Question<'_>,
    sequel: Sequel,
    mark: Mark,
    lookup: &mut Lookup<'_>,
    next: Next<'_>,
) -> Result<bool, Interrupt> {
    lookup.undo(mark);
    next.answer(question, lookup)?;
    if lookup.notes.unserved {
        return Ok(sequel == Sequel::Cycle);
    }
    // A cache behind us would use an alias, or an additional address, in place of our addresses.
    if sequel == Sequel::DeferBesideAddresses {
        let alias = lookup.answer.records_since(mark).find(|record| record.rtype == Type::CNAME);
        match alias.and_then(|alias| Some((alias.target()?.to_buf(), alias.ttl))) {
            Some(_) if matches!(question.qtype, Type::SOA | Type::NS) => return Ok(false),
            // It is followed anew, so that `acl` sees the names that flattening then hides.
            Some((target, ttl)) => {
                let (target, name) = (target.as_name(), question.name);
                lookup.undo(mark);
                lookup.answer.push_data(
                    Section::Answer,
                    name,
                    Type::CNAME,
                    ttl,
                    &[target.as_bytes()],
                );
                lookup.follow(target, question)?;
                flatten(question, mark, lookup);
            }
            None => lookup.answer.edit(mark, lookup.spare, |record, answer| {
                if record.section != Section::Additional {
                    answer.push(record);
                }
            }),
        }
    }
    // Its denial is replaced by ours, which is never NXDOMAIN. Its failure is not a denial.
    let mut records = lookup.answer.records_since(mark);
    Ok(records.any(|record| record.section == Section::Answer && record.rtype == question.qtype)
        || !lookup.answer.rcode.is_conclusive())
}

/// Gives the name itself the records that its aliases since `mark` lead to.
fn flatten(question: Question<'_>, mark: Mark, lookup: &mut Lookup<'_>) {
    let ttl = lookup.answer.records_since(mark).map(|record| record.ttl).min().unwrap_or(0);
    lookup.answer.edit(mark, lookup.spare, |record, answer| {
        if record.section == Section::Answer && record.rtype == question.qtype {
            answer.push(Record { owner: question.name, ttl, ..record });
        }
    });
    // The name has other records, so it exists whatever its target does.
    if lookup.answer.rcode == Rcode::NXDOMAIN {
        lookup.answer.rcode = Rcode::NOERROR;
    }
}
