//! The `rewrite` directive.

use std::ops::RangeInclusive;

use portolan_wire::{Rcode, Type};

use super::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    /// Whether later rules are skipped once this one has matched.
    pub stop: bool,
    pub rule: RewriteRule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RewriteRule {
    Name { from: NameMatch, to: String, answers: Vec<AnswerRule> },
    Type { from: Type, to: Type },
    Ttl { name: NameMatch, range: RangeInclusive<u32> },
    Rcode { name: NameMatch, from: Rcode, to: Rcode },
}

/// Compared with a name's text, in lower case and with its final dot.
#[derive(Clone, Debug, PartialEq)]
pub enum NameMatch {
    Exact(String),
    Prefix(String),
    Suffix(String),
    Substring(String),
    Regex(Pattern),
}

#[derive(Clone, Debug, PartialEq)]
pub enum AnswerRule {
    Auto,
    /// Rewrites the owners of records.
    Name {
        from: Pattern,
        to: String,
    },
    /// Rewrites the names in their data.
    Value {
        from: Pattern,
        to: String,
    },
}
