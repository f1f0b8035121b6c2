//! Label selectors, as they are sent to the API server or applied to manifests.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use kube::core::{Expression, SelectorExt};
use portolan_records::{Requirement, parse_selector};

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
        let requirements = parse_selector(text).map_err(|_| Error::Selector(text.to_owned()))?;
        Ok(Self(requirements.into_iter().map(expression).collect()))
    }
}

fn expression(requirement: Requirement) -> Expression {
    match requirement {
        Requirement::Exists(key) => Expression::Exists(key),
        Requirement::DoesNotExist(key) => Expression::DoesNotExist(key),
        Requirement::Equal(key, value) => Expression::Equal(key, value),
        Requirement::NotEqual(key, value) => Expression::NotEqual(key, value),
        Requirement::In(key, values) => Expression::In(key, values),
        Requirement::NotIn(key, values) => Expression::NotIn(key, values),
    }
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
