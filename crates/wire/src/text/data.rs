//! The data of each type of record, as templates and zone files write it.

use super::field::FieldKind;
use super::layout;
use super::part::Part;
use super::words::{DataWord, Words, shown};
use crate::{Name, Type};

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
            Type::NS | Type::CNAME | Type::DNAME | Type::PTR | Type::NSAPPTR => vec![Name],
            Type::MB | Type::MD | Type::MF | Type::MG | Type::MR => vec![Name],
            Type::MX | Type::AFSDB | Type::RT | Type::KX | Type::LP => vec![Short, Name],
            Type::RP | Type::MINFO | Type::TALINK => vec![Name, Name],
            Type::PX => vec![Short, Name, Name],
            Type::SRV => vec![Short, Short, Short, Name],
            Type::NAPTR => vec![Short, Short, Text, Text, Text, Name],
            Type::SOA => vec![Name, Name, Seconds, Seconds, Seconds, Seconds, Seconds],
            Type::L32 => vec![Short, Ipv4],
            Type::X25 | Type::UINFO => vec![Text],
            Type::HINFO if count == 2 => vec![Text, Text],
            Type::ISDN if matches!(count, 1 | 2) => vec![Text; count],
            Type::GPOS => vec![Text; 3],
            Type::TXT | Type::SPF | Type::AVC | Type::NINFO | Type::RESINFO => {
                vec![Text; count.max(1)]
            }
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

/// Encodes data in the generic form, or that of a type such as CAA, HTTPS or LOC. Names with no final
/// dot lie below `origin`.
pub fn encode_whole(
    rtype: Type,
    words: &[DataWord<'_>],
    origin: Name<'_>,
) -> Result<Vec<u8>, String> {
    let (words, parts, usage) = match (words, layout::of(rtype)) {
        ([GENERIC, rest @ ..], _) => (rest, &[Part::Generic][..], r"\# LENGTH HEX"),
        (_, Some((parts, usage))) => (words, parts, usage),
        (_, None) => return Err(format!(r"write this type as `{rtype} \# LENGTH HEX`")),
    };
    let (mut words, mut wire) = (Words::new(words, origin), Vec::new());
    let encoded = parts.iter().try_for_each(|part| part.encode(&mut words, &mut wire));
    let fault = match encoded {
        Some(()) if words.next().is_none() => return Ok(wire),
        _ => {
            words.last.map_or("ends too soon".into(), |word| format!("is wrong at {}", shown(word)))
        }
    };
    Err(format!("this {rtype} record {fault}; write `{rtype} {usage}`"))
}
