//! An expression's text to tokens.

use std::fmt;

/// Longer ones come first, so that `<=` is not read as `<`.
const SYMBOLS: [&str; 22] = [
    "==", "!=", "<=", ">=", "&&", "||", "..", "<", ">", "!", "%", "(", ")", "[", "]", ",", "+",
    "-", "*", "?", ":", "#",
];

#[derive(Clone, PartialEq)]
pub(crate) enum Token<'a> {
    /// A name, a keyword or a symbol.
    Word(&'a str),
    Number(u32),
    Text(String),
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => write!(f, "`{word:.80}`"),
            Self::Number(number) => write!(f, "`{number}`"),
            Self::Text(text) => write!(f, "`'{:.80}'`", text.escape_debug().to_string()),
        }
    }
}

pub(crate) fn split(mut rest: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start();
        let Some(first) = rest.chars().next() else { return Ok(tokens) };
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (token, len) = if matches!(first, '\'' | '"' | '`') {
            quoted(rest, first)?
        } else if is_in_word(first) {
            let word = rest.split(|c| !is_in_word(c)).next().unwrap_or_default();
            let number =
                || word.parse().map_err(|_| format!("`{word:.80}` is not a 32-bit decimal number"));
            (
                if first.is_ascii_digit() { Token::Number(number()?) } else { Token::Word(word) },
                word.len(),
            )
        } else {
            let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
            let symbol = symbol.ok_or_else(|| {
                format!("{first:?} is not supported; text goes in single quotes, and `==` compares")
            })?;
            (Token::Word(symbol), symbol.len())
        };
        tokens.push(token);
        rest = &rest[len..];
    }
}

/// The text that `rest` starts with, and its length as written. Backticks have no escapes.
fn quoted(rest: &str, quote: char) -> Result<(Token<'static>, usize), String> {
    let (mut text, mut chars) = (String::new(), rest.char_indices().skip(1));
    while let Some((at, c)) = chars.next() {
        text.push(match c {
            _ if c == quote => return Ok((Token::Text(text), at + 1)),
            '\\' if quote != '`' => match chars.next() {
                Some((_, escaped @ ('\\' | '\'' | '"'))) => escaped,
                _ => return Err(r"in quotes, write a backslash as `\\`".into()),
            },
            _ => c,
        });
    }
    Err("a quote is never closed".into())
}
