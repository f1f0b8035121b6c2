//! Kubernetes label selectors, in the syntax of `kubectl --selector`.
//!
//! A Corefile's are checked when it loads. The API server would refuse them only once it is reached.

use super::Requirement;

/// Reads a selector of one or more terms. The error says how to write one.
pub fn parse_selector(text: &str) -> Result<Vec<Requirement>, String> {
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    let requirements = terms.map(requirement).collect::<Option<_>>().ok_or(
        "write `key=value`, `key!=value`, `key in (a, b)`, `key notin (a, b)`, `key` or `!key`, \
         with commas between them",
    )?;
    let too_long = |word: &str| {
        let (prefix, name) = word.split_once('/').unwrap_or(("", word));
        prefix.len() > 253 || name.len() > 63
    };
    if text.split([' ', ',', '=', '!', '(', ')']).any(too_long) {
        return Err("a name or value has at most 63 characters, and a prefix 253".into());
    }
    Ok(requirements)
}

fn requirement(term: &str) -> Option<Requirement> {
    let term = term.trim_matches(' ');
    if let Some((head, set)) = term.split_once('(') {
        let values = set.strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?;
        return match head.trim_end_matches(' ').rsplit_once(' ')? {
            (name, "in") => Some(Requirement::In(key(name)?, values)),
            (name, "notin") => Some(Requirement::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, wanted)) = term.split_once("!=") {
        return Some(Requirement::NotEqual(key(name)?, value(wanted)?));
    }
    if let Some((name, wanted)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Requirement::Equal(key(name)?, value(wanted)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Requirement::DoesNotExist),
        None => key(term).map(Requirement::Exists),
    }
}

/// A key is a name, with or without a prefix, which is a domain in lower case: `k8s.io/app`.
fn key(text: &str) -> Option<String> {
    let text = text.trim_matches(' ');
    let is_label =
        |label: &str| is_name(label) && !label.contains(|c| matches!(c, 'A'..='Z' | '_'));
    let valid = match text.split_once('/') {
        Some((prefix, name)) => prefix.split('.').all(is_label) && is_name(name),
        None => is_name(text),
    };
    valid.then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim_matches(' ');
    (text.is_empty() || is_name(text)).then(|| text.to_owned())
}

fn is_name(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_selector(text: &str) -> Result<(), String> {
        parse_selector(text).map(drop)
    }

    #[test]
    fn follows_the_grammar_of_kubernetes() {
        for good in ["a", "!a", "a=", "a == b", "k8s.io/app!=x_1", "env in (qa, live),b notin(c)"] {
            assert_eq!(check_selector(good), Ok(()), "{good}");
        }
        let long = format!("a={}", "x".repeat(64));
        for bad in ["", "a b", "a=b,", "a in b", "a in (b", "a=b=c", "-a", "A/b", "a>1", &long] {
            assert!(check_selector(bad).is_err(), "{bad}");
        }
    }
}
