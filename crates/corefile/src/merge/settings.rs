//! The values that replace a setting of `forward`, `cache` or `health`.

use std::time::Duration;

use super::cluster;
use super::draft::Draft;
use super::lines::{self, option, texts};
use super::values::{Values, spaced};
use crate::syntax::Node;
use crate::values::parse_duration;

pub(super) fn set(draft: &mut Draft<'_, '_>, values: &Values) {
    if !values.upstreams.is_empty() {
        for at in draft.root_blocks("upstreams") {
            set_upstreams(draft, at, &values.upstreams);
        }
    }
    if let Some(seconds) = values.cache_seconds {
        if draft.serving().iter().all(|&at| draft.blocks[at].first("cache").is_none()) {
            for at in draft.root_blocks("cacheSeconds") {
                draft.add(at, "cacheSeconds", "cache");
            }
        }
        for at in draft.serving() {
            set_cache_seconds(draft, at, seconds, values.ttl.is_some());
        }
    }
    if values.keep_fresh == Some(false) {
        let off = draft.parse("keepFresh", "keep_fresh off");
        for at in draft.serving() {
            draft.blocks[at].all_mut("cache").for_each(|it| lines::set_options(it, off.clone()));
        }
    }
    if let Some(seconds) = values.lameduck_seconds {
        raise_lameduck(draft, seconds);
    }
}

/// The options of the Corefile's `forward` stay.
fn set_upstreams(draft: &mut Draft<'_, '_>, at: usize, upstreams: &[String]) {
    const VALUE: &str = "upstreams";
    let is_for_root = |line: &&mut Node| texts(&line.arguments).first() == Some(&".");
    let words = draft.words(VALUE, spaced(upstreams));
    let mut forwards = Vec::from_iter(draft.blocks[at].all_mut("forward").filter(is_for_root));
    let (theirs, detail) = match &mut forwards[..] {
        [] => return draft.add(at, VALUE, format!("forward .{}", spaced(upstreams))),
        [_, second, ..] => (second.name.clone(), "which can replace only one `forward`"),
        [only] => match option(only, "tls_servername").or(option(only, "tls")) {
            Some(tls) if texts(&only.arguments[1..]) != upstreams => {
                (tls.name.clone(), "which names other servers than those that it is for")
            }
            _ => return drop(only.arguments.splice(1.., words)),
        },
    };
    draft.conflict(&theirs, VALUE, detail);
}

fn set_cache_seconds(draft: &mut Draft<'_, '_>, at: usize, seconds: u32, has_ttl: bool) {
    const VALUE: &str = "cacheSeconds";
    let Some(word) = draft.words(VALUE, seconds).pop() else { return };
    let number = |line: &Node, at: usize| line.arguments.get(at)?.text.parse::<u32>().ok();
    let Some(cache) = draft.blocks[at].all_mut("cache").next() else { return };
    let replaced = usize::from(number(cache, 0).is_some());
    cache.arguments.splice(..replaced, [word.clone()]);
    // A shorter time for denials is deliberate, and stays.
    for limits in cache.block.iter_mut().flatten() {
        match (limits.name.text.as_str(), number(limits, 1)) {
            ("success", Some(_)) => limits.arguments[1] = word.clone(),
            ("denial", Some(longest)) if longest > seconds => limits.arguments[1] = word.clone(),
            _ => {}
        }
    }
    // The cache caps the cluster's TTL in any case.
    let ttl = draft.blocks[at].first("kubernetes").and_then(|it| number(option(it, "ttl")?, 0));
    if !has_ttl && ttl.is_some_and(|ttl| ttl > seconds) {
        cluster::set_option(draft, at, VALUE, format!("ttl {seconds}"));
    }
}

/// The chart's readiness probe needs this long. A longer period stays.
fn raise_lameduck(draft: &mut Draft<'_, '_>, seconds: u32) {
    const VALUE: &str = "lameduckSeconds";
    if draft.blocks.iter().all(|block| block.first("health").is_none()) {
        draft.add(0, VALUE, "health");
    }
    let lameduck = draft.parse(VALUE, format!("lameduck {seconds}s"));
    for health in draft.blocks.iter_mut().flat_map(|block| block.all_mut("health")) {
        let theirs = match option(health, "lameduck").map(|line| texts(&line.arguments)).as_deref()
        {
            None => Some(Duration::ZERO),
            Some([period]) => parse_duration(period).ok(),
            Some(_) => None,
        };
        if theirs.is_some_and(|theirs| theirs < Duration::from_secs(seconds.into())) {
            lines::set_options(health, lameduck.clone());
        }
    }
}
