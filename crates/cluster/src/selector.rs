//! Label selectors, in the syntax of `kubectl --selector`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use kube::core::{Expression, SelectorExt};

use crate::Error;

#[derive(Clone, Debug)]
pub(crate) struct Selector(kube::core::Selector);

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().is_empty() {
            return Ok(Self(Default::default()));
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        terms
            .map(expression)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(|| Error::Selector(text.to_owned()))
    }
}

fn expression(term: &str) -> Option<Expression> {
    let term = term.trim();
    if let Some((head, set)) = term.split_once('(') {
        let values =
            set.strip_suffix(')')?.split(',').map(value).collect::<Option<BTreeSet<_>>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Some(Expression::In(key(name)?, values)),
            [name, "notin"] => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, wanted)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(wanted)?));
    }
    if let Some((name, wanted)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    let text = text.trim();
    let valid = match text.split_once('/') {
        Some((prefix, name)) => is_word(prefix, 253) && is_word(name, 63),
        None => is_word(text, 63),
    };
    valid.then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    (text.is_empty() || is_word(text, 63)).then(|| text.to_owned())
}

fn is_word(text: &str, longest: usize) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_as_kubernetes_does() {
        let labels = [("app", "web"), ("example.com/tier", "front"), ("empty", "")]
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into();
        for (text, expected) in [
            ("", true),
            ("app=web", true),
            ("app == web", true),
            ("app=db", false),
            ("app!=db", true),
            ("absent!=db", true),
            ("empty=", true),
            ("app", true),
            ("!app", false),
            ("! absent", true),
            ("app in (db, web),example.com/tier=front", true),
            ("app in(db), empty", false),
            ("app notin (db,cache), absent notin (x)", true),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), expected, "{text}");
            let as_sent: Selector = selector.to_string().parse().unwrap();
            assert_eq!(as_sent.matches(&labels), expected, "{text} as sent");
        }
    }

    #[test]
    fn refuses_what_is_not_a_selector() {
        for text in [
            "app=web,",
            "=web",
            "app in (a",
            "app within (a)",
            "a b",
            "app=a=b",
            "app=-x",
            "a/b/c",
            "é",
        ] {
            assert_eq!(text.parse::<Selector>().unwrap_err(), Error::Selector(text.to_owned()));
        }
    }
}
