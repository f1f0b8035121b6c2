//! Gives each field of a record its meaning, and encodes those that no query changes.

use portolan_wire::text::{DataForm, DataWord, FieldKind, encode_whole, parse_type, shown};
use portolan_wire::{Class, Name, Section, Type};

use super::field::{Field, Piece};
use super::split::{RawField, split};

const DEFAULT_TTL: u32 = 3600;

/// One record of a template, split into its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordTemplate {
    pub section: Section,
    pub owner: Field,
    pub ttl: Field,
    /// The record's class. `None` is the query's own, `{{ .Class }}`.
    pub class: Option<Class>,
    pub rtype: Type,
    pub data: Vec<Field>,
}

impl RecordTemplate {
    /// Reads `OWNER [TTL] [CLASS] TYPE DATA`. `asked` is the type that the template answers.
    pub fn parse(text: &str, section: Section, asked: Type) -> Result<Self, String> {
        let form = "write `OWNER [TTL] [CLASS] TYPE DATA`";
        let mut fields = split(text)?.into_iter();
        let owner = field(FieldKind::Name, fields.next().ok_or(form)?)?;
        let (mut ttl, mut class) = (None, Some(Class::IN));
        let rtype = loop {
            let next = fields.next().ok_or(form)?;
            let word = next.fixed().unwrap_or_default();
            match (&next.pieces[..], word.parse(), parse_type(word)) {
                ([Piece::Class], ..) => class = None,
                ([Piece::Type], ..) if asked != Type::ANY => break asked,
                ([Piece::Type], ..) => {
                    return Err("under type ANY, write the record's own type".into());
                }
                (_, Ok(written), _) => class = Some(written),
                (_, _, Some(rtype)) => break rtype,
                _ if ttl.is_none() && !word.starts_with(char::is_alphabetic) => {
                    ttl = Some(field(FieldKind::Seconds, next)?);
                }
                _ => return Err(format!("it has no known type; {form}")),
            }
        };
        let ttl = ttl.unwrap_or(Field::Fixed(DEFAULT_TTL.to_be_bytes().into()));
        let data = data(rtype, fields.collect())?;
        Ok(Self { section, owner, ttl, class, rtype, data })
    }

    /// The pieces of all its fields, with the argument of a `parseInt` in its place.
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        (self.data.iter().chain([&self.owner, &self.ttl]))
            .flat_map(|field| if let Field::Filled(_, pieces) = field { &pieces[..] } else { &[] })
            .map(|piece| if let Piece::Number { digits, .. } = piece { digits } else { piece })
    }
}

fn data(rtype: Type, fields: Vec<RawField>) -> Result<Vec<Field>, String> {
    fn word(field: &RawField) -> Option<DataWord<'_>> {
        Some(DataWord { text: field.fixed()?, quoted: field.quoted })
    }
    match DataForm::of(rtype, fields.first().and_then(word), fields.len())? {
        DataForm::Fields(kinds) => {
            kinds.into_iter().zip(fields).map(|(kind, raw)| field(kind, raw)).collect()
        }
        DataForm::Whole => {
            let words: Option<Vec<_>> = fields.iter().map(word).collect();
            let words = words.ok_or(format!("the data of {rtype} cannot hold `{{{{ }}}}`"))?;
            Ok(vec![Field::Fixed(encode_whole(rtype, &words, Name::ROOT)?)])
        }
    }
}

fn field(kind: FieldKind, raw: RawField) -> Result<Field, String> {
    let Some(text) = raw.fixed() else { return Ok(Field::Filled(kind, raw.pieces)) };
    let text = if (kind, text) == (FieldKind::Name, "@") { "." } else { text };
    let mut wire = Vec::new();
    let refusal = || format!("{} is not {}", shown(text), kind.description());
    kind.encode(text, &mut wire).ok_or_else(refusal)?;
    Ok(Field::Fixed(wire))
}
