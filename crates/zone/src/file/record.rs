//! Reads one record's words: `[TTL] [CLASS] TYPE DATA`.

use portolan_wire::text::{
    DataForm, DataWord, FieldKind, encode_whole, parse_relative_name, parse_type, shown,
};
use portolan_wire::{Class, Name, Type};

/// What follows a record's owner.
pub(super) struct Fields {
    pub ttl: Option<u32>,
    pub class: Class,
    pub rtype: Type,
    pub data: Vec<u8>,
}

/// `is_indented` tells that the line has no owner, which its author may not have meant.
pub(super) fn fields(
    words: &[DataWord<'_>],
    is_indented: bool,
    origin: Name<'_>,
) -> Result<Fields, String> {
    let (mut ttl, mut class, mut words) = (None, None, words.iter());
    let form = match is_indented {
        true => "write `NAME [TTL] [IN] TYPE DATA`, with the name at the very start of the line",
        false => r"write `NAME [TTL] [IN] TYPE DATA`, and a rare type as `TYPEn \# LENGTH HEX`",
    };
    let rtype = loop {
        let word = words.next().ok_or_else(|| format!("the record has no type; {form}"))?.text;
        if ttl.is_none() && word.starts_with(|first: char| first.is_ascii_digit()) {
            ttl = Some(seconds(word).map_err(|error| format!("{error}; {form}"))?);
        } else if let (None, Ok(written)) = (class, word.parse()) {
            class = Some(written);
        } else {
            break parse_type(word)
                .ok_or_else(|| format!("{} is not a type; {form}", shown(word)))?;
        }
    };
    let data = data(rtype, words.as_slice(), origin)?;
    Ok(Fields { ttl, class: class.unwrap_or(Class::IN), rtype, data })
}

fn data(rtype: Type, words: &[DataWord<'_>], origin: Name<'_>) -> Result<Vec<u8>, String> {
    // The builder refuses these by their type, whatever their data.
    if matches!(rtype, Type::NSEC3 | Type::NSEC3PARAM) {
        return Ok(Vec::new());
    }
    let DataForm::Fields(kinds) = DataForm::of(rtype, words.first().copied(), words.len())? else {
        return encode_whole(rtype, words, origin);
    };
    let mut wire = Vec::new();
    for (kind, word) in kinds.into_iter().zip(words) {
        if kind == FieldKind::Name {
            wire.extend(parse_relative_name(word.text, origin)?.as_name().as_bytes());
        } else if kind.encode(word.text, &mut wire).is_none() {
            return Err(format!("{} is not {}", shown(word.text), kind.description()));
        }
    }
    Ok(wire)
}

/// Reads a TTL, which may have units as in `1h30m`.
pub(super) fn seconds(text: &str) -> Result<u32, String> {
    let mut wire = Vec::new();
    let bytes = FieldKind::Seconds.encode(text, &mut wire).and_then(|()| wire.try_into().ok());
    bytes.map(u32::from_be_bytes).ok_or_else(|| format!("{} is not a TTL", shown(text)))
}
