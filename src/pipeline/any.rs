//! `any`: a minimal answer to every query of type ANY (RFC 8482, 4.2).

use portolan_wire::{Question, Section, Type};

use super::lookup::{Flow, Lookup, Next, Step};
use crate::metrics::Plugin;

const TTL: u32 = 8482;
const HINFO: &[u8] = b"\x0dANY obsoleted\x0cSee RFC 8482";

pub struct Any;

impl Step for Any {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if question.qtype != Type::ANY {
            return next.answer(question, lookup);
        }
        lookup.notes.plugin = Plugin::Any;
        lookup.answer.push_data(Section::Answer, question.name, Type::HINFO, TTL, &[HINFO]);
        Ok(())
    }
}
