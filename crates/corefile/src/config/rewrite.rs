//! The `rewrite` directive.

use std::ops::RangeInclusive;

use portolan_wire::{NameBuf, Rcode, Type};

use super::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    /// Whether later rules are skipped once this one has matched.
    pub stop: bool,
    pub rule: RewriteRule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RewriteRule {
    /// With `auto`, which an exact rule always has, the reply gets the client's name back.
    Name {
        from: NameMatch,
        to: Replacement,
        auto: bool,
        answers: Vec<AnswerRule>,
    },
    Type {
        from: Type,
        to: Type,
    },
    Ttl {
        name: NameMatch,
        range: RangeInclusive<u32>,
    },
    Rcode {
        name: NameMatch,
        from: Rcode,
        to: Rcode,
    },
}

/// All but an exact one are compared with a name's text, in lower case and with its final dot.
#[derive(Clone, Debug, PartialEq)]
pub enum NameMatch {
    Exact(NameBuf),
    Prefix(String),
    Suffix(String),
    Substring(String),
    Regex(Pattern),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AnswerRule {
    /// Whether it rewrites the owners of records, or else the names in their data.
    pub owners: bool,
    pub from: Pattern,
    pub to: Replacement,
}

/// Only a pattern's replacement has groups, and then only those that the pattern has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement(pub Vec<ReplacementPart>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplacementPart {
    Text(String),
    Group(usize),
}
