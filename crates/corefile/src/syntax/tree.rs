//! Tokens to a tree of lines.

use std::rc::Rc;

use super::lexer::{Environment, Lexer, Token};
use super::{MAX_BYTES, MAX_DEPTH, MAX_WORDS, Node, Source, Word};
use crate::problems::Diagnostics;

/// Gives nothing if the braces or quotes do not pair up: the lines would be read in the wrong
/// places, and every later problem would be noise.
pub(super) fn parse(
    source: &Rc<Source>,
    environment: Environment<'_>,
    report: &mut Diagnostics,
) -> Vec<Node> {
    build(Lexer::new(source, environment), report).unwrap_or_else(|(word, message)| {
        report.problem(&word, message);
        Vec::new()
    })
}

fn build(tokens: Lexer<'_>, report: &mut Diagnostics) -> Result<Vec<Node>, (Word, String)> {
    let mut lines: Vec<Node> = Vec::new();
    let mut outer: Vec<(Word, Vec<Node>)> = Vec::new();
    let mut in_line = false;
    let (mut words, mut bytes) = (0, 0);
    // A word such as `health{`, which is the likely cause if a brace turns out to be missing.
    let mut glued: Option<Word> = None;
    let unpaired = |brace: Word, glued: Option<Word>, message: &str| match glued {
        Some(word) => {
            let message = format!("{word} is one word; a brace needs white space around it");
            (word, message)
        }
        None => (brace, message.to_owned()),
    };

    for token in tokens {
        match token {
            Token::Newline => in_line = false,
            Token::Word(word) if words == MAX_WORDS => {
                return Err((word, format!("the file has more than {MAX_WORDS} words")));
            }
            Token::Word(word) if bytes + word.text.len() > MAX_BYTES => {
                return Err((
                    word,
                    format!("the file's words take more than {} MiB", MAX_BYTES >> 20),
                ));
            }
            Token::Word(word) => {
                (words, bytes) = (words + 1, bytes + word.text.len());
                let written = word.as_written();
                if glued.is_none()
                    && !written.starts_with('"')
                    && written.contains('{') != written.contains('}')
                {
                    glued = Some(word.clone());
                }
                match lines.last_mut() {
                    Some(line) if in_line => line.arguments.push(word),
                    _ => lines.push(Node { name: word, arguments: Vec::new(), block: None }),
                }
                in_line = true;
            }
            Token::Open(brace) => {
                if lines.last().is_none_or(|line| line.block.is_some()) {
                    return Err((brace, "`{` must follow a zone or a directive".into()));
                }
                if outer.len() == MAX_DEPTH {
                    return Err((brace, format!("braces are nested more than {MAX_DEPTH} deep")));
                }
                if !in_line && !outer.is_empty() {
                    let message =
                        "CoreDNS does not take a directive's `{` on a line of its own; move it up";
                    report.rollback(&brace, message);
                }
                outer.push((brace, std::mem::take(&mut lines)));
                in_line = false;
            }
            Token::Close(brace) => {
                let Some((_, parent)) = outer.pop() else {
                    return Err(unpaired(brace, glued, "this `}` closes nothing"));
                };
                if in_line {
                    let message = "CoreDNS may take a `}` after other words for an argument; give it a line of its own";
                    report.rollback(&brace, message);
                }
                let block = std::mem::replace(&mut lines, parent);
                lines.last_mut().expect("a block follows a line").block = Some(block);
                in_line = false;
            }
            Token::Unclosed(quote) => return Err((quote, "this quote is never closed".into())),
        }
    }
    match outer.pop() {
        Some((brace, _)) => Err(unpaired(brace, glued, "this `{` is never closed")),
        None => Ok(lines),
    }
}
