//! Evaluates the expressions of `view` and `template` for one query.
//!
//! `None` is an error, such as `incidr` of text that is not an address. As in CoreDNS, that fails
//! the whole expression.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use portolan_wire::text::NameText;
use portolan_wire::{MAX_MESSAGE, Query, Question};
use regex::Captures;

use crate::{Condition, Expression, MetaLabel, NumberValue, Operator, TextTest, TextValue};

/// For text that `+` or `replace` makes: four times the longest name with every byte escaped.
const MAX_TEXT: usize = 4096;

/// The result of an expression.
pub enum Value {
    Truth(bool),
    Text(String),
    Number(i64),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truth(truth) => truth.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// Gives the metadata labels of one query.
pub trait Labels {
    /// `None` if the label has no value.
    fn value(&self, label: &MetaLabel) -> Option<Cow<'_, str>>;
}

/// A query, and how it came.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The question at this step, which a `rewrite` or an alias may have changed.
    pub question: Question<'a>,
    /// The query as it was sent.
    pub query: &'a Query<'a>,
    /// Its length in bytes.
    pub size: usize,
    /// Where it came from.
    pub client: SocketAddr,
    /// Where it was sent.
    pub server: SocketAddr,
    /// What `proto()` gives.
    pub transport: &'static str,
    /// The transport has no limit below that of a message.
    pub is_stream: bool,
    /// What `metadata()` and `.Meta` read.
    pub labels: &'a dyn Labels,
}

/// All that an expression may read.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub request: Request<'a>,
    /// The groups of a template's match. `None` if it has no `match`.
    pub groups: Option<&'a Captures<'a>>,
    /// The values of the template's variables so far, in the order written.
    pub variables: &'a [Value],
}

impl<'a> Facts<'a> {
    /// `None` is an error.
    pub fn value(&self, expression: &'a Expression) -> Option<Value> {
        Some(match expression {
            Expression::Truth(condition) => Value::Truth(self.holds(condition)?),
            Expression::Text(text) => Value::Text(self.text(text)?.into()),
            Expression::Number(number) => Value::Number(self.number(number)?),
        })
    }

    /// Stops at the first that fails. `None` is an error.
    pub fn all_hold(&self, conditions: &'a [Condition]) -> Option<bool> {
        any(conditions, |one| Some(!self.holds(one)?)).map(|fails| !fails)
    }

    fn holds(&self, condition: &'a Condition) -> Option<bool> {
        Some(match condition {
            Condition::Constant(value) => *value,
            Condition::DnssecOk => self.request.query.dnssec_ok(),
            Condition::Not(inner) => !self.holds(inner)?,
            Condition::All(all) => self.all_hold(all)?,
            Condition::Any(all) => any(all, |one| self.holds(one))?,
            Condition::Same(both) => self.holds(&both[0])? == self.holds(&both[1])?,
            Condition::Text(left, test, others) => {
                let left = self.text(left)?;
                any(others, |right| {
                    let right = self.text(right)?;
                    Some(match test {
                        TextTest::Compare(comparison) => comparison.allows(left.cmp(&right)),
                        TextTest::Contains => left.contains(&*right),
                        TextTest::StartsWith => left.starts_with(&*right),
                        TextTest::EndsWith => left.ends_with(&*right),
                    })
                })?
            }
            Condition::Number(left, comparison, others) => {
                let left = self.number(left)?;
                any(others, |right| Some(comparison.allows(left.cmp(&self.number(right)?))))?
            }
            Condition::InRange(all) => {
                let number = self.number(&all[0])?;
                number >= self.number(&all[1])? && number <= self.number(&all[2])?
            }
            Condition::Matches(text, pattern) => pattern.regex.is_match(&self.text(text)?),
            Condition::InNetwork(TextValue::ClientIp, network) => {
                network.contains(&self.request.client.ip())
            }
            Condition::InNetwork(text, network) => {
                network.contains(&self.text(text)?.parse::<IpAddr>().ok()?.to_canonical())
            }
            Condition::Variable(place) => matches!(self.variables.get(*place)?, Value::Truth(true)),
            Condition::Choice(all) => self.holds(&all[if self.holds(&all[0])? { 1 } else { 2 }])?,
        })
    }

