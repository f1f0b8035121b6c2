//! The alias from the name that was asked to the one that the search found.

use portolan_wire::{Mark, Name, Section, Type};

use crate::lookup::Lookup;

/// Puts the alias ahead of the records that were added after `mark`, if any of them is an answer.
pub fn lead_with_alias(asked: Name<'_>, mark: Mark, lookup: &mut Lookup<'_>) {
    let mut first = true;
    lookup.answer.authentic_data = false;
    lookup.answer.edit(mark, lookup.spare, |record, answer| {
        if record.section == Section::Answer && std::mem::take(&mut first) && record.owner != asked
        {
            let target = record.owner.as_bytes();
            answer.push_data(Section::Answer, asked, Type::CNAME, record.ttl, &[target]);
        }
        answer.push(record);
    });
}
