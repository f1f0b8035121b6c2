//! `rewrite` changes a query, or its answer.

mod edns;
mod rule;

use std::ops::RangeInclusive;

pub use self::edns::{EdnsAction, EdnsData, EdnsRule};
pub use self::rule::{AnswerRule, NameMatch, Replacement, ReplacementPart, Rewrite, RewriteRule};
use super::Block;
use crate::line::Line;
use crate::syntax::Node;
use crate::values::{MAX_TTL, Pattern};
use crate::word::Word;

type RuleParser = fn(&mut Line<'_, '_>) -> Option<RewriteRule>;

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    // Braces only spread the one rule's words over several lines.
    let mut arguments = std::mem::take(&mut line.rest).to_vec();
    flatten(std::mem::take(&mut line.block), &mut arguments);
    let whole = Node { name: line.name.clone(), arguments, block: None };
    Line::read(&whole, line.context, |line| block.rewrite.extend(rule(line)));
}

fn flatten(nodes: &[Node], words: &mut Vec<Word>) {
    for node in nodes {
        words.extend(node.words().cloned());
        flatten(node.block.as_deref().unwrap_or_default(), words);
    }
}

fn rule(line: &mut Line<'_, '_>) -> Option<Rewrite> {
    let stop = line.keyword("stop") || !line.keyword("continue");
    let fields: [(_, RuleParser); 7] = [
        ("name", name_rule),
        ("type", type_rule),
        ("class", class_rule),
        ("ttl", ttl_rule),
        ("rcode", rcode_rule),
        ("cname", cname_rule),
        ("edns0", |line| edns::read(line).map(RewriteRule::Edns)),
    ];
    Some(Rewrite { stop, rule: line.choice(&fields)?(line)? })
}

fn class_rule(line: &mut Line<'_, '_>) -> Option<RewriteRule> {
    let (from, to) = (line.parsed("a class"), line.parsed("a class"));
    Some(RewriteRule::Class { from: from?, to: to? })
}

fn cname_rule(line: &mut Line<'_, '_>) -> Option<RewriteRule> {
    let kind = line.peek().filter(|_| line.rest.len() == 3).map(str::to_ascii_lowercase);
    if let Some(kind @ ("prefix" | "substring")) = kind.as_deref() {
        // CoreDNS adds no final dot to these arguments, though it does to those of a `name` rule.
        line.keyword(kind);
        let mut part = || line.text("part of a name").map(|text| text.to_ascii_lowercase());
        let (from, to) = (part()?, Replacement(vec![ReplacementPart::Text(as_meant(&part()?))]));
        let from =
            if kind == "prefix" { NameMatch::Prefix(from) } else { NameMatch::Substring(from) };
        return Some(RewriteRule::Cname { from, to });
    }
    let (from, mut to) = from_and_to(line)?;
    // A group at the end may bring the final dot with it.
    let is_regex = matches!(from, NameMatch::Regex(_));
    to.0.pop_if(|last| is_regex && *last == ReplacementPart::Text(".".into()));
    Some(RewriteRule::Cname { from, to })
}

fn from_and_to(line: &mut Line<'_, '_>) -> Option<(NameMatch, Replacement)> {
    let from = name_match(line, 1)?;
    let pattern = if let NameMatch::Regex(pattern) = &from { Some(pattern) } else { None };
    let to = match from {
        NameMatch::Exact(_) if line.peek().is_none_or(|text| !text.contains(r"\.")) => {
            Replacement(vec![ReplacementPart::Text(line.domain()?.to_string())])
        }
        _ => replacement(line, pattern)?,
    };
    Some((from, to))
}

fn name_rule(line: &mut Line<'_, '_>) -> Option<RewriteRule> {
    let (from, to) = from_and_to(line)?;
    let (mut auto, mut answers) = (matches!(from, NameMatch::Exact(_)), Vec::new());
    if line.has_more() {
        line.choice(&[("answer", ())])?;
        loop {
            // `name auto` is how CoreDNS's manual spells it in places.
            let kind = line.choice(&["auto", "name", "value"].map(|kind| (kind, kind)))?;
            if kind == "auto" || (kind == "name" && line.keyword("auto")) {
                auto = true;
            } else {
                let from = line.pattern()?;
                let to = replacement(line, Some(&from))?;
                answers.push(AnswerRule { owners: kind == "name", from, to });
            }
            if !line.keyword("answer") && !line.has_more() {
                break;
            }
        }
    }
    if auto && !matches!(from, NameMatch::Exact(_)) && answers.iter().any(|rule| rule.owners) {
        line.conflict("write `answer auto` or `answer name`, not both");
    }
    Some(RewriteRule::Name { from, to, auto, answers })
}

