//! Reads and edits a directive's line before the directive has checked it.
//!
//! A word that makes no sense is passed over here, and reported when the directive reads it.

use portolan_wire::Name;

use crate::config::Zones;
use crate::syntax::Node;
use crate::values::parse_zones;
use crate::word::Word;

pub(super) fn zones_in(words: &[Word]) -> Zones {
    words.iter().filter_map(|word| parse_zones(&word.text).ok()).flat_map(|found| found.0).collect()
}

pub(super) fn options(line: &Node) -> &[Node] {
    line.block.as_deref().unwrap_or_default()
}

/// The last option with this name, which is the one that counts.
pub(super) fn option<'a>(line: &'a Node, name: &str) -> Option<&'a Node> {
    options(line).iter().rfind(|option| option.name.text == name)
}

/// Each of `new` takes the place of the options with its name.
pub(super) fn set_options(line: &mut Node, new: Vec<Node>) {
    let options = line.block.get_or_insert_default();
    for option in new {
        let place = options.iter().position(|old| old.name.text == option.name.text);
        options.retain(|old| old.name.text != option.name.text);
        options.insert(place.unwrap_or(options.len()), option);
    }
}

pub(super) fn falls_through(line: &Node, zone: Name<'_>) -> bool {
    option(line, "fallthrough")
        .is_some_and(|own| own.arguments.is_empty() || zones_in(&own.arguments).covers(zone))
}

pub(super) fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}

pub(super) fn is_same(a: &Node, b: &Node) -> bool {
    a.words().map(|word| &word.text).eq(b.words().map(|word| &word.text))
        && options(a).len() == options(b).len()
        && options(a).iter().zip(options(b)).all(|(a, b)| is_same(a, b))
}
