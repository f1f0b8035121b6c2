//! Gives each field of a record its meaning, and encodes those that no query changes.

use hickory_proto::rr::RData;
use hickory_proto::serialize::binary::{BinEncodable, BinEncoder, NameEncoding};
use portolan_wire::{Class, Section, Type};

use super::split::{RawField, split};
use super::{Field, FieldKind, Piece};

const DEFAULT_TTL: u32 = 3600;

/// One record of a template, split into its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordTemplate {
    /// The record goes in this section of the reply.
    pub section: Section,
    /// This is the record's name.
    pub owner: Field,
    /// This is the record's TTL.
    pub ttl: Field,
    /// This is the record's class. `None` is the query's own, `{{ .Class }}`.
    pub class: Option<Class>,
    /// This is the record's type.
    pub rtype: Type,
    /// These fields make up the record's data.
    pub data: Vec<Field>,
}

/// `OWNER [TTL] [CLASS] TYPE DATA`. `asked` is the type that the template answers.
pub(super) fn parse(text: &str, section: Section, asked: Type) -> Result<RecordTemplate, String> {
    let form = "write `OWNER [TTL] [CLASS] TYPE DATA`";
    let mut fields = split(text)?.into_iter();
    let owner = field(FieldKind::Name, fields.next().ok_or(form)?)?;
    let (mut ttl, mut class) = (None, Some(Class::IN));
    let rtype = loop {
        let next = fields.next().ok_or(form)?;
        let word = next.fixed().unwrap_or_default();
        match (&next.pieces[..], word.parse(), word.parse()) {
            ([Piece::Class], ..) => class = None,
            ([Piece::Type], ..) if asked != Type::ANY => break asked,
            ([Piece::Type], ..) => return Err("under type ANY, write the record's own type".into()),
            (_, Ok(written), _) => class = Some(written),
            (_, _, Ok(rtype)) => break rtype,
            _ if ttl.is_none() && !word.starts_with(char::is_alphabetic) => {
                ttl = Some(field(FieldKind::Seconds, next)?);
            }
            _ => return Err(format!("it has no known type; {form}")),
        }
    };
    let ttl = ttl.unwrap_or(Field::Fixed(DEFAULT_TTL.to_be_bytes().into()));
    let data = data(rtype, fields.collect())?;
    Ok(RecordTemplate { section, owner, ttl, class, rtype, data })
}

fn data(rtype: Type, fields: Vec<RawField>) -> Result<Vec<Field>, String> {
    use FieldKind::{Ipv4, Ipv6, Name, Seconds, Short, Text};
    let kinds = match rtype {
        Type::OPT | Type::TKEY | Type::TSIG | Type::IXFR | Type::AXFR => {
            return Err(format!("{rtype} is not a type of data"));
        }
        _ if fields.first().and_then(RawField::fixed) == Some(r"\#") => {
            return Ok(vec![Field::Fixed(generic(&fields[1..]).ok_or(r"write `\# LENGTH HEX`")?)]);
        }
        Type::A => vec![Ipv4],
        Type::AAAA => vec![Ipv6],
        Type::NS | Type::CNAME | Type::DNAME | Type::PTR => vec![Name],
        Type::MX => vec![Short, Name],
        Type::SRV => vec![Short, Short, Short, Name],
        Type::SOA => vec![Name, Name, Seconds, Seconds, Seconds, Seconds, Seconds],
        Type::HINFO => vec![Text, Text],
        Type::TXT | Type::SPF => vec![Text; fields.len().max(1)],
        _ => return Ok(vec![Field::Fixed(rare(rtype, &fields)?)]),
    };
    if kinds.len() != fields.len() {
        let wanted: Vec<_> = kinds.iter().map(|kind| kind.description()).collect();
        return Err(format!("{rtype} must be followed by {}", wanted.join(", ")));
    }
    kinds.into_iter().zip(fields).map(|(kind, raw)| field(kind, raw)).collect()
}

fn field(kind: FieldKind, raw: RawField) -> Result<Field, String> {
    let Some(text) = raw.fixed() else { return Ok(Field::Filled(kind, raw.pieces)) };
    let text = if (kind, text) == (FieldKind::Name, "@") { "." } else { text };
    let mut wire = Vec::new();
    let refusal = || format!("{:?} is not {}", format!("{text:.80}"), kind.description());
    kind.encode(text, &mut wire).ok_or_else(refusal)?;
    Ok(Field::Fixed(wire))
}

/// Reads data in the generic form, `\# LENGTH HEX` (RFC 3597, 5).
fn generic(fields: &[RawField]) -> Option<Vec<u8>> {
    let (len, hex) = fields.split_first()?;
    let hex: String = hex.iter().map(RawField::fixed).collect::<Option<_>>()?;
    crate::values::parse_hex(&hex).filter(|bytes| len.fixed() == Some(&bytes.len().to_string()))
}

/// Encodes the data of a type such as CAA, HTTPS or NAPTR, which may hold no template action.
fn rare(rtype: Type, fields: &[RawField]) -> Result<Vec<u8>, String> {
    let mut text = String::new();
    let mut after_equals = false;
    for field in fields {
        let word = field.fixed().ok_or(format!("the data of {rtype} cannot hold `{{{{ }}}}`"))?;
        // A parameter such as `alpn="h2"` is one field.
        let glued = field.quoted && after_equals;
        let (space, quote) = (if glued { "" } else { " " }, if field.quoted { "\"" } else { "" });
        text.extend([space, quote, word, quote]);
        after_equals = !field.quoted && word.ends_with('=');
    }
    let data = RData::try_from_str(rtype.0.into(), text.trim()).map_err(|e| e.to_string())?;
    let mut wire = Vec::new();
    let mut encoder = BinEncoder::new(&mut wire);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    data.emit(&mut encoder).map_err(|error| error.to_string())?;
    Ok(wire)
}
