//! Host names as objects write them.

use portolan_wire::NameBuf;

/// In lower case, with no final dot.
pub(super) fn normalized(text: &str) -> String {
    let text = text.trim();
    text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase()
}

/// The wire form of a normalized name, if it is valid. It may start with `*.`.
pub(super) fn parsed(name: &str) -> Option<NameBuf> {
    let plain = name.strip_prefix("*.").unwrap_or(name);
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.parse().ok().filter(|_| plain.bytes().all(is_allowed) && !name.ends_with('.'))
}

/// The root zone is the empty text.
pub(super) fn is_within(name: &str, zone: &str) -> bool {
    let ahead = name.strip_suffix(zone);
    ahead.is_some_and(|ahead| ahead.is_empty() || zone.is_empty() || ahead.ends_with('.'))
}

pub(super) fn joined(name: &str, zone: &str) -> String {
    normalized(&format!("{name}.{zone}"))
}

/// Whether `pattern` is `name`, or a wildcard above it.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || pattern.strip_prefix('*').is_some_and(|suffix| name.ends_with(suffix))
}
