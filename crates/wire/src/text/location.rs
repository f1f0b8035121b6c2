//! The data of a LOC record (RFC 1876).

use super::words::Words;

/// Angles are in thousandths of a second of arc.
const DEGREE: u32 = 3_600_000;

/// The equator and the prime meridian have this value.
const ZERO_ANGLE: u32 = 1 << 31;

/// Altitudes count from this many centimetres below the reference spheroid.
const BASE_DEPTH: i64 = 10_000_000;

/// The size, and the horizontal and vertical precision, in centimetres.
const DEFAULT_EXTENTS: [i64; 3] = [100, 1_000_000, 1000];

pub(super) fn encode(words: &mut Words<'_>, wire: &mut Vec<u8>) -> Option<()> {
    let (latitude, longitude) = (angle(words, ["N", "S"], 90)?, angle(words, ["E", "W"], 180)?);
    let altitude = u32::try_from(centimetres(words.next()?)?.checked_add(BASE_DEPTH)?).ok()?;
    // The version.
    wire.push(0);
    for default in DEFAULT_EXTENTS {
        let extent = words.next().map_or(Some(default), centimetres);
        let extent = extent.filter(|extent| (0..=9_000_000_000).contains(extent))?;
        let exponent = extent.checked_ilog10().unwrap_or(0);
        wire.push(((extent / 10_i64.pow(exponent)) as u8) << 4 | exponent as u8);
    }
    wire.extend([latitude, longitude, altitude].map(u32::to_be_bytes).as_flattened());
    Some(())
}

/// Reads `DEGREES [MINUTES [SECONDS]] SIDE`.
fn angle(words: &mut Words<'_>, sides: [&str; 2], max_degrees: u32) -> Option<u32> {
    let (mut total, mut units) = (0, [(DEGREE, 181.0), (60_000, 60.0), (1000, 60.0)].into_iter());
    loop {
        let text = words.next()?;
        if let Some(side) = sides.iter().position(|side| side.eq_ignore_ascii_case(text)) {
            let is_valid = units.len() < 3 && total <= max_degrees * DEGREE;
            return is_valid.then(|| [ZERO_ANGLE + total, ZERO_ANGLE - total][side]);
        }
        let (unit, limit) = units.next()?;
        let count = text.parse::<f64>().ok().filter(|count| (0.0..limit).contains(count))?;
        total += (count * f64::from(unit)).round() as u32;
    }
}

fn centimetres(text: &str) -> Option<i64> {
    let metres: f64 = text.strip_suffix(['m', 'M']).unwrap_or(text).parse().ok()?;
    metres.is_finite().then(|| (100.0 * metres).round() as i64)
}
