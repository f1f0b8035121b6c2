//! Go's durations.

use std::time::Duration;

const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Reads `300ms`, `1.5h` or `1m30s`. The error is the reason.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let nanos = if unsigned == "0" { Some(0) } else { nanoseconds(unsigned) };
    let nanos = nanos.ok_or("write a number and a unit, as in 500ms, 30s or 1h30m")?;
    if nanos > 0 && text.starts_with('-') {
        return Err("it is negative".into());
    }
    let nanos = i64::try_from(nanos).map_err(|_| "it is longer than 292 years")?;
    Ok(Duration::from_nanos(nanos.unsigned_abs()))
}

/// Writes `300ms`, `1.5s` or `1h0m30s`, as CoreDNS's log lines have it.
pub fn format_duration(duration: Duration) -> String {
    let minutes = duration.as_secs() / 60;
    let seconds = (duration.as_nanos() % 60_000_000_000) as f64 / 1e9;
    match minutes {
        0 if duration.is_zero() => "0s".into(),
        0 => format!("{duration:?}"),
        1..60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

fn nanoseconds(mut text: &str) -> Option<u128> {
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: u128 = 0;
    loop {
        let (number, rest) = text.split_at(text.find(|c| !in_number(c))?);
        let (unit, rest) = rest.split_at(rest.find(in_number).unwrap_or(rest.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let digits: u128 = [whole, fraction].concat().parse().ok()?;
        total =
            total.checked_add(digits.checked_mul(*scale)? / 10u128.pow(fraction.len() as u32))?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [
            ("0", 0),
            ("-0", 0),
            ("0s", 0),
            ("+5s", 5_000),
            ("1m30s", 90_000),
            ("1.5h", 5_400_000),
            (".25s", 250),
            ("2.s", 2_000),
            ("3000\u{b5}s", 3),
            ("1s1s", 2_000),
        ] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn writes_what_go_writes() {
        assert_eq!(format_duration(Duration::from_secs(300)), "5m0s");
        let texts = "0s 7ns 1.5\u{b5}s 300ms 59.9s 1m0s 1m0.000000001s 59m1.14s 1h0m0s 25h1m30s";
        for text in texts.split(' ') {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "5", "s", ".s", "1d", "5S", "1s5", "1.2.3s", "-1s", "1e3s", "3000000h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
