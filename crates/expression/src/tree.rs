//! An expression of `view` or `template`, with its types checked.

use std::cmp::Ordering;

use ipnet::IpNet;

use crate::{MetaLabel, Pattern};

/// An expression of any type.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// It is true or false.
    Truth(Condition),
    /// It gives text.
    Text(TextValue),
    /// It gives a whole number.
    Number(NumberValue),
}

/// An expression that is true or false.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// It is `true` or `false`.
    Constant(bool),
    /// `do()` is the query's DO bit.
    DnssecOk,
    /// It holds if this does not.
    Not(Box<Self>),
    /// It holds if all of these do. They are tried in order.
    All(Vec<Self>),
    /// It holds if any of these does. They are tried in order.
    Any(Vec<Self>),
    /// It holds if both are true or both are false.
    Same(Box<[Self; 2]>),
    /// It holds if the text passes the test with any of the others.
    Text(TextValue, TextTest, Vec<TextValue>),
    /// It holds if the number compares so with any of the others.
    Number(NumberValue, Comparison, Vec<NumberValue>),
    /// It holds if the first is at least the second, and at most the third.
    InRange(Box<[NumberValue; 3]>),
    /// It holds if the pattern matches anywhere in the text.
    Matches(TextValue, Pattern),
    /// `incidr` holds if the text is an address in the network.
    InNetwork(TextValue, IpNet),
    /// It is the template's variable at this place.
    Variable(usize),
    /// It is the second if the first holds, and otherwise the third.
    Choice(Box<[Self; 3]>),
}

/// An expression that gives text.
#[derive(Clone, Debug, PartialEq)]
pub enum TextValue {
    /// This text was written in quotes.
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
    /// It is the template's variable at this place.
    Variable(usize),
    /// `+` joins these.
    Joined(Vec<Self>),
    /// `replace` puts the third in the place of each occurrence of the second in the first.
    Replaced(Box<[Self; 3]>),
    /// `trimPrefix` takes the second off the start of the first.
    WithoutPrefix(Box<[Self; 2]>),
    /// `trimSuffix` takes the second off the end of the first.
    WithoutSuffix(Box<[Self; 2]>),
    /// `lower` puts this in lower case.
    Lower(Box<Self>),
    /// `upper` puts this in upper case.
    Upper(Box<Self>),
    /// `string` writes this in decimal.
    Decimal(Box<NumberValue>),
    /// It is the first if the condition holds, and otherwise the second.
    Choice(Box<Condition>, Box<[Self; 2]>),
}

/// An expression that gives a whole number.
#[derive(Clone, Debug, PartialEq)]
pub enum NumberValue {
    /// This number was written.
    Literal(u32),
    /// `size()` is the query's length in bytes.
    Size,
    /// `id()` is the query's ID.
    Id,
    /// `opcode()` is the query's opcode.
    Opcode,
    /// `bufsize()` is the largest reply that the client takes.
    Bufsize,
    /// It is the template's variable at this place.
    Variable(usize),
    /// `len` counts the characters of this.
    Length(Box<TextValue>),
    /// `int` reads this as a decimal number.
    Parsed(Box<TextValue>),
    /// It starts as the first, and each operation is applied in turn.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    /// It is the first if the condition holds, and otherwise the second.
    Choice(Box<Condition>, Box<[Self; 2]>),
}

/// An operation on two whole numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `+` adds.
    Add,
    /// `-` subtracts.
    Subtract,
    /// `*` multiplies.
    Multiply,
    /// `%` gives the remainder.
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
    /// The first must be so to the second.
    pub ordering: Ordering,
    /// If this is true, it may also be equal.
    pub or_equal: bool,
}

impl Comparison {
    pub(crate) const EQUAL: Self = Self { ordering: Ordering::Equal, or_equal: true };

    /// Tells whether two values that are ordered so pass.
    pub fn allows(self, ordering: Ordering) -> bool {
        ordering == self.ordering || (self.or_equal && ordering.is_eq())
    }
}

/// A test of one text against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextTest {
    /// They are compared byte by byte.
    Compare(Comparison),
    /// The second is somewhere in the first.
    Contains,
    /// The first starts with the second.
    StartsWith,
    /// The first ends with the second.
    EndsWith,
}
