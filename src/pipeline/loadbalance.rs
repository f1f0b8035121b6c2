//! `loadbalance`: each address leads equally often.
//!
//! The turn is random. A counter would fall into step with clients that ask in a fixed pattern,
//! such as A and then AAAA.

use portolan_wire::Question;

use super::lookup::{Flow, Lookup, Next, Step};

pub struct Loadbalance;

impl Step for Loadbalance {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let mark = lookup.answer.mark();
        lookup.notes.turn = Some(lookup.random);
        next.answer(question, lookup)?;
        if let Some(turn) = lookup.notes.turn.take() {
            lookup.answer.rotate(mark, turn);
        }
        Ok(())
    }
}
