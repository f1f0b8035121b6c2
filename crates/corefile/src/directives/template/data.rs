//! The data of each type of record, as templates and zone files write it.

use hickory_proto::rr::RData;
use hickory_proto::serialize::binary::{BinEncodable, BinEncoder, NameEncoding};
use portolan_wire::Type;

use super::FieldKind;

/// One word of a record's data, with its escapes still in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataWord<'a> {
    /// The text has no quotes around it.
    pub text: &'a str,
    /// It was written in quotes.
    pub quoted: bool,
}

/// How a record's data is to be encoded.
pub enum DataForm {
    /// Each word is a field of this kind.
    Fields(Vec<FieldKind>),
    /// [`encode_whole`] takes all the words together.
    Whole,
}

impl DataForm {
    /// Tells the form of data that has `count` words, and begins with `first`.
    pub fn of(rtype: Type, first: Option<DataWord<'_>>, count: usize) -> Result<Self, String> {
        use FieldKind::{Ipv4, Ipv6, Name, Seconds, Short, Text};
        let kinds = match rtype {
            Type::OPT | Type::TKEY | Type::TSIG | Type::IXFR | Type::AXFR => {
                return Err(format!("{rtype} is not a type of data"));
            }
            _ if first == Some(GENERIC) => return Ok(Self::Whole),
            Type::A => vec![Ipv4],
            Type::AAAA => vec![Ipv6],
            Type::NS | Type::CNAME | Type::DNAME | Type::PTR => vec![Name],
            Type::MX | Type::AFSDB | Type::RT | Type::KX => vec![Short, Name],
            Type::RP => vec![Name, Name],
            Type::SRV => vec![Short, Short, Short, Name],
            Type::NAPTR if count == 6 => vec![Short, Short, Text, Text, Text, Name],
            Type::SOA => vec![Name, Name, Seconds, Seconds, Seconds, Seconds, Seconds],
            Type::HINFO => vec![Text, Text],
            Type::TXT | Type::SPF => vec![Text; count.max(1)],
            _ => return Ok(Self::Whole),
        };
        if kinds.len() != count {
            let wanted: Vec<_> = kinds.iter().map(|kind| kind.description()).collect();
            return Err(format!("{rtype} must be followed by {}", wanted.join(", ")));
        }
        Ok(Self::Fields(kinds))
    }
}

/// This begins data in the generic form, `\# LENGTH HEX` (RFC 3597, 5).
const GENERIC: DataWord<'_> = DataWord { text: r"\#", quoted: false };

/// Encodes data in the generic form, or that of a type such as CAA, HTTPS or TLSA.
pub fn encode_whole(rtype: Type, words: &[DataWord<'_>]) -> Result<Vec<u8>, String> {
    match (rtype, words) {
        (_, [GENERIC, rest @ ..]) => generic(rest).ok_or(r"write `\# LENGTH HEX`".into()),
        (Type::DS, _) => digest(words).ok_or("write `DS TAG ALGORITHM DIGEST-TYPE HEX`".into()),
        // The library takes the fingerprint only as one word, but `dig` prints a long one as two.
        (Type::SSHFP, [algorithm, kind, rest @ ..]) if rest.len() > 1 => {
            let text = &rest.iter().map(|word| word.text).collect::<String>();
            by_library(rtype, &[*algorithm, *kind, DataWord { text, quoted: false }])
        }
        (Type::URI, _) => uri(words).ok_or("write `URI PRIORITY WEIGHT \"TARGET\"`".into()),
        _ => by_library(rtype, words),
    }
}

fn generic(words: &[DataWord<'_>]) -> Option<Vec<u8>> {
    let (len, rest) = words.split_first()?;
    hex(rest).filter(|bytes| len.text == bytes.len().to_string())
}

fn hex(words: &[DataWord<'_>]) -> Option<Vec<u8>> {
    crate::values::parse_hex(&words.iter().map(|word| word.text).collect::<String>())
}

fn digest(words: &[DataWord<'_>]) -> Option<Vec<u8>> {
    let ([tag, algorithm, kind], rest) = words.split_first_chunk()?;
    let [high, low] = tag.text.parse::<u16>().ok()?.to_be_bytes();
    let head = [high, low, algorithm.text.parse().ok()?, kind.text.parse().ok()?];
    Some([&head, &hex(rest).filter(|digest| !digest.is_empty())?[..]].concat())
}

fn uri(words: &[DataWord<'_>]) -> Option<Vec<u8>> {
    let [priority, weight, target] = words else { return None };
    let mut wire = Vec::new();
    FieldKind::Short.encode(priority.text, &mut wire)?;
    FieldKind::Short.encode(weight.text, &mut wire)?;
    wire.extend(super::field::unescape(target.text)?);
    Some(wire)
}

fn by_library(rtype: Type, words: &[DataWord<'_>]) -> Result<Vec<u8>, String> {
    let mut text = String::new();
    let mut after_equals = false;
    for word in words {
        // A parameter such as `alpn="h2"` is one field.
        let glued = word.quoted && after_equals;
        let (space, quote) = (if glued { "" } else { " " }, if word.quoted { "\"" } else { "" });
        text.extend([space, quote, word.text, quote]);
        after_equals = !word.quoted && word.text.ends_with('=');
    }
    let data = RData::try_from_str(rtype.0.into(), text.trim()).map_err(|e| e.to_string())?;
    let mut wire = Vec::new();
    let mut encoder = BinEncoder::new(&mut wire);
    encoder.set_name_encoding(NameEncoding::Uncompressed);
    data.emit(&mut encoder).map_err(|error| error.to_string())?;
    Ok(wire)
}
