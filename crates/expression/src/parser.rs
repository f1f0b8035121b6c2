//! Reads the part of the expr language that views and templates use, with its precedence and its types.

mod functions;

use std::cmp::Ordering::{Greater, Less};
use std::iter::Peekable;

use crate::tokens::{self, Token};
use crate::tree::Operator::{self, Add, Multiply, Remainder, Subtract};
use crate::tree::{Comparison, Condition, Expression, NumberValue, TextTest, TextValue};
use crate::{MetaLabel, PatternBudget};

const MAX_LEN: usize = 65_536;

/// The nesting of brackets, calls and negations. It bounds the recursion here and for each query.
const MAX_DEPTH: usize = 32;

type Parsed<T = Expression> = Result<T, String>;

/// What expressions may refer to, and what they have read so far.
#[derive(Default)]
pub struct Scope {
    /// A template's variables, in the order written. `None` in a view, which has no groups either.
    pub variables: Option<Vec<(String, Expression)>>,
    /// The metadata labels that have been read.
    pub labels: Vec<MetaLabel>,
}

/// Reads an expression and checks its types. The error is the reason, for a person to read.
pub fn parse(
    text: &str,
    scope: &mut Scope,
    patterns: &mut PatternBudget,
) -> Result<Expression, String> {
    if text.len() > MAX_LEN {
        return Err(format!("it is longer than {MAX_LEN} bytes"));
    }
    let tokens = tokens::split(text)?.into_iter().peekable();
    Parser { tokens, scope, patterns, depth: 0, expanded: 0 }.whole()
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    scope: &'a mut Scope,
    patterns: &'a mut PatternBudget,
    depth: usize,
    /// The bytes that `any`, `all` and `none` have added, by repeating a predicate for each item.
    expanded: usize,
}

