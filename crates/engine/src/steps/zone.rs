//! `file`, `auto` and `secondary`: answers from whole zones. They differ in where those come from.

use std::sync::Arc;

use arc_swap::ArcSwap;
use portolan_corefile::config::{Directive, Zones};
use portolan_wire::{Class, ExtendedError, Question, Rcode};
use portolan_zone::{Verdict, ZoneSet};

use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, Step};

struct Authority {
    directive: Directive,
    /// The names that the directive is for.
    scope: Zones,
    zones: Arc<ArcSwap<ZoneSet>>,
    fallthrough: Zones,
    /// No directive comes after it, so this is an authoritative server only.
    is_last: bool,
}

pub fn file(parts: &Parts<'_>) -> Built {
    build(Directive::File, parts.config.file.iter().map(|d| (&d.zones, &d.fallthrough)), parts)
}

pub fn auto(parts: &Parts<'_>) -> Built {
    build(Directive::Auto, parts.config.auto.iter().map(|d| (&d.zones, &d.fallthrough)), parts)
}

pub fn secondary(parts: &Parts<'_>) -> Built {
    let lines = parts.config.secondary.iter().map(|d| (&d.zones, &d.fallthrough));
    build(Directive::Secondary, lines, parts)
}

/// `lines` has the zones and the `fallthrough` of each use of the directive. As in CoreDNS, the
/// `fallthrough` of one holds for all.
fn build<'a>(
    directive: Directive,
    lines: impl Iterator<Item = (&'a Zones, &'a Zones)> + Clone,
    parts: &Parts<'_>,
) -> Built {
    let mut later = Directive::ALL.into_iter().skip(directive as usize + 1);
    built(parts.config.enables(directive).then(|| Authority {
        directive,
        scope: lines.clone().flat_map(|(zones, _)| zones.0.clone()).collect(),
        zones: parts.zones.of(directive).clone(),
        fallthrough: lines.flat_map(|(_, fallthrough)| fallthrough.0.clone()).collect(),
        is_last: !later.any(|later| later != Directive::View && parts.config.enables(later)),
    }))
}

impl Authority {
    /// Answers from the closest zone, and returns `None` if there is none.
    #[inline]
    fn look_up(&self, question: Question<'_>, lookup: &mut Lookup<'_>) -> Option<Verdict> {
        // The zones of `file` and `secondary` are their scope, and may be too many to search one by
        // one.
        if self.directive == Directive::Auto && !self.scope.covers(question.name) {
            return None;
        }
        let (zones, lowercase) = (self.zones.load(), question.name.to_lowercase());
        let live = zones.closest(lowercase.as_name())?;
        lookup.notes.source_failed |= self.directive == Directive::Secondary && !live.is_current();
        let zone = live.pin();
        lookup.answered_by(self.directive);
        match &*zone {
            _ if !matches!(question.class, Class::IN | Class::ANY) => lookup.refuse_class(),
            Some(zone) => {
                let mark = lookup.answer.mark();
                let verdict = zone.answer(question, lowercase.as_name(), lookup.answer);
                if zone.is_signed() && lookup.query.dnssec_ok() {
                    zone.add_dnssec(question.name, mark, lookup.answer, lookup.spare);
                }
                return Some(verdict);
            }
            None => {
                let text = "the zone is not loaded, or has expired; see the server's log";
                lookup.fail(Rcode::SERVFAIL, ExtendedError::NOT_READY, text);
            }
        }
        Some(Verdict::Answered)
    }
}

impl Step for Authority {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let mark = lookup.answer.mark();
        match &self.look_up(question, lookup) {
            None if self.is_last => {
                lookup.leave_unserved(Rcode::REFUSED, "the name is in none of this server's zones");
            }
            None => return next.answer(question, lookup),
            Some(Verdict::Missing) if self.fallthrough.covers(question.name) => {
                lookup.undo(mark);
                return next.answer(question, lookup);
            }
            Some(Verdict::Answered | Verdict::Missing) => {}
            Some(Verdict::Alias(target)) => return lookup.follow(target.as_name(), question),
            Some(Verdict::Cycle) => lookup.fail_for_cycle(),
        }
        Ok(())
    }
}
