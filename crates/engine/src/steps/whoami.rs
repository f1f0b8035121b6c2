//! `whoami`: the client's address and port, in the additional section of an empty answer.

use portolan_corefile::config::Directive;
use portolan_wire::{Name, NameBuf, Question, Section, Type};

use super::{Built, Parts, built};
use crate::Transport;
use crate::lookup::{Flow, Lookup, Next, Step};

struct Whoami;

pub fn build(parts: &Parts<'_>) -> Built {
    built(parts.config.whoami.then_some(Whoami))
}

impl Step for Whoami {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, _: Next<'_>) -> Flow {
        lookup.answered_by(Directive::Whoami);
        let (answer, address) = (&mut *lookup.answer, lookup.client.address);
        answer.authoritative = true;
        answer.push_address(Section::Additional, question.name, 0, address.ip());
        let protocol: &[u8] = match lookup.client.transport {
            Transport::Udp => b"_udp",
            Transport::Tcp => b"_tcp",
        };
        if let Ok(owner) = NameBuf::join([protocol], question.name) {
            let data = [&[0; 4][..], &address.port().to_be_bytes(), Name::ROOT.as_bytes()];
            answer.push_data(Section::Additional, owner.as_name(), Type::SRV, 0, &data);
        }
        Ok(())
    }
}
