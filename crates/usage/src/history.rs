//! A pair's counts over time, packed. Periods grow longer as they age, so a week takes about 55.
//!
//! The latest period comes first, since it is the one that changes. Each has its start and length,
//! a bit for each value that is not zero, and those values.

use portolan_admin::uses::{Counts, Outcomes, Period, RETENTION, Wait};

use crate::entry::Conclusion;

/// The lengths of periods, each with the age at which its periods are formed.
const TIERS: [(u32, u32); 5] =
    [(60, 0), (600, 600), (3600, 2 * 3600), (6 * 3600, 12 * 3600), (24 * 3600, 48 * 3600)];

/// The rows of counts after those of [`Conclusion`]. Each row has A, AAAA and other types.
pub const PASSED: usize = 6;
pub const INTERRUPTED: usize = 7;
pub const STREAMED: usize = 10;

/// One row has the waits: how many, their sum and the longest.
const WAITS: usize = 8 * 3;
const LONGEST: usize = WAITS + 2;

const VALUES: usize = (STREAMED + 1) * 3;

/// How fine a history is kept.
#[derive(Clone, Copy)]
pub struct Grain {
    pub now: u32,
    /// Periods are joined as soon as they can be, and none is under ten minutes.
    pub is_coarse: bool,
}

#[derive(Clone, Copy)]
pub struct Cell {
    start: u32,
    tier: usize,
    values: [u64; VALUES],
}

impl Cell {
    /// An empty one for the minute of `time`.
    pub fn at(time: u32) -> Self {
        Self { start: time - time % TIERS[0].0, tier: 0, values: [0; _] }
    }

    pub fn set(&mut self, row: usize, counts: [u32; 3]) {
        self.values[row * 3..][..3].copy_from_slice(&counts.map(u64::from));
    }

    pub fn set_wait(&mut self, wait: Wait) {
        self.values[WAITS..=LONGEST].copy_from_slice(&[
            wait.queries,
            wait.micros,
            wait.longest_micros,
        ]);
    }

    fn end(&self) -> u32 {
        self.start.saturating_add(TIERS[self.tier].0)
    }

    fn add(&mut self, other: &Self) {
        let longest = self.values[LONGEST].max(other.values[LONGEST]);
        for (sum, value) in self.values.iter_mut().zip(other.values) {
            *sum = sum.saturating_add(value);
        }
        self.values[LONGEST] = longest;
        // Most steps of a search reach one server, and then leave nothing to keep.
        for row in [Conclusion::Missing as usize, Conclusion::Denied as usize] {
            for places in [0, 1, 2].map(|family| [row, PASSED].map(|row| row * 3 + family)) {
                let both = self.values[places[0]].min(self.values[places[1]]);
                places.into_iter().for_each(|place| self.values[place] -= both);
            }
        }
    }

    /// Appends it, unless it has counted nothing.
    pub fn write(&self, out: &mut Vec<u8>) {
        let present = self.values.iter().rev().fold(0, |bits, &it| bits << 1 | u64::from(it != 0));
        if present != 0 {
            let head = [u64::from(self.start / 60) << 3 | self.tier as u64, present];
            let values = self.values.into_iter().filter(|&value| value != 0);
            head.into_iter().chain(values).for_each(|number| append(&number, out));
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut number = || {
            let value: u64;
            (value, *bytes) = postcard::take_from_bytes(bytes).ok()?;
            Some(value)
        };
        let (head, present) = (number()?, number()?);
        let start = u32::try_from(head >> 3).ok()?.checked_mul(60)?;
        let mut cell = Self { start, tier: head as usize & 7, values: [0; _] };
        for place in (0..VALUES).filter(|place| present >> place & 1 != 0) {
            cell.values[place] = number()?;
        }
        (cell.tier < TIERS.len()).then_some(cell)
    }

    fn period(&self) -> Period {
        let [a, aaaa, other] = [0, 1, 2].map(|family| {
            let [
                found,
                empty,
                stale,
                missing,
                errors,
                denied,
                passed,
                interrupted,
                _,
                truncated,
                streamed,
            ] = std::array::from_fn(|row| self.values[row * 3 + family]);
            Outcomes {
                found,
                empty,
                stale,
                missing,
                errors,
                denied,
                passed,
                interrupted,
                truncated,
                streamed,
            }
        });
        let [queries, micros, longest_micros] = [0, 1, 2].map(|at| self.values[WAITS + at]);
        Period {
            start: self.start.into(),
            seconds: TIERS[self.tier].0.into(),
            counts: Counts { a, aaaa, other },
            wait: Wait { queries, micros, longest_micros },
        }
    }

    fn age(&mut self, Grain { now, is_coarse }: Grain) {
        for (tier, (length, age)) in TIERS.into_iter().enumerate().skip(self.tier + 1) {
            let start = self.start - self.start % length;
            let is_formed = start.saturating_add(length + if is_coarse { 0 } else { age }) <= now;
            if is_formed || (is_coarse && tier == 1) {
                (self.start, self.tier) = (start, tier);
            }
        }
    }
}

/// Appends `value` in postcard's format.
pub fn append(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    *out = postcard::to_extend(value, std::mem::take(out)).unwrap_or_default();
}

fn cells(mut history: &[u8]) -> impl Iterator<Item = Cell> {
    std::iter::from_fn(move || Cell::read(&mut history))
}

/// Latest first.
pub fn periods(history: &[u8]) -> impl Iterator<Item = Period> {
    cells(history).map(|cell| cell.period())
}

/// Appends one cell with the sum of both.
pub fn total(histories: [&[u8]; 2], out: &mut Vec<u8>) {
    let mut sum = Cell::at(0);
    histories.into_iter().flat_map(cells).for_each(|cell| sum.add(&cell));
    sum.write(out);
}

/// Appends the sum of both, without what is over a week old.
pub fn merge(ours: &[u8], theirs: &[u8], grain: Grain, out: &mut Vec<u8>) {
    let (mut older, mut more) = (ours, theirs);
    if let Some((mut latest, new)) = Cell::read(&mut older).zip(Cell::read(&mut more))
        && more.is_empty()
        && (latest.start <= new.start && new.end() <= latest.end())
    {
        latest.add(&new);
        latest.write(out);
        return out.extend_from_slice(older);
    }
    let mut all = Vec::from_iter(cells(ours).chain(cells(theirs)));
    all.retain(|cell| u64::from(cell.end()) + RETENTION > grain.now.into());
    all.iter_mut().for_each(|cell| cell.age(grain));
    all.reverse();
    all.sort_by_key(|cell| (cell.start, std::cmp::Reverse(cell.tier)));
    all.dedup_by(|later, earlier| {
        let is_within = later.start < earlier.end();
        if is_within {
            earlier.add(later);
        }
        is_within
    });
    all.iter().rev().for_each(|cell| cell.write(out));
}
