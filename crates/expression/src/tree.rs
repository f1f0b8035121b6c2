//! An expression of `view` or `template`, with its types checked.

use std::cmp::Ordering;

use ipnet::IpNet;

use crate::{MetaLabel, Pattern};

/// An expression of any type.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Truth(Condition),
    Text(TextValue),
    Number(NumberValue),
}

/// An expression that is true or false.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Constant(bool),
    /// `do()` is the query's DO bit.
    DnssecOk,
    Not(Box<Self>),
    /// `and`, evaluated in order.
    All(Vec<Self>),
    /// `or`, evaluated in order.
    Any(Vec<Self>),
    /// `==` between two conditions.
    Same(Box<[Self; 2]>),
    /// Holds if the test passes for the left text and any text on the right.
    Text(TextValue, TextTest, Vec<TextValue>),
    /// Holds if the comparison passes for the left number and any number on the right.
    Number(NumberValue, Comparison, Vec<NumberValue>),
    /// `VALUE in LEAST..MOST`, with both ends included.
    InRange(Box<[NumberValue; 3]>),
    /// `matches`: the pattern may match anywhere in the text.
    Matches(TextValue, Pattern),
    /// `incidr` holds if the text is an address in the network.
    InNetwork(TextValue, IpNet),
    /// The template's variable with this index.
    Variable(usize),
    /// `CONDITION ? FIRST : SECOND`.
    Choice(Box<[Self; 3]>),
}

/// An expression that gives text.
#[derive(Clone, Debug, PartialEq)]
pub enum TextValue {
    Literal(String),
    /// `name()` is the name, in lower case and with its final dot.
    Name,
    /// `type()` is the name of the query's type.
    Type,
    /// `class()` is the name of the query's class.
    Class,
    /// `proto()` is the transport.
    Proto,
    /// `client_ip()` is the client's address.
    ClientIp,
    /// `port()` is the client's port.
    Port,
    /// `server_ip()` is the address that was asked.
    ServerIp,
    /// `server_port()` is the port that was asked.
    ServerPort,
    /// `metadata(LABEL)` is the label's value, or empty.
    Metadata(MetaLabel),
    /// `group(NAME)` or `group(NUMBER)` is a group of the template's match, or empty.
    Group(String),
    /// The template's variable with this index.
    Variable(usize),
    /// `TEXT + TEXT...`.
    Joined(Vec<Self>),
    /// `replace(TEXT, OLD, NEW)`.
    Replaced(Box<[Self; 3]>),
    /// `trimPrefix(TEXT, PREFIX)`.
    WithoutPrefix(Box<[Self; 2]>),
    /// `trimSuffix(TEXT, SUFFIX)`.
    WithoutSuffix(Box<[Self; 2]>),
    /// `lower(TEXT)`.
    Lower(Box<Self>),
    /// `upper(TEXT)`.
    Upper(Box<Self>),
    /// `string(NUMBER)`.
    Decimal(Box<NumberValue>),
    /// `CONDITION ? FIRST : SECOND`.
    Choice(Box<Condition>, Box<[Self; 2]>),
}

/// An expression that gives a whole number.
#[derive(Clone, Debug, PartialEq)]
pub enum NumberValue {
    Literal(u32),
    /// `size()` is the query's length in bytes.
    Size,
    /// `id()` is the query's ID.
    Id,
    /// `opcode()` is the query's opcode.
    Opcode,
    /// `bufsize()` is the largest reply that the client takes.
    Bufsize,
    /// The template's variable with this index.
    Variable(usize),
    /// `len(TEXT)`, in characters.
    Length(Box<TextValue>),
    /// `int(TEXT)`, in decimal.
    Parsed(Box<TextValue>),
    /// A first operand, and the operations that are applied to it from left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    /// `CONDITION ? FIRST : SECOND`.
    Choice(Box<Condition>, Box<[Self; 2]>),
}

/// An operation on two whole numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Remainder,
}

impl Expression {
    /// Fails unless the expression is true or false.
    pub fn truth(self) -> Result<Condition, String> {
        let Self::Truth(condition) = self else {
            return Err("text or a number stands where true or false is needed; compare it, and put what `not` negates in brackets".into());
        };
        Ok(condition)
    }

    pub(crate) fn text(self) -> Result<TextValue, String> {
        let Self::Text(text) = self else {
            return Err("text is needed, in single quotes; ports are text too".into());
        };
        Ok(text)
    }

    pub(crate) fn number(self) -> Result<NumberValue, String> {
        let Self::Number(number) = self else {
            return Err("a number is needed, with no quotes".into());
        };
        Ok(number)
    }
}

/// How two values must be ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// The required ordering of left to right.
    pub ordering: Ordering,
    /// Equal values pass too.
    pub or_equal: bool,
}

impl Comparison {
    pub(crate) const EQUAL: Self = Self { ordering: Ordering::Equal, or_equal: true };

    /// Whether two values with this ordering pass.
    pub fn allows(self, ordering: Ordering) -> bool {
        ordering == self.ordering || (self.or_equal && ordering.is_eq())
    }
}

/// A test of one text against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextTest {
    /// They are compared byte by byte.
    Compare(Comparison),
    /// The left text contains the right.
    Contains,
    /// The left text starts with the right.
    StartsWith,
    /// The left text ends with the right.
    EndsWith,
}
