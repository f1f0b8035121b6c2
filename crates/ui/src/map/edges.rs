//! The edges of one gutter.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::layout::Place;
use crate::health::Sum;

/// A gutter with more edges than this shows only the worst and each row's busiest. The others
/// appear when their row is pointed at.
const CLEAR_EDGES: usize = 44;
const WORST_EDGES: usize = 24;

/// Draws one edge for each two rows. `columns` and `x` have the class and the place of each end.
pub fn draw<'a>(
    uses: impl Iterator<Item = ([Place; 2], &'a Sum)>,
    columns: [&str; 2],
    x: [u8; 2],
) -> Markup {
    let mut joined = BTreeMap::new();
    for (ends, sum) in uses {
        joined.entry(ends.map(|end| end.number)).or_insert((ends, Sum::default())).1.add(sum);
    }
    let mut edges: Vec<_> = joined.into_values().collect();
    edges.sort_by_key(|([from, to], sum)| {
        (!sum.health.is_trouble(), from.is_remainder || to.is_remainder, sum.rank())
    });
    let is_crowded = edges.len() > CLEAR_EDGES;
    let busiest = edges.iter().map(|(_, sum)| sum.lookups.total).fold(1, u64::max);
    let mut reached = BTreeSet::new();
    let paths = edges.iter().enumerate().map(|(rank, ([from, to], sum))| {
        let is_first = reached.insert((0, from.number)) | reached.insert((1, to.number));
        let is_worst = sum.health.is_trouble() && rank < WORST_EDGES;
        let minor = if is_crowded && !is_first && !is_worst { " minor" } else { "" };
        let width = match sum.health.is_trouble() {
            true => 2.0,
            false => 1.1 + 2.4 * (sum.lookups.total as f64 / busiest as f64).sqrt(),
        };
        let (start, end) = (from.middle, to.middle);
        html! {
            path class={ "edge " (sum.health.word()) (minor) }
                data-ends={ (columns[0]) (from.number) " " (columns[1]) (to.number) }
                d=(format!("M{} {start:.2}C50 {start:.2} 50 {end:.2} {} {end:.2}", x[0], x[1]))
                stroke-width=(format!("{width:.1}")) {}
        }
    });
    // The worst are drawn last, on top.
    html! { @for path in paths.collect::<Vec<_>>().iter().rev() { (path) } }
}
