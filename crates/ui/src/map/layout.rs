//! Orders the cards so that few edges cross, and finds where each edge ends.
//!
//! Every edge joins a workload to the column beside it, so there are no layers to assign and no
//! edges to route. The browser places the cards, and these are the places that it gives them.

use std::collections::BTreeMap;

use super::fold::{Role, Row};
use crate::health::Health;
use crate::view::Subject;

/// The least space between two cards, in rows. See map.css.
const GAP: f64 = 0.3;

pub type Cards = Vec<Vec<Row>>;

pub type Places = BTreeMap<Subject, Place>;

/// A member's row.
#[derive(Clone, Copy)]
pub struct Place {
    /// Counted from the top of the column.
    pub number: usize,
    pub middle: f64,
    /// Whether it is the row for all groups that have no card.
    pub is_remainder: bool,
}

pub fn height(cards: &Cards) -> f64 {
    cards.iter().map(|card| card.len() as f64 + GAP).sum()
}

/// The cards share the space that is left, as `justify-content: space-around` does.
pub fn places(cards: &Cards, whole: f64) -> Places {
    let space = GAP + (whole - height(cards)) / cards.len() as f64;
    let (mut places, mut number) = (Places::new(), 0);
    for (before, card) in cards.iter().enumerate() {
        for row in card {
            let middle = number as f64 + 0.5 + (before as f64 + 0.5) * space;
            let is_remainder = matches!(row.role, Role::OtherGroups(_));
            let place = Place { number, middle, is_remainder };
            places.extend(row.members.iter().map(|(member, _)| (member.clone(), place)));
            number += 1;
        }
    }
    places
}

/// Sorts the cards, and the members in each, by the mean height of their neighbours.
/// Troubled edges pull hardest, so that they are short and easy to follow.
pub fn untangle<'a>(
    cards: &mut Cards,
    edges: impl Iterator<Item = (&'a Subject, &'a Subject, Health)>,
    neighbours: &Places,
) {
    let mut pulls = BTreeMap::<&Subject, (f64, f64)>::new();
    for (own, other, health) in edges {
        let Some(place) = neighbours.get(other) else { continue };
        let weight = match (place.is_remainder, health.is_trouble()) {
            (true, _) => 0.001,
            (false, true) => 4.0,
            (false, false) => 1.0,
        };
        let (sum, weights) = pulls.entry(own).or_default();
        (*sum, *weights) = (*sum + weight * place.middle, *weights + weight);
    }
    let mean = |rows: &[Row]| {
        let own = rows.iter().flat_map(|row| &row.members).filter_map(|(it, _)| pulls.get(it));
        let (sum, count) = own.fold((0.0, 0.0), |all, one| (all.0 + one.0, all.1 + one.1));
        (1000.0 * sum / count) as u64
    };
    let key = |rows: &[Row]| match rows[0].role {
        Role::Group(_) | Role::Member(_) => mean(rows),
        Role::OtherMembers(_) | Role::OtherGroups(_) => u64::MAX,
    };
    for card in cards.iter_mut() {
        card[1..].sort_by_cached_key(|row| key(std::slice::from_ref(row)));
    }
    cards.sort_by_cached_key(|card| key(card));
}
