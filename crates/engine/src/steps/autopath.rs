//! `autopath`: walks the client's search path for it, and answers its first query with an alias.

mod alias;
mod candidate;
mod failures;
mod lookahead;
mod pod;

use std::path::Path;

use anyhow::{Context, Result};
use portolan_corefile::config::{Directive, SearchPath, Zones};
use portolan_upstream::search_list;
use portolan_wire::{Labels, Name, NameBuf, Question, Rcode};

use self::alias::lead_with_alias;
use self::lookahead::Endings;
use self::pod::PodSearch;
use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, OptionsSource, Step};
use crate::{Event, Reason};

struct Autopath {
    zones: Zones,
    list: List,
    succeeded: Event,
}

enum List {
    /// Every client is taken to have these domains.
    Fixed(Vec<NameBuf>, Endings),
    OfPod(PodSearch),
}

pub fn build(parts: &Parts<'_>) -> Built {
    let Some(directive) = &parts.config.autopath else { return Ok(None) };
    let list = match (&directive.search, parts.cluster.zip(parts.identifier.clone())) {
        (SearchPath::File(path), _) => List::Fixed(read(path)?, Endings::default()),
        (SearchPath::Kubernetes { node_resolv_conf }, Some(((cluster, _), identifier))) => {
            let of_nodes = node_resolv_conf.as_deref().map(read).transpose()?;
            List::OfPod(PodSearch::new(cluster.zones.clone(), identifier, of_nodes))
        }
        (SearchPath::Kubernetes { .. }, None) => return Ok(None),
    };
    let help = "Searches that found a name.";
    let succeeded = Event::new("coredns_autopath_success_total", help, &[]);
    built(Some(Autopath { zones: directive.zones.clone(), list, succeeded }))
}

fn read(path: &Path) -> Result<Vec<NameBuf>> {
    let context = || format!("cannot read autopath's search list from {}", path.display());
    search_list::read(path).with_context(context)
}

impl Autopath {
    /// `None` if the question is not the first of a search.
    fn walk(
        &self,
        question: Question<'_>,
        lookup: &mut Lookup<'_>,
        next: Next<'_>,
    ) -> Option<Flow> {
        match &self.list {
            List::OfPod(list) => list.walk(question, lookup, next),
            List::Fixed(domains, endings) => {
                let (first, others) = domains.split_first()?;
                let base = question.name.strip_suffix(first.as_name())?;
                Some(search(base, others, endings, question, lookup, next))
            }
        }
    }
}

impl Step for Autopath {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        // The client makes its candidates from the name that it asked, so the search is not for
        // an alias's target or a rewritten name.
        let applies = self.zones.covers(question.name)
            && question.name == lookup.query.question.name
            && !lookup.notes.is_searching;
        let walked = if applies { self.walk(question, lookup, next) } else { None };
        let Some(walked) = walked else { return next.answer(question, lookup) };
        walked?;
        // As in CoreDNS, a name that is found at the first try counts too.
        if lookup.answer.rcode == Rcode::NOERROR {
            lookup.count(self.succeeded);
        }
        Ok(())
    }
}

/// Tries the question, then `base` in each of `others`, and then `base` alone.
///
/// Each candidate is a new query, which may belong to another block. If one fails, the client gets
/// the plain answer and searches on, since libraries differ in what a failure means to them.
fn search(
    base: Labels<'_>,
    others: &[NameBuf],
    endings: &Endings,
    question: Question<'_>,
    lookup: &mut Lookup<'_>,
    next: Next<'_>,
) -> Flow {
    let mark = lookup.answer.mark();
    next.answer(question, lookup)?;
    if base.as_bytes().is_empty() || !is_miss(lookup) {
        return Ok(());
    }
    let start_over = |lookup: &mut Lookup<'_>| {
        lookup.undo(mark);
        lookup.notes.reason = Reason::Unserved;
    };
    let domains = || others.iter().map(NameBuf::as_name).chain([Name::ROOT]);
    for (at, domain) in domains().enumerate() {
        let Ok(name) = NameBuf::join(base.clone(), domain) else { continue };
        start_over(lookup);
        lookup.notes.is_searching = true;
        let candidate = Question { name: name.as_name(), ..question };
        let reason = lookup.resolve_with(OptionsSource::Client, candidate).inspect_err(|_| {
            endings.look_ahead(&base, domains().skip(at), question, &[question.qtype], lookup);
        })?;
        lookup.notes.is_searching = false;
        lookup.notes.reason = reason;
        if lookup.answer.rcode == Rcode::NOERROR {
            if domain.is_root() {
                others.iter().for_each(|it| endings.note_outside(&base, it.as_name(), lookup.now));
            } else {
                endings.note_inside(&base, domain, lookup.now);
            }
            lookup.notes.found = Some(name);
            lead_with_alias(question.name, mark, lookup);
            return Ok(());
        }
        if !is_miss(lookup) && !lookup.notes.unserved {
            break;
        }
    }
    start_over(lookup);
    next.answer(question, lookup)
}

/// `hosts` and `template` say SERVFAIL for a name that they do not have.
fn is_miss(lookup: &Lookup<'_>) -> bool {
    match lookup.answer.rcode {
        Rcode::SERVFAIL => {
            matches!(lookup.notes.reason.directive(), Some(Directive::Hosts | Directive::Template))
                && lookup.notes.cause.is_none()
        }
        rcode => rcode == Rcode::NXDOMAIN,
    }
}
