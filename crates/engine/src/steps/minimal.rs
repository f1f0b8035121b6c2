//! `minimal`: an answer loses its authority and additional sections. Denials and referrals keep them.

use portolan_wire::{Question, Rcode, Section, Type};

use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, Step};

struct Minimal;

pub fn build(parts: &Parts<'_>) -> Built {
    built(parts.config.minimal.then_some(Minimal))
}

impl Step for Minimal {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let mark = lookup.answer.mark();
        next.answer(question, lookup)?;
        let (mut has_answer, mut has_others, mut names_zone) = (false, false, false);
        for record in lookup.answer.records_since(mark) {
            has_answer |= record.section == Section::Answer;
            has_others |= record.section != Section::Answer;
            names_zone |= matches!(record.rtype, Type::SOA | Type::NS);
        }
        if lookup.answer.rcode == Rcode::NOERROR && has_others && (has_answer || !names_zone) {
            lookup.answer.edit(mark, lookup.spare, |record, answer| {
                if record.section == Section::Answer {
                    answer.push(record);
                }
            });
        }
        Ok(())
    }
}
