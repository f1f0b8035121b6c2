//! `chaos`: says which server this is, in TXT records of class CH (RFC 4892).

use std::slice;

use portolan_corefile::config::{self, Directive};
use portolan_wire::{Class, Question, Record, Section, Type};

use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, Step};

struct Chaos {
    directive: config::Chaos,
    hostname: String,
}

pub fn build(parts: &Parts<'_>) -> Built {
    built(parts.config.chaos.as_ref().map(Chaos::new))
}

impl Chaos {
    fn new(directive: &config::Chaos) -> Self {
        Self { directive: directive.clone(), hostname: portolan_host::host_name() }
    }

    fn texts(&self, question: Question<'_>) -> Option<&[String]> {
        if (question.class, question.qtype) != (Class::CH, Type::TXT) {
            return None;
        }
        match question.name.to_lowercase().as_name().as_bytes() {
            b"\x07version\x04bind\0" | b"\x07version\x06server\0" => {
                Some(slice::from_ref(&self.directive.version))
            }
            b"\x08hostname\x04bind\0" | b"\x02id\x06server\0" => {
                Some(slice::from_ref(&self.hostname))
            }
            b"\x07authors\x04bind\0" => Some(&self.directive.authors),
            _ => None,
        }
    }
}

impl Step for Chaos {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let Some(texts) = self.texts(question) else { return next.answer(question, lookup) };
        lookup.answered_by(Directive::Chaos);
        let Question { name: owner, qtype: rtype, class } = question;
        let record = Record { section: Section::Answer, owner, rtype, class, ttl: 0, data: &[] };
        for text in texts {
            let len = u8::try_from(text.len()).unwrap_or(u8::MAX);
            lookup.answer.push_parts(record, &[&[len], &text.as_bytes()[..len.into()]]);
        }
        Ok(())
    }
}
