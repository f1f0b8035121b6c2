//! One name of a pod's search, as the pod's resolver would judge it.

use portolan_corefile::config::Directive;
use portolan_wire::{Question, Rcode, Section, Type};

use crate::lookup::{Interrupt, Lookup, OptionsSource};

/// What a candidate means to the client's search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Candidate {
    HasRecords,
    Empty,
    Missing,
    Failed,
}

/// The type that a client asks for together with `qtype`.
pub fn other_family(qtype: Type) -> Option<Type> {
    match qtype {
        Type::A => Some(Type::AAAA),
        Type::AAAA => Some(Type::A),
        _ => None,
    }
}

/// Looks a candidate up. A client's search stops or goes on for both address families together,
/// so the other family must agree. It sets `exists` as soon as either family has the name.
pub fn judge(
    question: Question<'_>,
    exists: &mut bool,
    lookup: &mut Lookup<'_>,
) -> Result<Candidate, Interrupt> {
    let mark = lookup.answer.mark();
    let own = ask(question, lookup)?;
    *exists |= lookup.answer.rcode == Rcode::NOERROR;
    let qtype = match other_family(question.qtype) {
        _ if own == Candidate::Failed => return Ok(own),
        // A name that the cluster lacks, with no alias on the way, is missing for every type.
        _ if own == Candidate::Missing
            && lookup.notes.reason.directive() == Some(Directive::Kubernetes)
            && lookup.answer.records_since(mark).all(|it| it.section != Section::Answer) =>
        {
            return Ok(own);
        }
        Some(qtype) => qtype,
        None => return Ok(own),
    };
    lookup.undo(mark);
    let other = ask(Question { qtype, ..question }, lookup)?;
    *exists |= lookup.answer.rcode == Rcode::NOERROR;
    Ok(match (own, other) {
        (Candidate::Missing, Candidate::Missing) | (Candidate::Empty, Candidate::Empty) => own,
        (Candidate::HasRecords | Candidate::Empty, Candidate::HasRecords | Candidate::Empty) => {
            lookup.undo(mark);
            ask(question, lookup)?;
            Candidate::HasRecords
        }
        _ => Candidate::Failed,
    })
}

fn ask(question: Question<'_>, lookup: &mut Lookup<'_>) -> Result<Candidate, Interrupt> {
    let mark = lookup.answer.mark();
    lookup.notes.reason = lookup.resolve_with(OptionsSource::Client, question)?;
    let answers = || lookup.answer.records_since(mark).filter(|it| it.section == Section::Answer);
    Ok(match lookup.answer.rcode {
        Rcode::NXDOMAIN => Candidate::Missing,
        // A `rewrite` with no answer rule leaves another name's records, which only some libraries take.
        Rcode::NOERROR
            if answers().next().is_some() && answers().all(|it| it.owner != question.name) =>
        {
            Candidate::Failed
        }
        Rcode::NOERROR if answers().any(|it| it.rtype == question.qtype) => Candidate::HasRecords,
        Rcode::NOERROR => Candidate::Empty,
        _ => Candidate::Failed,
    })
}
