//! Splits a record's text into the fields of a zone file, with Go's template actions left in place.

use super::field::Piece;
use crate::MetaLabel;

#[derive(Default)]
pub(super) struct RawField {
    pub pieces: Vec<Piece>,
    pub quoted: bool,
}

impl RawField {
    /// The text, if no action is in it.
    pub fn fixed(&self) -> Option<&str> {
        match &self.pieces[..] {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    fn push(&mut self, c: char) {
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(c),
            _ => self.pieces.push(Piece::Text(c.into())),
        }
    }
}

pub(super) fn split(text: &str) -> Result<Vec<RawField>, String> {
    let mut fields = Vec::new();
    let mut open: Option<RawField> = None;
    let mut in_comment = false;
    for piece in pieces(text)? {
        let Piece::Text(text) = piece else {
            if !in_comment {
                open.get_or_insert_default().pieces.push(piece);
            }
            continue;
        };
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            let quoted = open.as_ref().is_some_and(|field| field.quoted);
            match c {
                _ if in_comment => in_comment = c != '\n',
                '\\' => {
                    let field = open.get_or_insert_default();
                    field.push(c);
                    field.push(chars.next().ok_or("a backslash escapes nothing")?);
                }
                '"' => {
                    fields.extend(open.take());
                    open = (!quoted).then(|| RawField { pieces: Vec::new(), quoted: true });
                }
                ';' | '(' | ')' | ' ' | '\t' | '\n' if !quoted => {
                    fields.extend(open.take());
                    in_comment = c == ';';
                }
                _ => open.get_or_insert_default().push(c),
            }
        }
    }
    if open.as_ref().is_some_and(|field| field.quoted) {
        return Err("a quote in it is never closed".into());
    }
    fields.extend(open);
    Ok(fields)
}

fn pieces(mut rest: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((mut before, after)) = rest.split_once("{{") {
        let mut inside;
        (inside, rest) = after.split_once("}}").ok_or("a `{{` is never closed")?;
        if let Some(trimmed) = inside.strip_prefix("- ") {
            (before, inside) = (before.trim_end(), trimmed);
        }
        if let Some(trimmed) = inside.strip_suffix(" -") {
            (inside, rest) = (trimmed, rest.trim_start());
        }
        let action = number(inside).or_else(|| action(inside)).ok_or(
            "between `{{` and `}}` Portolan takes only .Name, .Zone, .Class, .Type, .Remote, \
             .Regex, .Var.NAME, parseInt VALUE BASE BITS, \
             .Group.NAME, index .Match N, .Meta \"LABEL\", \
             .Question.Name, .Question.Qtype, .Question.Qclass \
             and .Message.Id",
        )?;
        pieces.extend([Piece::Text(before.into()), action]);
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

fn without_brackets(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text).trim()
}

/// Reads `parseInt VALUE BASE BITS`.
fn number(text: &str) -> Option<Piece> {
    let rest = without_brackets(text).strip_prefix("parseInt")?;
    let (rest, bits) = rest.rsplit_once(char::is_whitespace)?;
    let (digits, base) = rest.trim_end().rsplit_once(char::is_whitespace)?;
    let base = base.parse().ok().filter(|base| matches!(base, 0 | 2..=36))?;
    let bits = bits.parse().ok().filter(|&bits| bits <= 64)?;
    Some(Piece::Number {
        digits: action(digits)?.into(),
        base,
        bits: if bits == 0 { 64 } else { bits },
    })
}

fn action(text: &str) -> Option<Piece> {
    let text = without_brackets(text);
    let group = |name: &str| match name.parse() {
        Ok(index) => Some(Piece::Match(index)),
        Err(_) => (name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            .then(|| Piece::Group(name.into())),
    };
    Some(match text.split_whitespace().collect::<Vec<_>>()[..] {
        [".Zone"] => Piece::Zone,
        [".Name"] => Piece::Name,
        [".Class"] => Piece::Class,
        [".Type"] => Piece::Type,
        [".Remote"] => Piece::Remote,
        [".Question.Name"] => Piece::QuestionName,
        [".Question.Qtype"] => Piece::QuestionType,
        [".Question.Qclass"] => Piece::QuestionClass,
        [".Message.Id"] => Piece::MessageId,
        [".Meta", label] => {
            Piece::Meta(MetaLabel::parse(label.strip_prefix(['"', '`'])?.strip_suffix(['"', '`'])?))
        }
        [".Regex"] => Piece::Regex,
        [field] if let Some(name) = field.strip_prefix(".Var.") => {
            Piece::Variable(name.escape_default().to_string())
        }
        [field] => group(field.strip_prefix(".Group.")?)?,
        ["index", ".Match", index] => Piece::Match(index.parse().ok()?),
        ["index", ".Group", name] => {
            group(name.strip_prefix(['"', '`'])?.strip_suffix(['"', '`'])?)?
        }
        _ => return None,
    })
}
