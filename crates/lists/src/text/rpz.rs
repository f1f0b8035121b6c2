//! The name rules of a response policy zone (draft-vixie-dnsop-dns-rpz).
//!
//! A zone's own reader would hold every record, and refuse the file for one bad line.

use std::net::IpAddr;

use super::names::Names;
use crate::rule::{Effect, Scope};

const TYPES: [&str; 6] = ["CNAME", "A", "AAAA", "TXT", "SOA", "NS"];
/// These rules are about addresses and name servers.
const OTHER_TRIGGERS: [&str; 4] = ["rpz-ip", "rpz-nsip", "rpz-nsdname", "rpz-client-ip"];
/// An SOA record takes seven. A parenthesis that never closes must not hide the rest of the list.
const MAX_RECORD_LINES: u8 = 16;

/// Names here are in lower case with no final dot, and the root is empty.
#[derive(Default)]
pub struct Zone {
    /// The zone's own name, which is no part of the names that it lists.
    apex: String,
    origin: String,
    open_lines: u8,
    owner: String,
}

impl Zone {
    /// Whether the line is inside the parentheses of an earlier one.
    pub fn continues_record(&mut self, line: &str) -> bool {
        let is_open = self.open_lines > 0;
        if is_open {
            let closes = without_comment(line).contains(')');
            self.open_lines = if closes { 0 } else { self.open_lines - 1 };
        }
        is_open
    }

    pub fn record(&mut self, line: &str, names: &mut Names) -> Option<()> {
        let line = without_comment(line);
        let mut words = line.split_ascii_whitespace().peekable();
        let first = *words.peek()?;
        if first.eq_ignore_ascii_case("$TTL") {
            return Some(());
        } else if first.eq_ignore_ascii_case("$ORIGIN") {
            self.set_owner(words.nth(1)?);
            self.origin.clone_from(&self.owner);
            if self.apex.is_empty() {
                self.apex.clone_from(&self.origin);
            }
            return Some(());
        }
        // Lists are indented carelessly, so only the words can tell whether there is an owner.
        let is_ownerless = match (type_of(first), words.clone().nth(1)) {
            (Some(_), Some(second)) => type_of(second).is_none() && !is_ttl_or_class(second),
            _ => is_ttl_or_class(first) && self.origin == self.apex,
        };
        let owner = if is_ownerless { None } else { words.next() };
        let kind = type_of(words.find(|word| !is_ttl_or_class(word))?)?;
        if let Some(owner) = owner {
            self.set_owner(owner);
        }
        if kind == "SOA" {
            self.apex.clone_from(&self.owner);
            if line.contains('(') && !line.contains(')') {
                self.open_lines = MAX_RECORD_LINES;
            }
        }
        if self.owner == self.apex {
            return Some(());
        }
        let inside = self.owner.strip_suffix(&self.apex).and_then(|name| name.strip_suffix('.'));
        let name = inside.unwrap_or(&self.owner);
        if kind == "NS" || OTHER_TRIGGERS.contains(&name.rsplit('.').next()?) {
            return None;
        }
        let target = words.next()?.trim_end_matches('.');
        // Prose such as "not a list" has the shape of a record.
        if kind.starts_with('A') && target.parse::<IpAddr>().is_err() {
            return None;
        }
        let is_alias_to = |other: &str| kind == "CNAME" && target.eq_ignore_ascii_case(other);
        // An alias to the name itself is the old spelling of `rpz-passthru`.
        let passes = ["rpz-passthru", "rpz-tcp-only", name].into_iter().any(is_alias_to);
        let effect = if passes { Effect::Pass } else { Effect::List };
        match name.strip_prefix("*.") {
            Some(parent) => names.add(parent, effect, Scope::Below),
            None => names.add(name, effect, Scope::Name),
        }
    }

    fn set_owner(&mut self, word: &str) {
        self.owner.clear();
        match word.strip_suffix('.') {
            Some(absolute) => self.owner.push_str(absolute),
            None if word == "@" => self.owner.push_str(&self.origin),
            None if self.origin.is_empty() => self.owner.push_str(word),
            None => self.owner.extend([word, ".", &self.origin]),
        }
        self.owner.make_ascii_lowercase();
        // No name is this long, and relative origins would add up without end.
        if self.owner.len() > 512 {
            self.owner.replace_range(.., "?");
        }
    }
}

fn without_comment(line: &str) -> &str {
    line.split(';').next().unwrap_or(line)
}

fn type_of(word: &str) -> Option<&'static str> {
    TYPES.into_iter().find(|known| word.eq_ignore_ascii_case(known))
}

fn is_ttl_or_class(word: &str) -> bool {
    let is_unit = |byte: u8| byte.is_ascii_digit() || b"smhdw".contains(&byte.to_ascii_lowercase());
    word.eq_ignore_ascii_case("IN")
        || (word.starts_with(|first: char| first.is_ascii_digit()) && word.bytes().all(is_unit))
}
