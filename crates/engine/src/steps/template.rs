//! `template`: answers with records that are filled in from the question.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use portolan_corefile::config::{self, Directive, MetaLabel};
use portolan_expression::template::Match;
use portolan_wire::text::NameText;
use portolan_wire::{Class, ExtendedError, Question, Rcode, Section, Type};

use super::{Built, Parts, PerZone, built};
use crate::asker::LabelledAsker;
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::metadata::Labeller;
use crate::rule_index::{Needs, RuleIndex};
use crate::{Event, Occurrence, lock};

struct Templates {
    all: Vec<Template>,
    index: RuleIndex,
}

struct Template {
    directive: config::Template,
    error: Option<ExtendedError>,
    zones: PerZone<Events>,
    labeller: Option<Arc<Labeller>>,
    /// It reads a label of the pod that asks.
    reads_client: bool,
    reads_groups: bool,
}

struct Events {
    matched: Event,
    /// For a record that could not be made, by its fault and its section.
    failed: [[Event; Section::ALL.len()]; 2],
}

impl Events {
    fn new(zone: &str, view: &str) -> Self {
        let labels = [("zone", zone), ("view", view)];
        let faults = [
            ("coredns_template_template_failures_total", "Records whose parseInt failed."),
            ("coredns_template_rr_failures_total", "Records that were not valid."),
        ];
        let failed = faults.map(|(name, help)| {
            ["answer", "authority", "additional"].map(|section| {
                Event::new(name, help, &[labels[0], labels[1], ("section", section)])
            })
        });
        Self {
            matched: Event::new("coredns_template_matches_total", "Queries that matched.", &labels),
            failed,
        }
    }
}

pub fn build(parts: &Parts<'_>) -> Built {
    built((!parts.config.template.is_empty()).then(|| Templates::new(parts)))
}

impl Templates {
    fn new(parts: &Parts<'_>) -> Self {
        let template = |directive: &config::Template| {
            let error = directive.ederror.as_ref();
            let error = error.map(|(code, text)| ExtendedError { code: *code, text: keep(text) });
            let zones =
                PerZone::new(&directive.zones, |zone| Events::new(zone, parts.config.view_name()));
            let reads_client = directive.labels.iter().any(MetaLabel::is_of_client);
            Template {
                directive: directive.clone(),
                error,
                zones,
                labeller: parts.labeller.clone(),
                reads_client,
                reads_groups: !(directive.records.is_empty()
                    && directive.variables.is_empty()
                    && directive.conditions.is_empty()),
            }
        };
        let directives = &parts.config.template;
        Self {
            all: directives.iter().map(template).collect(),
            index: RuleIndex::new(directives.iter().map(needs)),
        }
    }
}

/// Unless it falls through, a template also ends the queries in its zones that no pattern matches.
fn needs(directive: &config::Template) -> Vec<Needs<'_>> {
    let config::Template { zones, patterns, fallthrough, .. } = directive;
    if !patterns.is_empty() && zones.iter().all(|zone| fallthrough.covers(zone)) {
        patterns.iter().map(Needs::of_pattern).collect()
    } else {
        zones.iter().map(Needs::Zone).collect()
    }
}

/// An extended error's text is `&'static`. Each distinct text is leaked once, not at every reload.
fn keep(text: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = lock(&KEPT);
    let text = kept.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
    kept.insert(text);
    text
}

