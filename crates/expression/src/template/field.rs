//! The fields of a template's record.

use portolan_wire::text::FieldKind;

use crate::MetaLabel;

/// One field of a template's record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// No query changes the field, so it is kept in wire form.
    Fixed(Vec<u8>),
    /// The pieces are joined for each query, and then encoded as this kind.
    Filled(FieldKind, Vec<Piece>),
}

/// A piece of a field: text, or one of Go's template actions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// This text is written as it is.
    Text(String),
    /// `.Zone` is the template's zone that matched.
    Zone,
    /// `.Name` is the query's name, in lower case.
    Name,
    /// `.Class` is the name of the query's class.
    Class,
    /// `.Type` is the name of the query's type.
    Type,
    /// `.Remote` is the client's address.
    Remote,
    /// `index .Match N` is a group of the match. The whole match is group 0.
    Match(usize),
    /// `.Group.NAME` is a named group of the match.
    Group(String),
    /// `.Question.Name` is the query's name, in the client's own letter case.
    QuestionName,
    /// `.Question.Qtype` is the number of the query's type.
    QuestionType,
    /// `.Question.Qclass` is the number of the query's class.
    QuestionClass,
    /// `.Message.Id` is the query's ID.
    MessageId,
    /// `.Meta "LABEL"` is a metadata label's value, or empty.
    Meta(MetaLabel),
    /// `.Regex` is the pattern that matched.
    Regex,
    /// `.Var.NAME` is a variable's value.
    Variable(String),
    /// `parseInt DIGITS BASE BITS` is a number, in decimal.
    Number {
        /// Gives the number's text.
        digits: Box<Self>,
        /// It is in this base. With 0, a prefix such as `0x` chooses.
        base: u32,
        /// It must fit this many bits, from 1 to 64.
        bits: u32,
    },
}
