//! The terms of a label selector.

mod parse;

use std::collections::BTreeSet;

pub use parse::parse_selector;

/// One term of a label selector. Each holds the label's key first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Requirement {
    /// The label is set: `key`.
    Exists(String),
    /// The label is not set: `!key`.
    DoesNotExist(String),
    /// The label has this value: `key=value` or `key==value`.
    Equal(String, String),
    /// The label is not set, or has another value: `key!=value`.
    NotEqual(String, String),
    /// The label has one of these values: `key in (a, b)`.
    In(String, BTreeSet<String>),
    /// The label is not set, or has none of these values: `key notin (a, b)`.
    NotIn(String, BTreeSet<String>),
}

impl Requirement {
    /// Returns whether the term holds for an object whose labels `value_of` looks up.
    pub fn holds<'a>(&self, value_of: &dyn Fn(&str) -> Option<&'a str>) -> bool {
        match self {
            Self::Exists(key) => value_of(key).is_some(),
            Self::DoesNotExist(key) => value_of(key).is_none(),
            Self::Equal(key, value) => value_of(key) == Some(value),
            Self::NotEqual(key, value) => value_of(key) != Some(value),
            Self::In(key, values) => value_of(key).is_some_and(|value| values.contains(value)),
            Self::NotIn(key, values) => value_of(key).is_none_or(|value| !values.contains(value)),
        }
    }
}
