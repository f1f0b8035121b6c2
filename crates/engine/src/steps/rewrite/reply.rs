//! What `rewrite` does to the reply on its way out.

use portolan_corefile::config::{AnswerRule, NameMatch, Pattern, Replacement, RewriteRule};
use portolan_wire::text::NameText;
use portolan_wire::{MAX_MESSAGE, Mark, Name, NameBuf, Question, Section, Type};

use super::{Applied, INVALID_NAME, expand, fail, matches, rename};
use crate::lookup::{Flow, Lookup};

/// Points the first alias that matches at its new target, and puts that target's records in the
/// place of all that followed.
pub fn retarget(
    from: &NameMatch,
    to: &Replacement,
    question: Question<'_>,
    mark: Mark,
    lookup: &mut Lookup<'_>,
) -> Flow {
    let aliases = lookup.answer.records_since(mark);
    let aliases =
        aliases.filter(|record| (record.section, record.rtype) == (Section::Answer, Type::CNAME));
    let found = aliases.clone().enumerate().find_map(|(place, alias)| {
        let text = NameText::lowercase(alias.target()?);
        matches(from, alias.target()?, || &text).then(|| (place, alias, rename(from, to, &text)))
    });
    let Some((place, alias, target)) = found else { return Ok(()) };
    let Ok(target) = target.parse::<NameBuf>() else {
        drop(aliases);
        return fail(lookup, INVALID_NAME);
    };
    lookup.spare.reset(MAX_MESSAGE);
    for earlier in aliases.take(place) {
        lookup.spare.push(earlier);
    }
    lookup.spare.push_parts(alias, &[target.as_name().as_bytes()]);

    let authoritative = lookup.answer.authoritative;
    lookup.undo(mark);
    lookup.answer.authoritative = authoritative;
    for record in lookup.spare.records() {
        lookup.answer.push(record);
    }
    lookup.follow(target.as_name(), question)
}

impl Applied<'_> {
    pub fn edit_reply(&self, mark: Mark, lookup: &mut Lookup<'_>) {
        match self.rule {
            RewriteRule::Name { from, to, auto, answers } => {
                for AnswerRule { owners, from, to } in answers.iter().rev() {
                    let rename = |name: Name<'_>| substitute(from, to, name);
                    rename_records(mark, lookup, *owners, !owners, rename);
                }
                if *auto {
                    rename_records(mark, lookup, true, true, |name| self.restore(from, to, name));
                }
            }
            RewriteRule::Ttl { range, .. } => {
                lookup.answer.map_ttls(mark, |ttl| ttl.clamp(*range.start(), *range.end()));
            }
            RewriteRule::Rcode { from, to, .. } if lookup.answer.rcode == *from => {
                (lookup.answer.rcode, lookup.answer.error) = (*to, None);
            }
            _ => {}
        }
    }

    /// A suffix is put back on every name that has its replacement. Other rules restore only the
    /// name that was asked, and those below it.
    fn restore(&self, from: &NameMatch, to: &Replacement, name: Name<'_>) -> Option<NameBuf> {
        if let NameMatch::Suffix(suffix) = from {
            let text = NameText::lowercase(name);
            return (text.strip_suffix(&expand(to, None))?.to_owned() + suffix).parse().ok();
        }
        NameBuf::join(name.strip_suffix(self.after.as_name())?, self.before.as_name()).ok()
    }
}

fn substitute(from: &Pattern, to: &Replacement, name: Name<'_>) -> Option<NameBuf> {
    expand(to, Some(&from.regex.captures(&NameText::lowercase(name))?)).parse().ok()
}

/// A name for which `rename` gives nothing stays as it is.
fn rename_records(
    mark: Mark,
    lookup: &mut Lookup<'_>,
    owners: bool,
    targets: bool,
    rename: impl Fn(Name<'_>) -> Option<NameBuf>,
) {
    const WITH_TARGETS: [Type; 8] = [
        Type::CNAME,
        Type::DNAME,
        Type::MX,
        Type::NAPTR,
        Type::NS,
        Type::PTR,
        Type::SOA,
        Type::SRV,
    ];
    lookup.answer.edit(mark, lookup.spare, |record, answer| {
        let owner = if owners { rename(record.owner) } else { None };
        let owner = owner.as_ref().map_or(record.owner, NameBuf::as_name);
        let record = portolan_wire::Record { owner, ..record };
        if targets
            && WITH_TARGETS.contains(&record.rtype)
            && let Some((before, target, after)) = record.split_target()
            && let Some(target) = rename(target)
        {
            answer.push_parts(record, &[before, target.as_name().as_bytes(), after]);
        } else {
            answer.push(record);
        }
    });
}
