//! Adblock's rules, as far as they speak of whole names.
//!
//! A rule with a path, a pattern or a browser's condition covers only some uses of a name. Listing
//! the name would deny more than the rule does, so it is skipped.

use super::names::Names;
use crate::rule::{Effect, Scope};

pub fn rule(word: &str, names: &mut Names) -> Option<()> {
    let (word, mut effect) = match word.strip_prefix("@@") {
        Some(rest) => (rest, Effect::Except),
        None => (word, Effect::List),
    };
    let (pattern, modifiers) = word.split_once('$').unwrap_or((word, ""));
    let modifiers = modifiers.to_ascii_lowercase();
    let (mut spared, mut is_withdrawn) = ("", false);
    for modifier in modifiers.split(',').filter(|modifier| !modifier.is_empty()) {
        match (modifier, effect) {
            ("important", Effect::List) => effect = Effect::Important,
            ("important" | "all", _) => {}
            ("badfilter", Effect::List) => is_withdrawn = true,
            (_, Effect::List) => spared = modifier.strip_prefix("denyallow=")?,
            _ => return None,
        }
    }
    if effect == Effect::Important && (is_withdrawn || !spared.is_empty()) {
        return None;
    }
    let (name, scope) = name_of(pattern)?;
    names.add(name, if is_withdrawn { Effect::Pass } else { effect }, scope)?;
    for name in spared.split('|').filter(|name| !name.is_empty()) {
        names.add(name, Effect::Pass, Scope::NameAndBelow);
    }
    Some(())
}

fn name_of(pattern: &str) -> Option<(&str, Scope)> {
    const STARTS: [(&str, Scope); 7] = [
        ("||*.", Scope::Below),
        ("||", Scope::NameAndBelow),
        ("|", Scope::Name),
        ("://", Scope::Name),
        ("*.", Scope::Below),
        (".", Scope::Below),
        ("", Scope::NameAndBelow),
    ];
    let strip = |&(start, scope)| Some((pattern.strip_prefix::<&str>(start)?, scope));
    let (rest, scope) = STARTS.iter().find_map(strip)?;
    let name = rest.trim_end_matches(['^', '|']);
    // With an open end, `||ads.` and `||ads` are the beginnings of names.
    let is_whole = name.len() < rest.len() || (name.contains('.') && !name.ends_with('.'));
    // With no anchor, `.js^` is the end of a URL.
    let is_host = pattern.starts_with('|') || name.contains('.');
    (is_whole && is_host).then_some((name, scope))
}
