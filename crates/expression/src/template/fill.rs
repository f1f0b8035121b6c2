//! Works out a template's variables for one question, and fills in its records.

use std::fmt::Write;

use portolan_wire::text::{NameText, parse_unsigned};
use portolan_wire::{Class, Name, Record, Type};
use regex::Captures;

use super::field::{Field, Piece};
use super::record::RecordTemplate;
use crate::{Condition, Expression, Facts, Pattern, Request, Value};

/// A template that matched a question, with the values that fill its records' `{{ }}` fields.
pub struct Match<'a> {
    /// The query.
    pub request: Request<'a>,
    /// The template's zone that holds the name.
    pub zone: Name<'a>,
    /// The name, in lower case.
    pub name: &'a str,
    /// The query's class, or the template's if the query has ANY.
    pub class: Class,
    /// The query's type, or the template's if the query has ANY.
    pub qtype: Type,
    /// `None` if the template has no `match`.
    pub pattern: Option<&'a Pattern>,
    /// The groups of `pattern`.
    pub groups: Option<Captures<'a>>,
    /// The template's variables, in the order written.
    pub variables: &'a [(String, Expression)],
    /// Their values. It is empty until [`Self::evaluate`].
    pub values: Vec<Value>,
}

/// Why a record could not be made.
#[derive(Clone, Copy)]
pub enum Fault {
    /// The argument of `parseInt` is not a number of that base and size.
    Action,
    /// A field is not valid.
    Record,
}

impl Match<'_> {
    /// Sets the variables, and tells whether the conditions hold. `None` is an error in either.
    pub fn evaluate(&mut self, conditions: &[Condition]) -> Option<bool> {
        for (_, expression) in self.variables {
            let value = self.facts().value(expression)?;
            self.values.push(value);
        }
        self.facts().all_hold(conditions)
    }

    fn facts(&self) -> Facts<'_> {
        Facts { request: self.request, groups: self.groups.as_ref(), variables: &self.values }
    }

    /// Makes one record, in `wire`.
    pub fn fill<'w>(
        &self,
        template: &RecordTemplate,
        wire: &'w mut Vec<u8>,
    ) -> Result<Record<'w>, Fault> {
        wire.clear();
        for field in [&template.owner, &template.ttl].into_iter().chain(&template.data) {
            match field {
                Field::Fixed(bytes) => wire.extend(bytes),
                Field::Filled(kind, pieces) => {
                    let text = self.text(pieces).ok_or(Fault::Action)?;
                    kind.encode(&text, wire).ok_or(Fault::Record)?;
                }
            }
        }
        let (owner, rest) = Name::split_from(wire).ok_or(Fault::Record)?;
        let (&ttl, data) = rest.split_first_chunk().ok_or(Fault::Record)?;
        let RecordTemplate { section, rtype, class, .. } = *template;
        let (class, ttl) = (class.unwrap_or(self.class), u32::from_be_bytes(ttl));
        Ok(Record { section, owner, rtype, class, ttl, data })
    }

    fn text(&self, pieces: &[Piece]) -> Option<String> {
        let Request { question, query, client, labels, .. } = self.request;
        let mut text = String::new();
        for piece in pieces {
            let value: &dyn std::fmt::Display = match piece {
                Piece::Text(fixed) => fixed,
                Piece::Zone => &self.zone,
                Piece::Name => &self.name,
                Piece::Class => &self.class,
                Piece::Type => &self.qtype,
                Piece::Remote => &client.ip(),
                Piece::Match(index) => &self.group(*index),
                Piece::Group(name) => {
                    let group = self.groups.as_ref().and_then(|groups| groups.name(name));
                    &group.map_or("", |group| group.as_str())
                }
                Piece::QuestionName => &&*NameText::new(question.name),
                Piece::QuestionType => &question.qtype.0,
                Piece::QuestionClass => &question.class.0,
                Piece::MessageId => &query.id,
                Piece::Regex => &self.pattern.map_or(".*", |pattern| &pattern.text),
                Piece::Variable(name) => {
                    let place = self.variables.iter().rposition(|(known, _)| known == name);
                    self.values.get(place?)?
                }
                Piece::Number { digits, base, bits } => {
                    let digits = self.text(std::slice::from_ref(digits))?;
                    &parse_unsigned(&digits, *base)
                        .filter(|number| number.unbounded_shr(*bits) == 0)?
                }
                Piece::Meta(label) => &labels.value(label).unwrap_or_default(),
            };
            write!(text, "{value}").ok()?;
        }
        Some(text)
    }

    fn group(&self, index: usize) -> &str {
        match &self.groups {
            Some(groups) => groups.get(index).map_or("", |group| group.as_str()),
            None => self.name,
        }
    }
}
