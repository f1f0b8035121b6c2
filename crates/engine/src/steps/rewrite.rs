//! `rewrite`: changes the question on its way in, and the reply on its way out.

mod edns;
mod reply;

use std::cell::OnceCell;
use std::sync::Arc;

use portolan_corefile::config::{self, NameMatch, Replacement, ReplacementPart, RewriteRule};
use portolan_wire::text::NameText;
use portolan_wire::{ExtendedError, Name, NameBuf, Question, Rcode};
use regex::Captures;

use self::edns::Effect;
use super::{Built, Parts, built};
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::metadata::Labeller;
use crate::rule_index::{Needs, RuleIndex};
use crate::saved_options::Saved;

const INVALID_NAME: &str = "a rewrite rule made a name that is not valid";

struct Rewrite {
    rules: Vec<config::Rewrite>,
    index: RuleIndex,
    /// The places of the `cname` rules.
    retargets: Vec<usize>,
    labeller: Option<Arc<Labeller>>,
    has_edns: bool,
}

/// A rule that matched, with the name that it was given and the name that it left.
struct Applied<'a> {
    place: usize,
    rule: &'a RewriteRule,
    before: NameBuf,
    after: NameBuf,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let rules = &parts.config.rewrite;
    built((!rules.is_empty()).then(|| {
        Rewrite {
            rules: rules.clone(),
            index: RuleIndex::new(rules.iter().map(|one| [needs(&one.rule)])),
            retargets: (0..rules.len())
                .filter(|&at| matches!(rules[at].rule, RewriteRule::Cname { .. }))
                .collect(),
            labeller: parts.labeller.clone(),
            has_edns: rules.iter().any(|one| matches!(one.rule, RewriteRule::Edns(_))),
        }
    }))
}

fn needs(rule: &RewriteRule) -> Needs<'_> {
    let (RewriteRule::Name { from: name, .. }
    | RewriteRule::Ttl { name, .. }
    | RewriteRule::Rcode { name, .. }) = rule
    else {
        return Needs::Nothing;
    };
    match name {
        NameMatch::Exact(name) => Needs::Zone(name.as_name()),
        NameMatch::Prefix(text) | NameMatch::Suffix(text) | NameMatch::Substring(text) => {
            Needs::text(text)
        }
        NameMatch::Regex(pattern) => Needs::of_pattern(pattern),
    }
}

impl Step for Rewrite {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if !self.has_edns {
            return self.rewrite(question, lookup, next);
        }
        let saved = Saved::new(lookup.options);
        let flow = self.rewrite(question, lookup, next);
        saved.restore(lookup.options);
        flow
    }
}

impl Rewrite {
    fn rewrite(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        // `cname` and `edns0` rules match every query. They stay out of this list, which allocates.
        let mut applied: Vec<Applied<'_>> = Vec::new();
        let Question { mut qtype, mut class, .. } = question;
        let mut text = OnceCell::new();
        let (mut reached, mut candidates) =
            (self.rules.len(), self.index.candidates(question.name));
        while let Some(place) = candidates.next() {
            let config::Rewrite { stop, rule } = &self.rules[place];
            let name = applied.last().map_or(question.name, |last| last.after.as_name());
            let text_of_name = || &**text.get_or_init(|| NameText::lowercase(name));
            let after = match rule {
                RewriteRule::Type { from, to } if *from == qtype => {
                    qtype = *to;
                    None
                }
                RewriteRule::Class { from, to } if *from == class => {
                    class = *to;
                    None
                }
                RewriteRule::Cname { .. } => None,
                RewriteRule::Edns(rule) => {
                    let (current, labeller) =
                        (Question { name, qtype, class }, self.labeller.as_deref());
                    match edns::apply(rule, current, question.name, labeller, lookup)? {
                        Effect::Applied => None,
                        Effect::Skipped => continue,
                        Effect::TooLong => {
                            return fail(
                                lookup,
                                "`rewrite edns0` made options of more than 1,024 bytes",
                            );
                        }
                    }
                }
                RewriteRule::Name { from, to, .. } if matches(from, name, text_of_name) => {
                    Some(rename(from, to, text_of_name()).parse())
                }
                RewriteRule::Ttl { name: wanted, .. } | RewriteRule::Rcode { name: wanted, .. }
                    if matches(wanted, name, text_of_name) =>
                {
                    Some(Ok(name.to_buf()))
                }
                _ => continue,
            };
            if let Some(after) = after {
                let Ok(after) = after else { return fail(lookup, INVALID_NAME) };
                if !stop {
                    candidates = self.index.candidates(after.as_name()).after(place);
                }
                applied.push(Applied { place, rule, before: name.to_buf(), after });
                text.take();
            }
            if *stop {
                reached = place + 1;
                break;
            }
        }
        if self.has_edns && !lookup.options.is_empty() {
            let (reached, unreached) = self.rules.split_at(reached);
            edns::withhold(reached, unreached, lookup.options);
        }

        let name = applied.last().map_or(question.name, |last| last.after.as_name());
        let (mark, question) = (lookup.answer.mark(), Question { name, qtype, class });
        next.answer(question, lookup)?;
        let mut applied = applied.iter().rev().peekable();
        for &place in self.retargets.iter().rev().filter(|&&place| place < reached) {
            while let Some(later) = applied.next_if(|one| one.place > place) {
                later.edit_reply(mark, lookup);
            }
            if let RewriteRule::Cname { from, to } = &self.rules[place].rule {
                reply::retarget(from, to, question, mark, lookup)?;
            }
        }
        applied.for_each(|one| one.edit_reply(mark, lookup));
        Ok(())
    }
}

fn fail(lookup: &mut Lookup<'_>, text: &'static str) -> Flow {
    lookup.fail(Rcode::SERVFAIL, ExtendedError::OTHER, text);
    Ok(())
}

#[inline]
fn matches<'t>(wanted: &NameMatch, name: Name<'_>, text: impl FnOnce() -> &'t str) -> bool {
    match wanted {
        NameMatch::Exact(exact) => exact.as_name() == name,
        NameMatch::Prefix(prefix) => text().starts_with(prefix),
        NameMatch::Suffix(suffix) => text().ends_with(suffix),
        NameMatch::Substring(part) => text().contains(part),
        NameMatch::Regex(pattern) => pattern.regex.is_match(text()),
    }
}

/// `from` is known to match `name`.
fn rename(from: &NameMatch, to: &Replacement, name: &str) -> String {
    match from {
        NameMatch::Exact(_) => expand(to, None),
        NameMatch::Prefix(prefix) => expand(to, None) + &name[prefix.len()..],
        NameMatch::Suffix(suffix) => {
            name[..name.len() - suffix.len()].to_owned() + &expand(to, None)
        }
        NameMatch::Substring(part) => name.replace(part, &expand(to, None)),
        NameMatch::Regex(pattern) => expand(to, pattern.regex.captures(name).as_ref()),
    }
}

/// In one pass, so that a `{2}` in the client's name stays as it is.
fn expand(replacement: &Replacement, groups: Option<&Captures<'_>>) -> String {
    let parts = replacement.0.iter().map(|part| match part {
        ReplacementPart::Text(text) => text,
        ReplacementPart::Group(index) => {
            groups.and_then(|groups| groups.get(*index)).map_or("", |group| group.as_str())
        }
    });
    parts.collect()
}
