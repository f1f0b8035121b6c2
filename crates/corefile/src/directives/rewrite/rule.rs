//! The rules of `rewrite`.

use std::ops::RangeInclusive;

use portolan_wire::{Class, NameBuf, Rcode, Type};

use super::EdnsRule;
use crate::values::Pattern;

#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    /// Later rules are skipped once this one has matched.
    pub stop: bool,
    /// What is rewritten.
    pub rule: RewriteRule,
}

/// What a `rewrite` changes.
#[derive(Clone, Debug, PartialEq)]
pub enum RewriteRule {
    /// Changes the name that is asked for.
    Name {
        /// The rule applies where this matches.
        from: NameMatch,
        /// The replacement.
        to: Replacement,
        /// The reply gets the client's name back. It is always true for an exact rule.
        auto: bool,
        /// These rules change names in the reply.
        answers: Vec<AnswerRule>,
    },
    /// Changes the type that is asked for.
    Type {
        /// The rule applies where this matches.
        from: Type,
        /// The replacement.
        to: Type,
    },
    /// Changes the class that is asked for.
    Class {
        /// The rule applies where this matches.
        from: Class,
        /// The replacement.
        to: Class,
    },
    /// Points an alias in the reply at another target, whose records take the place of the old one's.
    Cname {
        /// The first alias whose target matches this is changed.
        from: NameMatch,
        /// Takes the place of what matched.
        to: Replacement,
    },
    /// Changes the EDNS options that go upstream.
    Edns(EdnsRule),
    /// Keeps the reply's TTLs within a range.
    Ttl {
        /// The rule applies to queries whose name matches this.
        name: NameMatch,
        /// TTLs are clamped to this range.
        range: RangeInclusive<u32>,
    },
    /// Changes the reply's response code.
    Rcode {
        /// The rule applies to queries whose name matches this.
        name: NameMatch,
        /// The rule applies where this matches.
        from: Rcode,
        /// The replacement.
        to: Rcode,
    },
}

/// Which names a rule applies to. All but `Exact` compare a name's text, in lower case and with its
/// final dot.
#[derive(Clone, Debug, PartialEq)]
pub enum NameMatch {
    /// The name is this one.
    Exact(NameBuf),
    /// The name starts with this text.
    Prefix(String),
    /// The name ends with this text.
    Suffix(String),
    /// The name contains this text.
    Substring(String),
    /// The name matches this pattern.
    Regex(Pattern),
}

/// An `answer name` or `answer value` rule, which changes names in the reply.
#[derive(Clone, Debug, PartialEq)]
pub struct AnswerRule {
    /// It rewrites the owners of records if this is true, and otherwise the names in their data.
    pub owners: bool,
    /// It applies to names that match this pattern.
    pub from: Pattern,
    /// The replacement.
    pub to: Replacement,
}

/// The text that replaces a match. It refers only to groups that its rule's pattern has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement(pub Vec<ReplacementPart>);

/// A piece of a [`Replacement`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplacementPart {
    /// This text is written as it is.
    Text(String),
    /// This group of the match is written, as `{1}` asks.
    Group(usize),
}
