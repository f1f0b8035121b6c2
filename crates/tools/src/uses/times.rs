//! Times as people write and read them. The record's are seconds since 1970.

use std::time::UNIX_EPOCH;

use k8s_openapi::jiff::Timestamp;

use crate::objects;

const UNITS: [(char, u64); 5] = [('w', 604_800), ('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// For clap: a span before now, or a time.
pub fn parse_since(text: &str) -> Result<u64, &'static str> {
    let moment = objects::seconds(text).or_else(|| objects::seconds(&format!("{text}T00:00Z")));
    match moment.or_else(|| Some(now().saturating_sub(span(text)?))) {
        Some(since) if since > now() => Err("that is in the future"),
        Some(since) => Ok(since),
        None => Err("write a span such as 90m, 1h30m or 2d, a date, or a time with its zone, \
                     such as 2026-03-01T09:00Z"),
    }
}

fn span(text: &str) -> Option<u64> {
    let seconds = |part: &str| {
        let (unit, length) = UNITS.iter().find(|(unit, _)| part.ends_with(*unit))?;
        part.strip_suffix(*unit)?.parse::<u64>().ok()?.checked_mul(*length)
    };
    let mut parts = text.split_inclusive(char::is_alphabetic).map(seconds);
    let first = parts.next()??;
    parts.try_fold(first, |sum, part| sum.checked_add(part?))
}

/// As RFC 3339 has it, in UTC.
pub fn moment(seconds: u64) -> String {
    let time = i64::try_from(seconds).ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
    time.unwrap_or(Timestamp::MAX).to_string()
}

/// How long ago it was, in the largest unit that gives a count of at least two.
pub fn age(seconds: u64) -> String {
    let past = now().saturating_sub(seconds);
    let (unit, length) =
        UNITS[1..].iter().find(|(_, length)| past >= 2 * length).unwrap_or(&('s', 1));
    format!("{}{unit} ago", past / length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_adds_its_parts_and_a_time_needs_its_zone() {
        assert_eq!(["90s", "1h30m", "2d", "1w"].map(span), [90, 5400, 172_800, 604_800].map(Some));
        for text in ["2026-03-01", "2026-03-01T00:00Z", "2026-03-01 02:00:00+02:00"] {
            assert_eq!(parse_since(text).map(moment).unwrap(), "2026-03-01T00:00:00Z");
        }
        for text in ["", "5", "h", "1.5h", "-1h", "5ms", "1M", "2026-03-01T09:00", "9999-01-01"] {
            assert!(parse_since(text).is_err(), "{text}");
        }
    }
}
