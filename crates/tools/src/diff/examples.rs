//! Makes up names that a `rewrite` rule or a `template`'s pattern matches.

use portolan_corefile::config::{NameMatch, Replacement, ReplacementPart};
use portolan_wire::NameBuf;
use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

/// How many names that exist are traced back through one rule.
const MAX_TRACED: usize = 20;

/// How many branches of each alternation are tried.
const BRANCHES: usize = 4;

/// No name is longer, even with escapes.
const MAX_TEXT: usize = 1024;

const FILLER: &str = "portolan";

/// Gives the name that a rule would turn into this one, if there is one.
type Undo<'a> = Box<dyn Fn(&str) -> Option<String> + 'a>;

/// Names that `regex` matches, as text with or without a zone at its end.
pub fn of_pattern(regex: &Regex) -> Vec<String> {
    let Ok(hir) = regex_syntax::parse(regex.as_str()) else { return Vec::new() };
    (0..BRANCHES).map(|branch| example(&hir, branch, &[])).collect()
}

/// A name for each way in which `from` can match.
pub fn of_match(from: &NameMatch) -> Vec<NameBuf> {
    let texts = match from {
        NameMatch::Exact(name) => return vec![name.clone()],
        NameMatch::Prefix(part) => vec![format!("{part}example.com")],
        NameMatch::Suffix(part) | NameMatch::Substring(part) => {
            vec![format!("{FILLER}{part}"), format!("{FILLER}.{part}")]
        }
        NameMatch::Regex(pattern) => of_pattern(&pattern.regex),
    };
    texts.iter().filter_map(|text| text.parse().ok()).collect()
}

/// Names that the rule turns into one of `known`. A made-up name would be missing with or without
/// the rule, and so prove nothing.
pub fn traced_back(from: &NameMatch, to: &Replacement, known: &[String]) -> Vec<NameBuf> {
    let texts = to.0.iter().filter_map(|part| match part {
        ReplacementPart::Text(text) => Some(text.as_str()),
        ReplacementPart::Group(_) => None,
    });
    let target = String::from_iter(texts);
    let undo: Undo<'_> = match from {
        NameMatch::Exact(_) => return Vec::new(),
        NameMatch::Prefix(part) => {
            Box::new(|name| Some(part.clone() + name.strip_prefix(&target)?))
        }
        NameMatch::Suffix(part) => {
            Box::new(|name| Some(name.strip_suffix(&target)?.to_owned() + part))
        }
        NameMatch::Substring(part) => {
            Box::new(|name| name.contains(&target).then(|| name.replace(&target, part)))
        }
        NameMatch::Regex(pattern) => match undo_regex(&pattern.regex, to) {
            Some(undo) => Box::new(undo),
            None => return Vec::new(),
        },
    };
    known.iter().filter_map(|name| undo(name)?.parse().ok()).take(MAX_TRACED).collect()
}

/// Reads the groups out of a rewritten name, and puts them back into the pattern.
fn undo_regex(from: &Regex, to: &Replacement) -> Option<impl Fn(&str) -> Option<String>> {
    let (mut text, mut numbers) = (String::new(), Vec::new());
    for part in &to.0 {
        match part {
            ReplacementPart::Text(fixed) => text += &regex::escape(fixed),
            ReplacementPart::Group(number) => {
                text += "(.*)";
                numbers.push(*number);
            }
        }
    }
    let rewritten = Regex::new(&format!("^{text}$")).ok()?;
    let hir = regex_syntax::parse(from.as_str()).ok()?;
    Some(move |name: &str| {
        let found = rewritten.captures(name)?;
        let values = found.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()));
        let groups = Vec::from_iter(numbers.iter().copied().zip(values));
        let asked = example(&hir, 0, &groups).trim_end_matches('.').to_owned() + ".";
        from.is_match(&asked).then_some(asked)
    })
}

fn example(hir: &Hir, branch: usize, groups: &[(usize, &str)]) -> String {
    let mut text = String::new();
    write(hir, branch, groups, &mut text);
    text
}

/// The parser limits how deeply a pattern nests.
fn write(hir: &Hir, branch: usize, groups: &[(usize, &str)], text: &mut String) {
    if text.len() > MAX_TEXT {
        return;
    }
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        // A lone `.` is nearly always meant as a dot.
        HirKind::Class(class) => text.extend(member(class, &['.', 'a', '1', '-'])),
        HirKind::Repetition(repetition) => {
            for _ in 0..repetition.min.max(1) {
                let before = text.len();
                match repetition.sub.kind() {
                    HirKind::Class(class) => text.extend(member(class, &['1', 'a', '-', '.'])),
                    _ => write(&repetition.sub, branch, groups, text),
                }
                if text.len() == before || text.len() > MAX_TEXT {
                    break;
                }
            }
        }
        HirKind::Capture(capture) => {
            match groups.iter().find(|(number, _)| *number == capture.index as usize) {
                Some((_, value)) => *text += value,
                None => write(&capture.sub, branch, groups, text),
            }
        }
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, branch, groups, text)),
        HirKind::Alternation(branches) => {
            write(&branches[branch % branches.len()], branch, groups, text)
        }
    }
}

fn member(class: &Class, preferred: &[char]) -> Option<char> {
    let contains = |wanted: &char| match class {
        Class::Unicode(class) => class.iter().any(|r| (r.start()..=r.end()).contains(wanted)),
        Class::Bytes(class) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&(*wanted as u8)))
        }
    };
    preferred.iter().copied().chain('a'..='z').chain('0'..='9').chain(['_']).find(contains)
}

#[cfg(test)]
mod tests {
    use portolan_corefile::config::RewriteRule;

    use super::*;

    #[test]
    fn each_kind_of_rule_is_traced_back_from_a_name_that_exists() {
        let known = ["db.other.test.".to_owned(), "web.shop.svc.cluster.local.".to_owned()];
        for (rule, expected) in [
            ("suffix .old.test .svc.cluster.local", "web.shop.old.test."),
            ("prefix www web", "www.shop.svc.cluster.local."),
            ("substring store shop", "web.store.svc.cluster.local."),
            (r"regex (.*)\.example\.com {1}.shop.svc.cluster.local", "web.example.com."),
            (r"regex ^(\w+)-(\w+).(?:us|eu).test.$ {2}.{1}.svc.cluster.local", "shop-web.us.test."),
        ] {
            let loaded = portolan_corefile::parse(&format!(". {{\nrewrite name {rule}\n}}"), 53);
            let rule = loaded.unwrap().config.blocks.remove(0).rewrite.remove(0).rule;
            let RewriteRule::Name { from, to, .. } = rule else { panic!("{rule:?}") };
            assert_eq!(traced_back(&from, &to, &known), [expected.parse().unwrap()]);
        }
    }

    #[test]
    fn a_pattern_gets_an_example_of_each_branch() {
        let regex = Regex::new(r"^ip-(?P<n>[0-9]{1,3})[.](?:[^.]+\.){2,}(dev|qa)\.$").unwrap();
        assert_eq!(of_pattern(&regex)[..2], ["ip-1.1.1.dev.", "ip-1.1.1.qa."]);
    }
}
