//! Puts an answer's records in random order, and samples a set that is too large for the client.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::{Answer, Entry, Mark};
use crate::{Name, Section, Type};

/// The working state of shuffling. Its buffers are kept from one answer to the next.
#[derive(Clone, Debug, Default)]
pub(super) struct Shuffler {
    pub active: bool,
    pub preferred: Vec<RangeInclusive<IpAddr>>,
    random: SplitMix,
    /// A Fisher-Yates shuffle in progress. Between samples, each place holds its own index.
    deck: Vec<u32>,
    population: usize,
    drawn: usize,
}

/// Pairs a call of [`Answer::end_shuffle`] with its [`Answer::begin_shuffle`].
#[must_use]
pub struct Shuffle {
    since: Mark,
    was_active: bool,
    outer_preferred: usize,
}

impl Answer {
    /// Announces that the records added from now on will be shuffled. Calls may nest.
    ///
    /// Until [`Self::end_shuffle`], the answer section takes more records than fit, so that those
    /// which are sent are a fair sample. Whoever has very many should [draw](Self::draw) them
    /// instead, and stop when the answer [is full](Self::turn_away_if_full).
    #[inline]
    pub fn begin_shuffle(&mut self, seed: u64, preferred: &[RangeInclusive<IpAddr>]) -> Shuffle {
        let (since, shuffler) = (self.mark(), &mut self.shuffler);
        let outer_preferred = shuffler.preferred.len();
        shuffler.preferred.extend_from_slice(preferred);
        shuffler.random.0 = shuffler.random.0.wrapping_add(seed);
        let was_active = std::mem::replace(&mut shuffler.active, true);
        Shuffle { since, was_active, outer_preferred }
    }

    /// Shuffles each set of A, AAAA, MX or SRV records that was added since `shuffle` began.
    /// Addresses in the preferred ranges come first, in the order of those ranges.
    #[inline]
    pub fn end_shuffle(&mut self, shuffle: Shuffle) {
        let Self { entries, bytes, shuffler, .. } = self;
        let entries = entries.get_mut(shuffle.since.entries..).unwrap_or_default();
        if entries.len() > 1 {
            let preferred = &shuffler.preferred[shuffle.outer_preferred..];
            shuffle_sets(entries, bytes, preferred, &mut shuffler.random);
        }
        shuffler.preferred.truncate(shuffle.outer_preferred);
        shuffler.active = shuffle.was_active;
    }

    /// Draws the first address of each set that was added after `since`, with chances in
    /// proportion to the weights. `weights` is given a set's owner, and `None` leaves the set alone.
    pub fn lead_by_weight<W: Fn(IpAddr) -> u32>(
        &mut self,
        since: Mark,
        weights: impl Fn(Name<'_>) -> Option<W>,
    ) {
        let Self { entries, bytes, shuffler, .. } = self;
        let sets = entries.get_mut(since.entries..).unwrap_or_default().chunk_by_mut(is_same_set);
        for set in sets.filter(|set| set.len() > 1 && matches!(set[0].rtype, Type::A | Type::AAAA))
        {
            let Some(weight) = weights(set[0].record(bytes).owner) else { continue };
            let weigh = |entry: &Entry| entry.record(bytes).address().map_or(1, &weight) as usize;
            let drawn = shuffler.random.below(set.iter().map(weigh).sum());
            let mut sum = 0;
            let first = set.iter().position(|entry| {
                sum += weigh(entry);
                drawn < sum
            });
            set.swap(0, first.unwrap_or(0));
        }
    }

    /// Returns whether the records that are added now will be shuffled.
    #[inline]
    pub fn is_shuffled(&self) -> bool {
        self.shuffler.active
    }

    /// Returns the ranges of addresses that a sample must take first, best first.
    pub fn preferred(&self) -> &[RangeInclusive<IpAddr>] {
        &self.shuffler.preferred
    }

    /// Starts a sample of the numbers below `population`, and abandons the last one. It costs as
    /// much as was drawn, however large the population is.
    pub fn begin_sample(&mut self, population: usize) {
        let Shuffler { deck, drawn, .. } = &mut self.shuffler;
        // Only the places of drawn numbers can have changed, so only those are reset.
        for place in 0..*drawn {
            let number = std::mem::replace(&mut deck[place], place as u32);
            if number as usize >= *drawn {
                deck[number as usize] = number;
            }
        }
        deck.extend(deck.len() as u32..population as u32);
        (self.shuffler.population, self.shuffler.drawn) = (population, 0);
    }

    /// Draws one of the numbers that the sample has not yet given, each as likely as any other.
    #[inline]
    pub fn draw(&mut self) -> Option<usize> {
        let Shuffler { deck, drawn, population, random, .. } = &mut self.shuffler;
        let rest = deck.get_mut(*drawn..*population).filter(|rest| !rest.is_empty())?;
        rest.swap(0, random.below(rest.len()));
        *drawn += 1;
        Some(rest[0] as usize)
    }
}

/// The answer section has one owner for each type, though perhaps in several letter cases.
#[inline]
fn is_same_set(a: &Entry, b: &Entry) -> bool {
    (a.section, a.rtype) == (b.section, b.rtype)
        && (a.section == Section::Answer || a.owner_at == b.owner_at)
}

fn shuffle_sets(
    entries: &mut [Entry],
    bytes: &[u8],
    preferred: &[RangeInclusive<IpAddr>],
    random: &mut SplitMix,
) {
    let rank = |entry: &Entry| {
        let address = entry.record(bytes).address();
        preferred.iter().take_while(|range| !address.is_some_and(|ip| range.contains(&ip))).count()
    };
    for set in entries.chunk_by_mut(is_same_set) {
        match set[0].rtype {
            Type::A | Type::AAAA if !preferred.is_empty() => {
                set.sort_unstable_by_key(rank);
                set.chunk_by_mut(|a, b| rank(a) == rank(b)).for_each(|tied| random.shuffle(tied));
            }
            Type::A | Type::AAAA | Type::MX | Type::SRV => random.shuffle(set),
            _ => {}
        }
    }
}

/// The SplitMix64 generator. Any number is a valid state, so seeding it is one addition.
#[derive(Clone, Debug, Default)]
struct SplitMix(u64);

impl SplitMix {
    #[inline]
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ mixed >> 31) * bound as u128) >> 64) as usize
    }

    fn shuffle(&mut self, entries: &mut [Entry]) {
        for last in (1..entries.len()).rev() {
            entries.swap(last, self.below(last + 1));
        }
    }
}
