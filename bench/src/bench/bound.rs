//! A target, and how a ratio reads beside it.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
    /// At most one in so many. Such ratios are written as fractions.
    OneIn(f64),
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, "≥ {least}"),
            Self::AtMost(most) => write!(f, "≤ {most}"),
            Self::OneIn(parts) => write!(f, "≤ 1/{parts}"),
        }
    }
}

impl Bound {
    /// Writes `ratio` with enough digits to show on which side of the bound it lies.
    pub fn judge(self, ratio: f64) -> String {
        let (prefix, value) = match self {
            Self::OneIn(_) if ratio < 1.0 => ("1/", ratio.recip()),
            _ => ("", ratio),
        };
        let is_met = |value: f64| match self {
            Self::AtLeast(least) => value >= least,
            Self::AtMost(most) => value <= most,
            Self::OneIn(parts) => ratio < 1.0 && value >= parts,
        };
        let mut texts = (decimals(value)..10).map(|decimals| format!("{value:.decimals$}"));
        let text =
            texts.find(|text| text.parse().is_ok_and(|shown| is_met(shown) == is_met(value)));
        let mark = if is_met(value) { "" } else { " **missed**" };
        format!("{prefix}{}{mark}", text.unwrap_or_else(|| value.to_string()))
    }
}

/// How many decimals give three significant digits, or two below 1.
pub fn decimals(value: f64) -> usize {
    match value {
        ..=0.0 | 100.0.. => 0,
        10.0.. => 1,
        0.1.. => 2,
        _ => (1.0 - value.log10().floor()) as usize,
    }
}

#[cfg(test)]
mod tests {
    use super::Bound::*;

    #[test]
    fn a_ratio_never_reads_as_zero_or_as_the_bound_that_it_missed() {
        for (bound, ratio, expected) in [
            (AtLeast(0.9), 0.8962, "0.896 **missed**"),
            (AtLeast(0.9), 0.9004, "0.90"),
            (AtMost(1.0), 1.0004, "1.0004 **missed**"),
            (AtMost(1.0), 0.0039, "0.0039"),
            (OneIn(3.0), 0.0039, "1/256"),
            (OneIn(6.0), 0.166_72, "1/5.998 **missed**"),
            (OneIn(3.0), 4.0, "4.00 **missed**"),
        ] {
            assert_eq!(bound.judge(ratio), expected);
        }
    }
}