impl Step for Templates {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        for template in self.index.candidates(question.name).map(|place| &self.all[place]) {
            let directive = &template.directive;
            if let Some(class) = agree(question.class, directive.class, Class::ANY)
                && let Some(qtype) = agree(question.qtype, directive.rtype, Type::ANY)
                && let Some((zone, events)) = template.zones.closest(question.name)
            {
                let name = &*NameText::lowercase(question.name);
                let pattern =
                    directive.patterns.iter().find(|pattern| pattern.regex.is_match(name));
                let mut verdict = Some(false);
                if pattern.is_some() || directive.patterns.is_empty() {
                    let labeller = template.labeller.as_deref();
                    if template.reads_client
                        && let Some(identifier) =
                            labeller.and_then(|own| own.identifier(lookup.labelled_name()))
                    {
                        lookup.await_pod(identifier)?;
                    }
                    let needed = pattern.filter(|_| template.reads_groups);
                    let groups = needed.and_then(|pattern| pattern.regex.captures(name));
                    let labelled = labeller.map(|own| (own, lookup.labelled_name().to_buf()));
                    let labeller = labelled.as_ref().map(|(own, name)| (*own, name.as_name()));
                    let asker = LabelledAsker::new(lookup.asker(), lookup.port, labeller);
                    let mut data = Match {
                        request: asker.request(question),
                        zone,
                        name,
                        class,
                        qtype,
                        pattern,
                        groups,
                        variables: &directive.variables,
                        values: Vec::new(),
                    };
                    verdict = data.evaluate(&directive.conditions);
                    if verdict == Some(true) {
                        lookup.answered_by(Directive::Template);
                        lookup.count(Occurrence {
                            event: events.matched,
                            kind: Some((class, qtype)),
                        });
                        return template.answer(&data, events, lookup);
                    }
                }
                if verdict.is_some() && directive.fallthrough.covers(question.name) {
                    continue;
                }
                lookup.answered_by(Directive::Template);
                lookup.fail_quietly(match verdict {
                    Some(_) => "no template matches this name, and none falls through",
                    None => "a template's expression cannot be worked out for this name",
                });
                return Ok(());
            }
        }
        next.answer(question, lookup)
    }
}

/// The class or type that both sides mean, where either may say `any`.
#[inline]
fn agree<T: PartialEq>(asked: T, written: T, any: T) -> Option<T> {
    if asked == any { Some(written) } else { (written == any || written == asked).then_some(asked) }
}

impl Template {
    fn answer(&self, data: &Match<'_>, events: &Events, lookup: &mut Lookup<'_>) -> Flow {
        let rcode = self.directive.rcode;
        let mut wire = Vec::new();
        for template in self.directive.records.iter().filter(|_| rcode != Rcode::SERVFAIL) {
            let record = match data.fill(template, &mut wire) {
                Ok(record) => record,
                Err(fault) => {
                    let event = events.failed[fault as usize][template.section as usize];
                    lookup.count(Occurrence { event, kind: Some((data.class, data.qtype)) });
                    let text = "a template made a record that is not valid from this name";
                    lookup.fail(Rcode::SERVFAIL, ExtendedError::OTHER, text);
                    return Ok(());
                }
            };
            let before_record = lookup.answer.mark();
            lookup.answer.push(record);
            if (record.section, record.rtype) == (Section::Answer, Type::CNAME)
                && matches!(data.request.question.qtype, Type::A | Type::AAAA)
                && let Some(target) = record.target()
            {
                let mark = lookup.answer.mark();
                lookup.follow(target, data.request.question)?;
                if lookup.answer.rcode == Rcode::SERVFAIL {
                    if lookup.notes.is_exhausted {
                        return Ok(());
                    }
                    // A pattern may match a step of a search, which SERVFAIL would end in c-ares.
                    // So the CNAME goes alone, with TTL 0 so that no one keeps it as a denial.
                    lookup.answer.rewind(mark);
                    lookup.answer.map_ttls(before_record, |_| 0);
                }
                // Keep only the target's answer section. The template sets the code and the rest.
                lookup.answer.edit(mark, lookup.spare, |record, answer| {
                    if record.section == Section::Answer {
                        answer.push(record);
                    }
                });
            }
        }
        (lookup.answer.rcode, lookup.answer.error) = (rcode, self.error);
        lookup.answer.authoritative = rcode != Rcode::SERVFAIL;
        Ok(())
    }
}