    fn text(&self, value: &'a TextValue) -> Option<Cow<'a, str>> {
        let Request { question, client, server, transport, labels, .. } = self.request;
        Some(match value {
            TextValue::Literal(text) => text.into(),
            TextValue::Name => String::from(&*NameText::lowercase(question.name)).into(),
            TextValue::Type => question.qtype.to_string().into(),
            TextValue::Class => question.class.to_string().into(),
            TextValue::Proto => transport.into(),
            TextValue::ClientIp => client.ip().to_string().into(),
            TextValue::Port => client.port().to_string().into(),
            TextValue::ServerIp => server.ip().to_string().into(),
            TextValue::ServerPort => server.port().to_string().into(),
            TextValue::Metadata(label) => labels.value(label).unwrap_or_default(),
            TextValue::Group(name) if name == "0" && self.groups.is_none() => {
                self.text(&TextValue::Name)?
            }
            TextValue::Group(name) => {
                let group = |groups: &'a Captures<'a>| {
                    name.parse().map_or(groups.name(name), |at| groups.get(at))
                };
                self.groups.and_then(group).map_or("", |group| group.as_str()).into()
            }
            TextValue::Variable(place) => self.variables.get(*place)?.to_string().into(),
            TextValue::Joined(parts) => {
                let join = |all: String, part| {
                    Some(all + &self.text(part)?).filter(|all| all.len() <= MAX_TEXT)
                };
                parts.iter().try_fold(String::new(), join)?.into()
            }
            TextValue::Replaced(all) => {
                let (text, from, to) =
                    (self.text(&all[0])?, self.text(&all[1])?, self.text(&all[2])?);
                let added = text.matches(&*from).count() * to.len().saturating_sub(from.len());
                (text.len() + added <= MAX_TEXT).then(|| text.replace(&*from, &to))?.into()
            }
            TextValue::WithoutPrefix(both) => {
                let text = self.text(&both[0])?;
                text.strip_prefix(&*self.text(&both[1])?).unwrap_or(&text).to_owned().into()
            }
            TextValue::WithoutSuffix(both) => {
                let text = self.text(&both[0])?;
                text.strip_suffix(&*self.text(&both[1])?).unwrap_or(&text).to_owned().into()
            }
            TextValue::Lower(text) => self.text(text)?.to_ascii_lowercase().into(),
            TextValue::Upper(text) => self.text(text)?.to_ascii_uppercase().into(),
            TextValue::Decimal(number) => self.number(number)?.to_string().into(),
            TextValue::Choice(condition, both) => {
                self.text(&both[usize::from(!self.holds(condition)?)])?
            }
        })
    }

    fn number(&self, value: &'a NumberValue) -> Option<i64> {
        let Request { query, size, is_stream, .. } = self.request;
        Some(match value {
            NumberValue::Literal(number) => (*number).into(),
            NumberValue::Size => size as i64,
            NumberValue::Id => query.id.into(),
            NumberValue::Opcode => query.opcode.into(),
            NumberValue::Bufsize if is_stream => MAX_MESSAGE as i64,
            NumberValue::Bufsize => query.udp_size().into(),
            NumberValue::Variable(place) => match self.variables.get(*place)? {
                Value::Number(number) => *number,
                Value::Truth(_) | Value::Text(_) => return None,
            },
            NumberValue::Length(text) => self.text(text)?.chars().count() as i64,
            NumberValue::Parsed(text) => self.text(text)?.parse().ok()?,
            NumberValue::Arithmetic(first, rest) => {
                rest.iter().try_fold(self.number(first)?, |left, (operator, right)| {
                    let right = self.number(right)?;
                    match operator {
                        Operator::Add => left.checked_add(right),
                        Operator::Subtract => left.checked_sub(right),
                        Operator::Multiply => left.checked_mul(right),
                        Operator::Remainder => left.checked_rem(right),
                    }
                })?
            }
            NumberValue::Choice(condition, both) => {
                self.number(&both[usize::from(!self.holds(condition)?)])?
            }
        })
    }
}

/// Tries the items in order, until one passes or has an error.
fn any<'a, T>(items: &'a [T], test: impl Fn(&'a T) -> Option<bool>) -> Option<bool> {
    items.iter().map(test).find(|result| *result != Some(false)).unwrap_or(Some(false))
}
