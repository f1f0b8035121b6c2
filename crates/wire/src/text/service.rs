//! The parameters of an SVCB or HTTPS record (RFC 9460).

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, Ipv6Addr};

use data_encoding::BASE64;

use super::field::unescape;
use super::words::Words;

/// Each key's place is its number.
const KEYS: [&str; 9] = [
    "mandatory",
    "alpn",
    "no-default-alpn",
    "port",
    "ipv4hint",
    "ech",
    "ipv6hint",
    "dohpath",
    "ohttp",
];

/// The parameters may be written in any order, and are sent in the order of their numbers.
pub(super) fn encode(words: &mut Words<'_>, wire: &mut Vec<u8>) -> Option<()> {
    let mut parameters = BTreeMap::new();
    while let Some(word) = words.next() {
        let (key, text) = match word.split_once('=') {
            Some((key, "")) if words.peek().is_some_and(|next| next.quoted) => (key, words.next()?),
            parts => parts.unwrap_or((word, "")),
        };
        if parameters.insert(number(key)?, value(key, unescape(text)?)?).is_some() {
            return None;
        }
    }
    for (number, value) in parameters {
        wire.extend([number, value.len().try_into().ok()?].map(u16::to_be_bytes).as_flattened());
        wire.extend(value);
    }
    Some(())
}

fn number(key: &str) -> Option<u16> {
    let named = KEYS.iter().position(|&known| known == key).map(|place| place as u16);
    named.or_else(|| key.strip_prefix("key")?.parse().ok())
}

fn value(key: &str, bytes: Vec<u8>) -> Option<Vec<u8>> {
    let text = || str::from_utf8(&bytes).ok();
    let items = || Some(text()?.split(','));
    Some(match key {
        "mandatory" => {
            let numbers: BTreeSet<_> = items()?.map(number).collect::<Option<_>>()?;
            numbers.into_iter().flat_map(u16::to_be_bytes).collect()
        }
        "alpn" => protocols(&bytes)?,
        "no-default-alpn" | "ohttp" if !bytes.is_empty() => return None,
        "port" => text()?.parse::<u16>().ok()?.to_be_bytes().into(),
        "ipv4hint" => {
            let octets = items()?.map(|item| Some(item.parse::<Ipv4Addr>().ok()?.octets()));
            octets.collect::<Option<Vec<_>>>()?.concat()
        }
        "ipv6hint" => {
            let octets = items()?.map(|item| Some(item.parse::<Ipv6Addr>().ok()?.octets()));
            octets.collect::<Option<Vec<_>>>()?.concat()
        }
        "ech" => BASE64.decode(&bytes).ok()?,
        _ => bytes,
    })
}

/// Splits a list at its commas. Within an item, a backslash escapes a comma or another backslash.
fn protocols(list: &[u8]) -> Option<Vec<u8>> {
    let (mut wire, mut item, mut bytes) = (Vec::new(), Vec::new(), list.iter().chain(b","));
    while let Some(&byte) = bytes.next() {
        match byte {
            b',' => {
                wire.push(u8::try_from(item.len()).ok().filter(|&len| len > 0)?);
                wire.append(&mut item);
            }
            b'\\' => item.push(*bytes.next()?),
            _ => item.push(byte),
        }
    }
    item.is_empty().then_some(wire)
}