fn type_rule(line: &mut Line<'_, '_>) -> Option<RewriteRule> {
    let (from, to) = (line.parsed("a record type"), line.parsed("a record type"));
    Some(RewriteRule::Type { from: from?, to: to? })
}

fn ttl_rule(line: &mut Line<'_, '_>) -> Option<RewriteRule> {
    let name = name_match(line, 1)?;
    let what = "a TTL or a range of them, as in 30, 30-300, -30 or 30-";
    let range = line.value(what, |text| ttl_range(text).ok_or_else(String::new))?;
    Some(RewriteRule::Ttl { name, range })
}

fn ttl_range(text: &str) -> Option<RangeInclusive<u32>> {
    let range = match text.split_once('-').unwrap_or((text, text)) {
        ("", most) => 0..=most.parse().ok()?,
        (least, "") => least.parse().ok()?..=MAX_TTL,
        (least, most) => least.parse().ok()?..=most.parse().ok()?,
    };
    (!range.is_empty()).then_some(range)
}

fn rcode_rule(line: &mut Line<'_, '_>) -> Option<RewriteRule> {
    let name = name_match(line, 2)?;
    let (from, to) = (line.rcode(), line.rcode());
    Some(RewriteRule::Rcode { name, from: from?, to: to? })
}

/// Reads `[KIND] NAME`. The rule needs `following` more words, which shows whether KIND is there.
fn name_match(line: &mut Line<'_, '_>, following: usize) -> Option<NameMatch> {
    let kinds = ["exact", "prefix", "suffix", "substring", "regex"].map(|kind| (kind, kind));
    let is_exact = line.rest.len() <= following + 1
        || line.rest[following + 1].text == "answer" && line.rest[0].text.contains('.');
    let kind = if is_exact { "exact" } else { line.choice(&kinds)? };
    let mut part = || line.text("part of a name").map(|text| with_final_dot(&text));
    Some(match kind {
        "prefix" => NameMatch::Prefix(part()?),
        "suffix" => NameMatch::Suffix(part()?),
        "substring" => NameMatch::Substring(part()?),
        "regex" => NameMatch::Regex(line.pattern()?),
        _ => NameMatch::Exact(line.domain()?),
    })
}

/// CoreDNS adds the dot even to a prefix or a substring, so those end where a label does.
fn with_final_dot(text: &str) -> String {
    text.to_ascii_lowercase() + if text.ends_with('.') { "" } else { "." }
}

/// People often write a replacement like the pattern beside it, with `\.` and anchors. Taken as a
/// zone file would, those make a name that resolver libraries drop. `\046` is a dot inside a label.
fn as_meant(text: &str) -> String {
    let (mut meant, mut rest) = (String::new(), text.strip_prefix('^').unwrap_or(text).chars());
    while let Some(c) = rest.next() {
        match (c, rest.clone().next()) {
            ('\\', Some('.')) | ('$', None) => {}
            ('\\', _) => meant.extend([c].into_iter().chain(rest.next())),
            _ => meant.push(c),
        }
    }
    meant
}

/// Where there is a `pattern`, `{1}` stands for its first group.
fn replacement(line: &mut Line<'_, '_>, pattern: Option<&Pattern>) -> Option<Replacement> {
    let groups = pattern.map_or(0, |pattern| pattern.regex.captures_len());
    line.value("a valid replacement", |text| {
        let text = with_final_dot(&as_meant(text));
        let (mut parts, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, after)) = rest.split_once('{') {
            let (number, after) = after.split_once('}').ok_or("a `{` is never closed")?;
            let group = number.parse().ok().filter(|&group| group < groups);
            let group = group.ok_or("its braces do not number a group of the pattern")?;
            parts.extend([ReplacementPart::Text(before.into()), ReplacementPart::Group(group)]);
            rest = after;
        }
        parts.push(ReplacementPart::Text(rest.into()));
        Ok(Replacement(parts))
    })
}
