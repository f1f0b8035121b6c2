//! Text to tokens.

use std::rc::Rc;

use super::{MAX_BYTES, Source, Word};

pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) enum Token {
    Word(Word),
    Open(Word),
    Close(Word),
    /// A quote that the file ends in.
    Unclosed(Word),
    Newline,
}

pub(super) struct Lexer<'a> {
    source: &'a Rc<Source>,
    environment: Environment<'a>,
    at: usize,
    line: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a Rc<Source>, environment: Environment<'a>) -> Self {
        Self { source, environment, at: 0, line: 1 }
    }

    /// Takes the next `len` bytes as a word that says `text`.
    fn take(&mut self, len: usize, text: &str) -> Word {
        let word = Word {
            text: substitute(text, self.environment),
            source: self.source.clone(),
            span: self.at..self.at + len,
            line: self.line,
        };
        self.at += len;
        self.line += word.as_written().matches('\n').count();
        word
    }

    fn quoted(&mut self, rest: &str) -> Token {
        let mut text = String::new();
        let mut chars = rest.char_indices().skip(1);
        while let Some((at, c)) = chars.next() {
            match c {
                '"' => return Token::Word(self.take(at + 1, &text)),
                '\\' => match chars.next() {
                    Some((_, '"')) => text.push('"'),
                    Some((_, other)) => text.extend(['\\', other]),
                    None => break,
                },
                _ => text.push(c),
            }
        }
        Token::Unclosed(self.take(rest.len(), "\""))
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let text = self.source.text.as_str();
        loop {
            let rest = &text[self.at..];
            match rest.chars().next()? {
                '\n' => {
                    self.at += 1;
                    self.line += 1;
                    return Some(Token::Newline);
                }
                '#' => self.at += rest.find('\n').unwrap_or(rest.len()),
                '"' => return Some(self.quoted(rest)),
                space if space.is_whitespace() => self.at += space.len_utf8(),
                _ => {
                    let len = rest.find(|c: char| c.is_whitespace() || c == '#');
                    let bare = &rest[..len.unwrap_or(rest.len())];
                    let word = self.take(bare.len(), bare);
                    return Some(match bare {
                        "{" => Token::Open(word),
                        "}" => Token::Close(word),
                        _ => Token::Word(word),
                    });
                }
            }
        }
    }
}

/// Replaces `{%NAME%}` and `{$NAME}`. The result stays one word, whatever it holds.
fn substitute(text: &str, environment: Environment<'_>) -> String {
    [("{%", "%}"), ("{$", "}")].into_iter().fold(text.to_owned(), |text, (open, close)| {
        let (mut result, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once(open)
            && let Some((name, after)) = after.split_once(close)
            && !name.is_empty()
            && result.len() <= MAX_BYTES
        {
            result += before;
            result += &environment(name).unwrap_or_default();
            rest = after;
        }
        result + rest
    })
}
