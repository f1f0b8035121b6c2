//! Numbers and times, as people read them. Times are in UTC, as logs and colleagues have them.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use maud::{Markup, html};

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

pub fn amount(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        1000..9950 => format!("{:.1}k", number as f64 / 1e3),
        9950..999_500 => format!("{:.0}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Such as `1 name` or `2,000 names`.
pub fn counted(count: usize, noun: &str) -> String {
    let number = match count {
        1000..1_000_000 => format!("{},{:03}", count / 1000, count % 1000),
        _ => count.to_string(),
    };
    format!("{number} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..10.0 => format!("{seconds:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

fn timestamp(time: u64) -> Timestamp {
    i64::try_from(time).ok().and_then(|time| Timestamp::from_second(time).ok()).unwrap_or_default()
}

/// The time of day, with the date unless it is recent.
pub fn clock(time: u64) -> String {
    let format = if now().abs_diff(time) < 12 * 3600 { "%H:%M" } else { "%-d %b %H:%M" };
    timestamp(time).strftime(format).to_string()
}

fn element(time: u64, text: &str) -> Markup {
    let exact = timestamp(time).to_string();
    html! { time datetime=(exact) title=(exact) { (text) } }
}

pub fn at(time: u64) -> Markup {
    element(time, &format!("{} UTC", clock(time)))
}

pub fn ago(time: u64) -> Markup {
    match now().saturating_sub(time) {
        ..10 => element(time, "just now"),
        seconds => element(time, &format!("{} ago", duration(seconds as f64))),
    }
}
