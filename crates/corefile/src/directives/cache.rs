//! `cache` keeps the answers of upstreams. TTLs are in seconds.

use std::time::Duration;

use super::Block;
use crate::line::{Line, Options};
use crate::values::{MAX_TTL, Zones, parse_duration};

const MIN_CAPACITY: usize = 1024;

/// The longest that a failure may be remembered (RFC 2308, 7.1).
const MAX_FAILURE: Duration = Duration::from_secs(300);

/// The default of `keep_fresh`. The cache counts an entry as popular for just as long.
const KEEP_FRESH: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// Answers for names in these zones are cached.
    pub zones: Zones,
    /// These limits apply to answers with records.
    pub success: CacheLimits,
    /// These limits apply to NXDOMAIN, NODATA and SERVFAIL.
    pub denial: CacheLimits,
    /// Entries in use are refreshed for at most this long after their last query. Zero is off.
    pub keep_fresh: Duration,
    /// If set, popular entries are refreshed before they expire.
    pub prefetch: Option<Prefetch>,
    /// Expired entries are served by default. `serve_stale 0` makes this `None`.
    pub serve_stale: Option<ServeStale>,
    /// A SERVFAIL is kept for this long. With zero, none is kept.
    pub servfail: Duration,
    /// TTLs do not count down while an entry ages.
    pub keepttl: bool,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            zones: Zones::root(),
            success: CacheLimits::new(3600),
            denial: CacheLimits::new(1800),
            keep_fresh: KEEP_FRESH,
            prefetch: None,
            serve_stale: Some(ServeStale::default()),
            servfail: Duration::from_secs(5),
            keepttl: false,
        }
    }
}

/// The limits on one kind of cache entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheLimits {
    /// The cache holds at most this many entries of the kind.
    pub capacity: usize,
    /// A longer TTL is lowered to this, even if `min_ttl` is higher.
    pub max_ttl: u32,
    /// A shorter TTL is raised to this. It is zero unless it is written.
    pub min_ttl: u32,
    /// Entries of the kind are not kept for names in these zones.
    pub disabled: Zones,
}

impl CacheLimits {
    /// The entries of one kind that a cache holds, unless the Corefile says otherwise.
    pub const DEFAULT_CAPACITY: usize = 9984;

    fn new(max_ttl: u32) -> Self {
        Self { capacity: Self::DEFAULT_CAPACITY, max_ttl, min_ttl: 0, disabled: Zones::default() }
    }
}

/// When a popular cache entry is refreshed ahead of its expiry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefetch {
    /// An entry is popular after this many queries.
    pub amount: u32,
    /// A pause this long between two queries starts the count again.
    pub gap: Duration,
    /// The refresh starts once this share of the TTL, or one second, is left.
    pub percentage: u8,
}

impl Prefetch {
    /// Returns what `prefetch AMOUNT` means with no more arguments.
    pub fn new(amount: u32) -> Self {
        Self { amount, gap: Duration::from_secs(60), percentage: 10 }
    }
}

/// How expired cache entries are served (RFC 8767).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServeStale {
    /// An entry may be served for this long after it expires.
    pub max_age: Duration,
    /// Whether the client waits for the refresh.
    pub refresh: Refresh,
    /// The records of an expired entry are sent with this TTL.
    pub response_ttl: u32,
    /// After a refresh fails, the entry is served for this long without another.
    pub failure_recheck: Duration,
    /// A denial does not displace a positive answer that may still be served.
    pub prefer_positive: bool,
}

impl ServeStale {
    /// What a bare `serve_stale` means, as in CoreDNS.
    pub const WRITTEN: Self = Self {
        max_age: Duration::from_secs(3600),
        refresh: Refresh::Immediate,
        response_ttl: 0,
        failure_recheck: Duration::ZERO,
        prefer_positive: false,
    };
}

/// What holds when `serve_stale` is not written (RFC 8767, section 5). The TTL and the recheck are
/// shorter than the RFC's 30 s, so that pods see an upstream's return soon.
impl Default for ServeStale {
    fn default() -> Self {
        Self {
            refresh: Refresh::Verify { timeout: None },
            response_ttl: 5,
            failure_recheck: Duration::from_secs(5),
            ..Self::WRITTEN
        }
    }
}

/// When an expired entry is served, relative to its refresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refresh {
    /// Serve the expired entry at once, and refresh it afterwards.
    Immediate,
    /// Serve it only once the refresh has failed, or has taken `timeout`.
    Verify {
        /// The client waits no longer than this for the refresh.
        timeout: Option<Duration>,
    },
}

#[derive(Default)]
struct Draft {
    cache: Cache,
    keep_fresh: Option<Duration>,
    prefer_positive: bool,
}

const OPTIONS: &Options<Draft> = &[
    ("success", |draft, line| limits(&mut draft.cache.success, line)),
    ("denial", |draft, line| limits(&mut draft.cache.denial, line)),
    ("keep_fresh", |draft, line| draft.keep_fresh = Some(keep_fresh(line))),
    ("prefetch", |Draft { cache, .. }, line| {
        cache.prefetch = prefetch(line);
        // `prefetch 0` turns early refreshes off, in a form that CoreDNS accepts too.
        cache.keep_fresh = if cache.prefetch.is_some() { KEEP_FRESH } else { Duration::ZERO };
    }),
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

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut draft = Draft::default();
    // CoreDNS would take `30s` for a zone, and so cache nothing.
    let is_ttl = |text: &str| text.parse::<i128>().is_ok() || parse_duration(text).is_ok();
    if line.peek().is_some_and(is_ttl) {
        let ttl = line.number(1..=MAX_TTL);
        (draft.cache.success.max_ttl, draft.cache.denial.max_ttl) = (ttl, ttl);
    }
    draft.cache.zones = line.zones_or_block();
    line.options(&mut draft, OPTIONS);
    draft.cache.keep_fresh = draft.keep_fresh.unwrap_or(draft.cache.keep_fresh);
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

fn keep_fresh(line: &mut Line<'_, '_>) -> Duration {
    if line.keyword("off") {
        return Duration::ZERO;
    }
    line.duration(..=KEEP_FRESH)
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
