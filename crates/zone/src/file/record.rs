//! Reads one record's words: `[TTL] [CLASS] TYPE DATA`.

use portolan_corefile::config::{DataForm, DataWord, FieldKind, encode_whole};
use portolan_wire::{Class, Name, NameBuf, Type};

/// What follows a record's owner.
pub(super) struct Fields {
    pub ttl: Option<u32>,
    pub class: Class,
    pub rtype: Type,
    pub data: Vec<u8>,
}

pub(super) fn fields(words: &[DataWord<'_>], origin: Name<'_>) -> Result<Fields, String> {
    let (mut ttl, mut class, mut words) = (None, None, words.iter());
    let form = "write `NAME [TTL] [IN] TYPE DATA`, with the name at the very start of the line";
    let rtype = loop {
        let word = words.next().ok_or_else(|| format!("the record has no type; {form}"))?.text;
        if ttl.is_none() && word.starts_with(|first: char| first.is_ascii_digit()) {
            ttl = Some(seconds(word).map_err(|error| format!("{error}; {form}"))?);
        } else if let (None, Ok(written)) = (class, word.parse()) {
            class = Some(written);
        } else {
            break word.parse().map_err(|_| format!("{} is not a type; {form}", shown(word)))?;
        }
    };
    let data = data(rtype, words.as_slice(), origin)?;
    Ok(Fields { ttl, class: class.unwrap_or(Class::IN), rtype, data })
}

fn data(rtype: Type, words: &[DataWord<'_>], origin: Name<'_>) -> Result<Vec<u8>, String> {
    // The builder refuses these by their type, whatever their data.
    if matches!(rtype, Type::RRSIG | Type::NSEC | Type::NSEC3 | Type::NSEC3PARAM | Type::DNSKEY) {
        return Ok(Vec::new());
    }
    let DataForm::Fields(kinds) = DataForm::of(rtype, words.first().copied(), words.len())? else {
        return whole(rtype, words, origin).map_err(|reason| {
            let reason = reason.escape_debug().take(200).collect::<String>();
            format!(r"cannot read this {rtype} record ({reason}); any type can be written as `\# LENGTH HEX`")
        });
    };
    let mut wire = Vec::new();
    for (kind, word) in kinds.into_iter().zip(words) {
        if kind == FieldKind::Name {
            wire.extend(name(word.text, origin)?.as_name().as_bytes());
        } else if kind.encode(word.text, &mut wire).is_none() {
            return Err(format!("{} is not {}", shown(word.text), kind.description()));
        }
    }
    Ok(wire)
}

fn whole(rtype: Type, words: &[DataWord<'_>], origin: Name<'_>) -> Result<Vec<u8>, String> {
    match (rtype, words) {
        // The library knows no origin, so it is given the target in full.
        (Type::SVCB | Type::HTTPS, [priority, target, rest @ ..]) if priority.text != r"\#" => {
            let target = DataWord { text: &name(target.text, origin)?.to_string(), quoted: false };
            encode_whole(rtype, &[&[*priority, target], rest].concat())
        }
        _ => encode_whole(rtype, words),
    }
}

/// Reads a name. One with no final dot lies below `origin`, and `@` is the origin itself.
pub(super) fn name(text: &str, origin: Name<'_>) -> Result<NameBuf, String> {
    if text == "@" {
        return Ok(origin.to_buf());
    }
    let refusal =
        |reason: &dyn std::fmt::Display| format!("{} is not a name: {reason}", shown(text));
    if !text.is_ascii() {
        return Err(refusal(&"write it in ASCII, and an international name in its `xn--` form"));
    }
    let written: NameBuf = text.parse().map_err(|error| refusal(&error))?;
    let escapes = |rest: &str| rest.bytes().rev().take_while(|&byte| byte == b'\\').count();
    if text.strip_suffix('.').is_some_and(|rest| escapes(rest) % 2 == 0) {
        return Ok(written);
    }
    NameBuf::join(written.as_name().labels(), origin).map_err(|error| refusal(&error))
}

/// Reads a TTL, which may have units as in `1h30m`.
pub(super) fn seconds(text: &str) -> Result<u32, String> {
    let mut wire = Vec::new();
    let bytes = FieldKind::Seconds.encode(text, &mut wire).and_then(|()| wire.try_into().ok());
    bytes.map(u32::from_be_bytes).ok_or_else(|| format!("{} is not a TTL", shown(text)))
}

/// A word as a message quotes it: short, and safe in a terminal.
pub(super) fn shown(text: &str) -> String {
    format!("{:?}", format!("{text:.80}"))
}
