//! `cache`.

use std::time::Duration;

use crate::config::{Block, Cache, CacheLimits, Prefetch, Refresh, ServeStale};
use crate::line::{Line, Options};
use crate::values::{MAX_TTL, parse_duration};

const MIN_CAPACITY: usize = 1024;

/// The longest that a failure may be remembered (RFC 2308, 7.1).
const MAX_FAILURE: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Draft {
    cache: Cache,
    prefer_positive: bool,
}

const OPTIONS: &Options<Draft> = &[
    ("success", |draft, line| limits(&mut draft.cache.success, line)),
    ("denial", |draft, line| limits(&mut draft.cache.denial, line)),
    ("prefetch", |draft, line| draft.cache.prefetch = prefetch(line)),
    ("serve_stale", |draft, line| draft.cache.serve_stale = serve_stale(line)),
    ("serve_stale_policy", |draft, line| {
        draft.prefer_positive = line.choice(&[("prefer_positive", ())]).is_some();
    }),
    ("servfail", |draft, line| draft.cache.servfail = line.duration(..=MAX_FAILURE)),
    ("disable", |Draft { cache, .. }, line| {
        let success = line.choice(&[("success", true), ("denial", false)]) == Some(true);
        let limits = if success { &mut cache.success } else { &mut cache.denial };
        limits.disabled.0.extend(line.zones_or_root().0);
    }),
    ("keepttl", |draft, _| draft.cache.keepttl = true),
];

pub(super) fn cache(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut draft = Draft::default();
    // CoreDNS would take `30s` for a zone, and so cache nothing.
    let is_ttl = |text: &str| text.parse::<i128>().is_ok() || parse_duration(text).is_ok();
    if line.peek().is_some_and(is_ttl) {
        let ttl = line.number(1..=MAX_TTL);
        (draft.cache.success.max_ttl, draft.cache.denial.max_ttl) = (ttl, ttl);
    }
    draft.cache.zones = line.zones_or_block();
    line.options(&mut draft, OPTIONS);
    if let Some(stale) = &mut draft.cache.serve_stale {
        stale.prefer_positive = draft.prefer_positive;
    }
    block.cache = Some(draft.cache);
}

fn limits(limits: &mut CacheLimits, line: &mut Line<'_, '_>) {
    limits.capacity = line.number(0..=i32::MAX as usize).max(MIN_CAPACITY);
    if line.has_more() {
        limits.max_ttl = line.number(1..=MAX_TTL);
    }
    if line.has_more() {
        limits.min_ttl = line.number(0..=MAX_TTL);
    }
}

fn prefetch(line: &mut Line<'_, '_>) -> Option<Prefetch> {
    let mut prefetch = Prefetch::new(line.number(0..=u32::MAX));
    if line.peek().is_some_and(|next| !next.ends_with('%')) {
        prefetch.gap = line.duration(..);
    }
    if line.has_more() {
        prefetch.percentage = line.value("a percentage from 10% to 90%", |text| {
            let number = text.strip_suffix('%').and_then(|number| number.parse().ok());
            number.filter(|number| (10..=90).contains(number)).ok_or_else(String::new)
        })?;
    }
    (prefetch.amount > 0).then_some(prefetch)
}

fn serve_stale(line: &mut Line<'_, '_>) -> Option<ServeStale> {
    let mut stale = ServeStale::WRITTEN;
    if line.peek().is_some_and(|next| !matches!(next, "immediate" | "verify")) {
        stale.max_age = line.duration(..);
    }
    if line.has_more() && line.choice(&[("immediate", false), ("verify", true)])? {
        let timeout = line.has_more().then(|| line.duration(..));
        stale.refresh = Refresh::Verify { timeout: timeout.filter(|timeout| !timeout.is_zero()) };
    }
    if line.has_more() {
        let ttl = line.duration(..=Duration::from_secs(MAX_TTL.into()));
        if ttl.subsec_nanos() != 0 {
            line.refuse("the TTL of stale answers must be a whole number of seconds");
        }
        stale.response_ttl = ttl.as_secs() as u32;
    }
    if line.has_more() {
        stale.failure_recheck = line.duration(..=MAX_FAILURE);
    }
    (!stale.max_age.is_zero()).then_some(stale)
}
