//! The functions and variables that an expression may use.

use portolan_wire::text::parse_network;

use super::{MAX_LEN, Parsed, Parser};
use crate::MetaLabel;
use crate::tokens::Token;
use crate::tree::{Condition, Expression, NumberValue, TextValue};

impl Parser<'_> {
    pub(super) fn variable(&self, word: &str) -> Parsed {
        let variables = self.scope.variables.as_deref().unwrap_or_default();
        let Some(place) = variables.iter().rposition(|(name, _)| name == word) else {
            return Err(format!(
                "unexpected `{word:.80}`; text goes in single quotes, and a function needs `()`"
            ));
        };
        Ok(match variables[place].1 {
            Expression::Truth(_) => Expression::Truth(Condition::Variable(place)),
            Expression::Text(_) => Expression::Text(TextValue::Variable(place)),
            Expression::Number(_) => Expression::Number(NumberValue::Variable(place)),
        })
    }

    /// Reads a function's arguments, up to its closing bracket.
    pub(super) fn call(&mut self, function: &str) -> Parsed {
        Ok(match function {
            "name" => Expression::Text(TextValue::Name),
            "type" => Expression::Text(TextValue::Type),
            "class" => Expression::Text(TextValue::Class),
            "proto" => Expression::Text(TextValue::Proto),
            "client_ip" => Expression::Text(TextValue::ClientIp),
            "port" => Expression::Text(TextValue::Port),
            "server_ip" => Expression::Text(TextValue::ServerIp),
            "server_port" => Expression::Text(TextValue::ServerPort),
            "size" => Expression::Number(NumberValue::Size),
            "id" => Expression::Number(NumberValue::Id),
            "opcode" => Expression::Number(NumberValue::Opcode),
            "bufsize" => Expression::Number(NumberValue::Bufsize),
            "do" => Expression::Truth(Condition::DnssecOk),
            "metadata" => {
                let label = MetaLabel::parse(&self.literal("the label")?);
                self.scope.labels.push(label.clone());
                Expression::Text(TextValue::Metadata(label))
            }
            "incidr" => {
                let address = self.choice()?.text()?;
                self.expect(",")?;
                let text = self.literal("the network")?;
                let network = parse_network(&text).filter(|_| text.contains('/'));
                let network = network.ok_or("`incidr` takes a network, such as '10.0.0.0/8'")?;
                Expression::Truth(Condition::InNetwork(address, network))
            }
            "group" if self.scope.variables.is_some() => {
                Expression::Text(TextValue::Group(match self.tokens.next() {
                    Some(Token::Text(name)) => name,
                    Some(Token::Number(number)) => number.to_string(),
                    _ => return Err("`group` takes a number, or a name in single quotes".into()),
                }))
            }
            "replace" => Expression::Text(TextValue::Replaced(self.texts()?)),
            "trimPrefix" => Expression::Text(TextValue::WithoutPrefix(self.texts()?)),
            "trimSuffix" => Expression::Text(TextValue::WithoutSuffix(self.texts()?)),
            "lower" => Expression::Text(TextValue::Lower(self.choice()?.text()?.into())),
            "upper" => Expression::Text(TextValue::Upper(self.choice()?.text()?.into())),
            "len" => Expression::Number(NumberValue::Length(self.choice()?.text()?.into())),
            "int" => match self.choice()? {
                number @ Expression::Number(_) => number,
                text => Expression::Number(NumberValue::Parsed(text.text()?.into())),
            },
            "string" => match self.choice()? {
                text @ Expression::Text(_) => text,
                number => Expression::Text(TextValue::Decimal(number.number()?.into())),
            },
            "any" => Expression::Truth(Condition::Any(self.for_each_item()?)),
            "all" => Expression::Truth(Condition::All(self.for_each_item()?)),
            "none" => {
                Expression::Truth(Condition::Not(Condition::Any(self.for_each_item()?).into()))
            }
            _ => return Err(format!("Portolan has no function `{function:.80}`")),
        })
    }

    fn texts<const N: usize>(&mut self) -> Parsed<Box<[TextValue; N]>> {
        let mut texts = vec![self.choice()?.text()?];
        while self.take(&[","]).is_some() {
            texts.push(self.choice()?.text()?);
        }
        texts.try_into().map_err(|_| format!("the function takes {N} texts"))
    }

    /// Reads `[ITEM, ...], PREDICATE`, and gives the predicate with each item in the place of `#`.
    fn for_each_item(&mut self) -> Parsed<Vec<Condition>> {
        let items = self.list(|item| match item {
            Expression::Text(TextValue::Literal(text)) => Ok(Token::Text(text)),
            Expression::Number(NumberValue::Literal(number)) => Ok(Token::Number(number)),
            _ => Err("the list may hold only numbers, and text in single quotes".into()),
        })?;
        self.expect(",")?;
        let (mut predicate, mut open) = (Vec::new(), 0);
        while let Some(token) = self.tokens.next_if(|token| open > 0 || *token != Token::Word(")"))
        {
            match token {
                Token::Word("(") => open += 1,
                Token::Word(")") => open -= 1,
                Token::Word("any" | "all" | "none") => {
                    return Err("`any`, `all` and `none` cannot hold each other".into());
                }
                _ => {}
            }
            predicate.push(token);
        }
        let rest = std::mem::replace(&mut self.tokens, Vec::new().into_iter().peekable());
        let mut conditions = Vec::new();
        for item in &items {
            let tokens =
                predicate.iter().map(|token| if *token == Token::Word("#") { item } else { token });
            let len =
                |token: &Token<'_>| if let Token::Text(text) = token { text.len() + 1 } else { 1 };
            self.expanded += tokens.clone().map(len).sum::<usize>();
            if self.expanded > MAX_LEN {
                return Err(format!(
                    "written out for each item, it is longer than {MAX_LEN} bytes"
                ));
            }
            self.tokens = Vec::from_iter(tokens.cloned()).into_iter().peekable();
            conditions.push(self.whole()?.truth()?);
        }
        self.tokens = rest;
        Ok(conditions)
    }
}
