//! Finds `rewrite` rules and patterns that never match, or whose answers clients cannot use.

use portolan_wire::NameBuf;

use super::Written;
use crate::config::{
    Config, EdnsAction, EdnsData, NameMatch, Pattern, Replacement, ReplacementPart, Rewrite,
    RewriteRule,
};
use crate::problems::Diagnostics;
use crate::word::Word;

pub(super) fn notice(written: Written<'_>, config: &Config, report: &mut Diagnostics) {
    let rules = written.each("rewrite", &written.block.rewrite);
    for (place, &(word, rewrite)) in rules.iter().enumerate() {
        let mut earlier = rules[..place].iter();
        if let Some((earlier, _)) = earlier.find(|(_, one)| one.stop && matches_every_query(one)) {
            let earlier = earlier.place();
            report.notice(
                word,
                format!("this rule is never reached, since the one at {earlier} matches every query and stops; write `rewrite continue` there"),
            );
        }
        let Some(from) = name_match(rewrite) else { continue };
        match from {
            NameMatch::Regex(pattern) => notice_pattern(word, pattern, report),
            NameMatch::Exact(name) => notice_wildcard(word, &name.to_string(), report),
            NameMatch::Prefix(text) | NameMatch::Suffix(text) | NameMatch::Substring(text) => {
                notice_wildcard(word, text, report);
            }
        }
        // A rule that says `continue` may have changed the name in between.
        let mut stopping = rules[..place].iter().take_while(|(_, earlier)| earlier.stop);
        let hides = |earlier| name_match(earlier).is_some_and(|wider| includes(wider, from));
        if let Some((earlier, _)) = stopping.find(|(_, earlier)| hides(earlier)) {
            let earlier = earlier.place();
            report.notice(
                word,
                format!("this rule is never reached, since the one at {earlier} matches its names and stops; put it first, or write `rewrite continue` there"),
            );
        }
        if let RewriteRule::Name { to, auto, answers, .. } = &rewrite.rule {
            if !auto && !answers.iter().any(|rule| rule.owners) {
                let message = "the reply keeps the rewritten name, and glibc ignores records for a \
                               name that it did not ask for; end the rule with `answer auto`";
                report.notice(word, message);
            }
            notice_target(written, config, word, to, report);
        }
    }
    for (word, template) in written.each("template", &written.block.template) {
        template.patterns.iter().for_each(|pattern| notice_pattern(word, pattern, report));
    }
}

fn name_match(rewrite: &Rewrite) -> Option<&NameMatch> {
    match &rewrite.rule {
        RewriteRule::Name { from: name, .. }
        | RewriteRule::Ttl { name, .. }
        | RewriteRule::Rcode { name, .. } => Some(name),
        _ => None,
    }
}

fn matches_every_query(rewrite: &Rewrite) -> bool {
    match &rewrite.rule {
        RewriteRule::Cname { .. } => true,
        // A rule whose data is a label is skipped when that has no value.
        RewriteRule::Edns(rule) => {
            matches!(rule.action, EdnsAction::Set | EdnsAction::Unset)
                && matches!(rule.data, EdnsData::Fixed(_) | EdnsData::Subnet(..))
        }
        _ => false,
    }
}

/// Whether `wider` is known to match every name that `narrower` does.
pub(super) fn includes(wider: &NameMatch, narrower: &NameMatch) -> bool {
    use NameMatch::{Exact, Prefix, Regex, Substring, Suffix};
    match (wider, narrower) {
        (Prefix(start), Exact(name)) => name.to_string().starts_with(start),
        (Suffix(end), Exact(name)) => name.to_string().ends_with(end),
        (Substring(part), Exact(name)) => name.to_string().contains(part),
        (Regex(pattern), Exact(name)) => pattern.regex.is_match(&name.to_string()),
        (Prefix(start), Prefix(text)) => text.starts_with(start),
        (Suffix(end), Suffix(text)) => text.ends_with(end),
        (Substring(part), Prefix(text) | Suffix(text) | Substring(text)) => text.contains(part),
        _ => wider == narrower,
    }
}

fn notice_wildcard(word: &Word, text: &str, report: &mut Diagnostics) {
    if text.contains(['*', '^', '$', '(', '[']) || text.contains(r"\.") {
        report.notice(
            word,
            format!("this rule takes {text} letter for letter, with no wildcard or pattern; for the names below a zone write `suffix .ZONE`, or else use `regex`"),
        );
    }
}

fn notice_pattern(word: &Word, pattern: &Pattern, report: &mut Diagnostics) {
    let text = &pattern.text;
    let Some(body) = text.strip_suffix('$') else { return };
    let mut ending = body.trim_end_matches(')').chars().rev();
    // The `w` of `\w$` or the `S` of `\S$` is not a literal, and an earlier branch may match the
    // dot.
    if ending.next().is_some_and(|last| last.is_ascii_alphanumeric())
        && ending.next() != Some('\\')
        && !body.contains('$')
    {
        report.notice(
            word,
            format!("the pattern {text:?} ends without the dot that every name ends in, so it cannot match; write `\\.$`"),
        );
    }
}

/// A rewritten question stays in its block.
fn notice_target(
    Written { block, .. }: Written<'_>,
    config: &Config,
    word: &Word,
    to: &Replacement,
    report: &mut Diagnostics,
) {
    let Some(ReplacementPart::Text(end)) = to.0.last() else { return };
    let Ok(name) = end.trim_start_matches('.').parse::<NameBuf>() else { return };
    let name = name.as_name();
    let mut clusters = config.blocks.iter().filter_map(|other| other.kubernetes.as_ref());
    let is_forwarded = block.forward.iter().any(|forward| name.is_within(forward.from.as_name()));
    if block.kubernetes.is_none()
        && !is_forwarded
        && clusters.any(|cluster| cluster.zones.closest(name).is_some_and(|zone| !zone.is_root()))
    {
        let message = "this rule makes a cluster name, but the question stays in this block, which \
                       has no `kubernetes`; move the rule to the block that has";
        report.notice(word, message);
    }
}
