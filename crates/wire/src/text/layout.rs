//! The parts of each type whose data is more than names, numbers and text.

use super::part::Part::{self, *};
use crate::Type;

/// Returns a type's parts, and how a message spells them.
#[rustfmt::skip]
pub(super) fn of(rtype: Type) -> Option<(&'static [Part], &'static str)> {
    Some(match rtype {
        Type::AMTRELAY => (&[Byte, Relay], "PRECEDENCE 0|1 TYPE RELAY"),
        Type::APL => (&[Prefixes], "[!]FAMILY:ADDRESS/LENGTH..."),
        Type::CAA => (&[Byte, Tag, Unprefixed], "FLAGS TAG \"VALUE\""),
        Type::CERT => (&[CertificateType, Short, Algorithm, Base64], "TYPE TAG ALGORITHM BASE64"),
        Type::CSYNC => (&[Long, Short, TypeBitmap], "SERIAL FLAGS TYPES..."),
        Type::DHCID | Type::OPENPGPKEY => (&[Base64], "BASE64"),
        Type::DNSKEY | Type::CDNSKEY | Type::KEY | Type::RKEY => (&[Short, Byte, Algorithm, OptionalBase64], "FLAGS PROTOCOL ALGORITHM BASE64"),
        Type::DS | Type::CDS | Type::DLV | Type::TA => (&[Short, Algorithm, Byte, Hex], "TAG ALGORITHM DIGEST-TYPE HEX"),
        Type::EID | Type::NIMLOC => (&[Hex], "HEX"),
        Type::EUI48 => (&[Eui(6)], "00-00-5e-00-53-2a"),
        Type::EUI64 => (&[Eui(8)], "00-00-5e-ef-10-00-00-2a"),
        Type::HINFO | Type::ISDN => (&[TwoStrings], "\"TEXT\" \"TEXT\""),
        Type::HIP => (&[HostIdentity], "ALGORITHM HEX BASE64 [SERVERS...]"),
        Type::IPSECKEY => (&[Byte, Gateway, OptionalBase64], "PRECEDENCE GATEWAY-TYPE ALGORITHM GATEWAY [BASE64]"),
        Type::LOC => (&[Location], "DEGREES [MINUTES [SECONDS]] N|S DEGREES [MINUTES [SECONDS]] E|W ALTITUDE [SIZE [PRECISION [PRECISION]]]"),
        Type::NID | Type::L64 => (&[Short, Locator], "PREFERENCE 0014:4fff:ff20:ee64"),
        Type::NSEC | Type::NXT => (&[Name, TypeBitmap], "NEXT-NAME TYPES..."),
        Type::RRSIG | Type::SIG => (&[CoveredType, Algorithm, Byte, Long, Time, Time, Short, Name, Base64], "TYPE ALGORITHM LABELS TTL EXPIRY INCEPTION TAG SIGNER BASE64"),
        Type::SSHFP => (&[Byte, Byte, Hex], "ALGORITHM TYPE HEX"),
        Type::SVCB | Type::HTTPS => (&[Short, Name, ServiceParameters], "PRIORITY TARGET [KEY[=VALUE]...]"),
        Type::TLSA | Type::SMIMEA => (&[Byte, Byte, Byte, Hex], "USAGE SELECTOR MATCHING-TYPE HEX"),
        Type::UID | Type::GID => (&[Long], "NUMBER"),
        Type::URI => (&[Short, Short, Unprefixed], "PRIORITY WEIGHT \"TARGET\""),
        Type::ZONEMD => (&[Long, Byte, Byte, Hex], "SERIAL SCHEME ALGORITHM HEX"),
        _ => return None,
    })
}
