//! `acl`: the first rule that matches the name, the type and the client decides.

use portolan_corefile::config::{self, AclAction, AclRule, Directive};
use portolan_wire::{ExtendedError, Name, Question, Rcode, Type};

use super::{Built, Parts, PerZone, built};
use crate::decision::{self, Decision};
use crate::lookup::{Flow, Lookup, Next, Refusal, Step, ZoneTest};
use crate::rule_index::{Needs, RuleIndex};
use crate::{Client, Event};

struct Acl {
    lists: Vec<List>,
    index: RuleIndex,
    /// `None` in a block that has no `acl`, and only applies other blocks' rules to its aliases.
    allowed: Option<Event>,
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
    let allowed = || {
        Event::new("coredns_acl_allowed_requests_total", "Queries let through.", &[("view", view)])
    };
    built(parts.has_policy.then(|| Acl {
        lists: parts.config.acl.iter().map(list).collect(),
        index: RuleIndex::new(parts.config.acl.iter().map(|one| one.zones.iter().map(Needs::Zone))),
        allowed: (!parts.config.acl.is_empty()).then(allowed),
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

    /// `None` for `allow`.
    fn of(&self, action: AclAction) -> Option<Refusal> {
        let blocked =
            ExtendedError { code: ExtendedError::BLOCKED, text: "an acl rule blocks this query" };
        let filtered =
            ExtendedError { code: ExtendedError::FILTERED, text: "an acl rule filters this query" };
        let (rcode, error, event) = match action {
            AclAction::Allow => return None,
            AclAction::Block => (Some(Rcode::REFUSED), blocked, self.blocked),
            AclAction::Filter => (Some(Rcode::NOERROR), filtered, self.filtered),
            AclAction::Drop => (None, blocked, self.dropped),
        };
        Some(Refusal { directive: Directive::Acl, rcode, error, event })
    }
}

impl Step for Acl {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let refusal = match self.judge(question, lookup.client, &|_, _| false) {
            None => lookup.answer_within_policy(self, question, next)?,
            refusal => refusal,
        };
        if let Some(refusal) = refusal {
            return lookup.refuse(refusal);
        }
        self.allowed.into_iter().for_each(|allowed| lookup.count(allowed));
        Ok(())
    }

    fn judge(
        &self,
        question: Question<'_>,
        client: &Client,
        is_excepted: ZoneTest<'_>,
    ) -> Option<Refusal> {
        decision::record(|| Some(self.decision(question, is_excepted)));
        self.verdict(question, client, is_excepted).flatten()
    }

    fn allows(&self, question: Question<'_>, client: &Client) -> bool {
        matches!(self.verdict(question, client, &|_, _| false), Some(None))
    }
}

impl Acl {
    /// `None` if no rule matches, and `Some(None)` if the first that does is `allow`.
    #[inline]
    fn verdict(
        &self,
        question: Question<'_>,
        client: &Client,
        is_excepted: ZoneTest<'_>,
    ) -> Option<Option<Refusal>> {
        let client = client.address.ip();
        let matches = |rule: &&AclRule| {
            rule.sources.as_ref().is_none_or(|nets| nets.iter().any(|net| net.contains(&client)))
        };
        self.lists_for(question.name).find_map(|(list, zone, refusals)| {
            let refusal = refusals.of(list.rules_for(question.qtype).find(matches)?.action);
            (refusal.is_none() || !is_excepted(zone, self)).then_some(refusal)
        })
    }

    /// The directives that cover `name`, in order, each with its closest zone.
    #[inline]
    fn lists_for(&self, name: Name<'_>) -> impl Iterator<Item = (&List, Name<'_>, &Refusals)> {
        self.index.candidates(name).filter_map(move |place| {
            let list = &self.lists[place];
            list.zones.closest(name).map(|(zone, refusals)| (list, zone, refusals))
        })
    }

    #[cold]
    fn decision(&self, question: Question<'_>, is_excepted: ZoneTest<'_>) -> Decision {
        let mut rules = Vec::new();
        'lists: for (list, zone, _) in self.lists_for(question.name) {
            let can_refuse = !is_excepted(zone, self);
            for rule in list.rules_for(question.qtype) {
                if can_refuse || rule.action == AclAction::Allow {
                    rules.push(rule.clone());
                    if rule.sources.is_none() {
                        break 'lists;
                    }
                }
            }
        }
        Decision::Acl { name: question.name.to_buf(), qtype: question.qtype, rules }
    }
}

impl List {
    #[inline]
    fn rules_for(&self, qtype: Type) -> impl Iterator<Item = &AclRule> {
        // IXFR gets the whole zone too, so it must not be a way around a rule for AXFR.
        let is_asked =
            move |&listed: &Type| listed == qtype || (listed, qtype) == (Type::AXFR, Type::IXFR);
        let rules = self.rules.iter();
        rules.filter(move |rule| rule.types.as_ref().is_none_or(|types| types.iter().any(is_asked)))
    }
}