impl<'a> Parser<'a> {
    /// Takes the next token if it is one of `words`.
    fn take(&mut self, words: &[&'a str]) -> Option<&'a str> {
        words.iter().copied().find(|word| self.tokens.next_if_eq(&Token::Word(word)).is_some())
    }

    fn expect(&mut self, word: &'a str) -> Parsed<()> {
        self.take(&[word]).map(drop).ok_or_else(|| format!("a `{word}` is missing"))
    }

    fn literal(&mut self, what: &str) -> Parsed<String> {
        let Some(Token::Text(text)) = self.tokens.next() else {
            return Err(format!("write {what} in single quotes"));
        };
        Ok(text)
    }

    fn whole(&mut self) -> Parsed {
        let value = self.choice()?;
        self.tokens.next().map_or(Ok(value), |extra| Err(format!("unexpected {extra}")))
    }

    /// Calls `read` one level deeper.
    fn nested(&mut self, read: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    /// `CONDITION ? FIRST : SECOND`, or anything that binds more tightly.
    fn choice(&mut self) -> Parsed {
        let value = self.any()?;
        if self.take(&["?"]).is_none() {
            return Ok(value);
        }
        let (condition, first) = (value.truth()?, self.nested(Self::choice)?);
        self.expect(":")?;
        let second = self.nested(Self::choice)?;
        Ok(match first {
            Expression::Truth(first) => {
                Expression::Truth(Condition::Choice([condition, first, second.truth()?].into()))
            }
            Expression::Text(first) => Expression::Text(TextValue::Choice(
                condition.into(),
                [first, second.text()?].into(),
            )),
            Expression::Number(first) => Expression::Number(NumberValue::Choice(
                condition.into(),
                [first, second.number()?].into(),
            )),
        })
    }

    fn any(&mut self) -> Parsed {
        self.joined(&["||", "or"], Condition::Any, |parser| {
            parser.joined(&["&&", "and"], Condition::All, Self::comparison)
        })
    }

    fn joined(
        &mut self,
        words: &[&'a str],
        join: fn(Vec<Condition>) -> Condition,
        part: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let first = part(self)?;
        if self.take(words).is_none() {
            return Ok(first);
        }
        let mut parts = vec![first.truth()?, part(self)?.truth()?];
        while self.take(words).is_some() {
            parts.push(part(self)?.truth()?);
        }
        Ok(Expression::Truth(join(parts)))
    }

    fn comparison(&mut self) -> Parsed {
        let left = self.sum()?;
        let is_negated = self.take(&["not"]).is_some();
        let named = self.take(&["in", "matches", "contains", "startsWith", "endsWith"]);
        if is_negated && named.is_none() {
            return Err("after a value, `not` takes `in`, `matches`, `contains`, `startsWith` or `endsWith`".into());
        }
        let Some(operator) = named.or_else(|| self.take(&["==", "!=", "<", "<=", ">", ">="]))
        else {
            return Ok(left);
        };
        let comparison = match operator {
            "<" | "<=" => Comparison { ordering: Less, or_equal: operator == "<=" },
            ">" | ">=" => Comparison { ordering: Greater, or_equal: operator == ">=" },
            _ => Comparison::EQUAL,
        };
        let test = match operator {
            "contains" => TextTest::Contains,
            "startsWith" => TextTest::StartsWith,
            "endsWith" => TextTest::EndsWith,
            _ => TextTest::Compare(comparison),
        };
        let condition = match (left, operator) {
            (Expression::Number(left), "in") => self.numbers(left)?,
            (left, "in") => Condition::Text(left.text()?, test, self.list(Expression::text)?),
            (left, "matches") => {
                let pattern = self.literal("the pattern")?;
                Condition::Matches(left.text()?, self.patterns.compile(&pattern)?)
            }
            (Expression::Truth(left), "==" | "!=") => {
                Condition::Same(Box::new([left, self.sum()?.truth()?]))
            }
            (Expression::Number(left), _) if named.is_none() => {
                Condition::Number(left, comparison, vec![self.sum()?.number()?])
            }
            (left, _) => Condition::Text(left.text()?, test, vec![self.sum()?.text()?]),
        };
        Ok(Expression::Truth(if is_negated || operator == "!=" {
            Condition::Not(condition.into())
        } else {
            condition
        }))
    }

    /// What follows `in` after a number: a list, or a range with both of its ends.
    fn numbers(&mut self, left: NumberValue) -> Parsed<Condition> {
        if self.tokens.peek() == Some(&Token::Word("[")) {
            return Ok(Condition::Number(left, Comparison::EQUAL, self.list(Expression::number)?));
        }
        let least = self.sum()?.number()?;
        self.expect("..")?;
        Ok(Condition::InRange(Box::new([left, least, self.sum()?.number()?])))
    }

    fn list<T>(&mut self, typed: fn(Expression) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("[")?;
        let mut items = Vec::new();
        while self.take(&["]"]).is_none() {
            items.push(typed(self.sum()?)?);
            if self.take(&[","]).is_none() {
                return self.expect("]").map(|()| items);
            }
        }
        Ok(items)
    }

    fn sum(&mut self) -> Parsed {
        match self.product()? {
            Expression::Text(first) if self.tokens.peek() == Some(&Token::Word("+")) => {
                let mut parts = vec![first];
                while self.take(&["+"]).is_some() {
                    parts.push(self.product()?.text()?);
                }
                Ok(Expression::Text(TextValue::Joined(parts)))
            }
            first => self.arithmetic(first, [("+", Add), ("-", Subtract)], Self::product),
        }
    }

    fn product(&mut self) -> Parsed {
        let first = self.operand()?;
        self.arithmetic(first, [("*", Multiply), ("%", Remainder)], Self::operand)
    }

    fn arithmetic(
        &mut self,
        first: Expression,
        operators: [(&'a str, Operator); 2],
        part: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let mut rest = Vec::new();
        while let Some(&(_, operator)) =
            operators.iter().find(|(word, _)| self.take(&[word]).is_some())
        {
            match (operator, part(self)?.number()?) {
                (Remainder, NumberValue::Literal(0)) => {
                    return Err("`%` takes a number above 0".into());
                }
                operation => rest.push(operation),
            }
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(Expression::Number(NumberValue::Arithmetic(first.number()?.into(), rest)))
    }

    fn operand(&mut self) -> Parsed {
        self.nested(Self::bare_operand)
    }

    fn bare_operand(&mut self) -> Parsed {
        Ok(match self.tokens.next().ok_or("it ends where a value is needed")? {
            Token::Number(number) => Expression::Number(NumberValue::Literal(number)),
            Token::Text(text) => Expression::Text(TextValue::Literal(text)),
            Token::Word(word @ ("true" | "false")) => {
                Expression::Truth(Condition::Constant(word == "true"))
            }
            Token::Word("!" | "not") => {
                Expression::Truth(Condition::Not(self.operand()?.truth()?.into()))
            }
            Token::Word(word) => {
                let value = match word {
                    "(" => self.choice()?,
                    _ if self.take(&["("]).is_some() => self.call(word)?,
                    _ => return self.variable(word),
                };
                self.expect(")")?;
                value
            }
        })
    }
}
