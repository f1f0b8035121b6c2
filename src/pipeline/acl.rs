//! `acl`: the first rule that matches the name, the type and the client decides.

use portolan_corefile::config::{self, AclAction, AclRule};
use portolan_wire::{ExtendedError, Question, Rcode};

use super::lookup::{Flow, Interrupt, Lookup, Next, Step};
use crate::metrics::Plugin;

pub struct Acl(pub Vec<config::Acl>);

impl Step for Acl {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let client = lookup.client.address.ip();
        let matches = |rule: &&AclRule| {
            rule.types.as_ref().is_none_or(|types| types.contains(&question.qtype))
                && rule.sources.as_ref().is_none_or(|nets| nets.iter().any(|n| n.contains(&client)))
        };
        let lists = self.0.iter().filter(|list| list.zones.covers(question.name));
        match lists.flat_map(|list| &list.rules).find(matches).map(|rule| rule.action) {
            None | Some(AclAction::Allow) => return next.answer(question, lookup),
            Some(AclAction::Drop) => return Err(Interrupt::Drop),
            Some(AclAction::Block) => {
                lookup.fail(
                    Rcode::REFUSED,
                    ExtendedError::BLOCKED,
                    "an acl rule blocks this query",
                );
            }
            Some(AclAction::Filter) => {
                let text = "an acl rule filters this query";
                lookup.fail(Rcode::NOERROR, ExtendedError::FILTERED, text);
            }
        }
        lookup.notes.plugin = Plugin::Acl;
        Ok(())
    }
}
