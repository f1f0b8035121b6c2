//! `acl`: the first rule that matches the name, the type and the client decides.

use portolan_corefile::config::{self, AclAction, AclRule, Directive};
use portolan_wire::{ExtendedError, Question, Rcode, Type};

use super::{Built, Parts, PerZone, built};
use crate::Event;
use crate::lookup::{Flow, Interrupt, Lookup, Next, Step};

struct Acl {
    lists: Vec<List>,
    allowed: Event,
}

/// One `acl` directive.
struct List {
    zones: PerZone<Refusals>,
    rules: Vec<AclRule>,
}

struct Refusals {
    blocked: Event,
    filtered: Event,
    dropped: Event,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let view = parts.config.view_name();
    let list = |directive: &config::Acl| List {
        zones: PerZone::new(&directive.zones, |zone| Refusals::new(zone, view)),
        rules: directive.rules.clone(),
    };
    built((!parts.config.acl.is_empty()).then(|| Acl {
        lists: parts.config.acl.iter().map(list).collect(),
        allowed: Event::new(
            "coredns_acl_allowed_requests_total",
            "Queries let through.",
            &[("view", view)],
        ),
    }))
}

impl Refusals {
    fn new(zone: &str, view: &str) -> Self {
        let event = |name, help| Event::new(name, help, &[("zone", zone), ("view", view)]);
        Self {
            blocked: event("coredns_acl_blocked_requests_total", "Queries refused."),
            filtered: event("coredns_acl_filtered_requests_total", "Queries given no records."),
            dropped: event("coredns_acl_dropped_requests_total", "Queries given no reply."),
        }
    }
}

impl Step for Acl {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let client = lookup.client.address.ip();
        // IXFR gets the whole zone too, so it must not be a way around a rule for AXFR.
        let is_asked = |&listed: &Type| {
            listed == question.qtype || (listed, question.qtype) == (Type::AXFR, Type::IXFR)
        };
        let matches = |rule: &&AclRule| {
            rule.types.as_ref().is_none_or(|types| types.iter().any(is_asked))
                && rule.sources.as_ref().is_none_or(|nets| nets.iter().any(|n| n.contains(&client)))
        };
        let verdict = self.lists.iter().find_map(|list| {
            let (_, events) = list.zones.closest(question.name)?;
            Some((list.rules.iter().find(matches)?.action, events))
        });
        match verdict {
            None | Some((AclAction::Allow, _)) => {
                lookup.count(self.allowed);
                return next.answer(question, lookup);
            }
            Some((AclAction::Drop, events)) => {
                lookup.count(events.dropped);
                return Err(Interrupt::Drop(Directive::Acl));
            }
            Some((AclAction::Block, events)) => {
                lookup.count(events.blocked);
                let text = "an acl rule blocks this query";
                lookup.fail(Rcode::REFUSED, ExtendedError::BLOCKED, text);
            }
            Some((AclAction::Filter, events)) => {
                lookup.count(events.filtered);
                let text = "an acl rule filters this query";
                lookup.fail(Rcode::NOERROR, ExtendedError::FILTERED, text);
            }
        }
        lookup.answered_by(Directive::Acl);
        Ok(())
    }
}
