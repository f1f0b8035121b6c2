//! The queries that waited longest. A random sample would miss them on a busy server.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;

use portolan_admin::selection::Clients;
use portolan_admin::top::Slow;
use portolan_wire::{NameBuf, Question, Type};

use super::sample::{PERIOD, PERIODS};
use crate::lock;

/// The limit for each period. With these limits, all periods together take at most 140 kB.
const MAX_QUERIES: usize = 64;

/// One client's stalled names must not hide those of the others.
const MAX_OF_ONE_CLIENT: usize = 16;

#[derive(Default)]
pub struct Slowest([Mutex<Vec<Waited>>; PERIODS]);

struct Waited {
    second: u32,
    client: IpAddr,
    name: NameBuf,
    qtype: Type,
    took: Duration,
}

impl Slowest {
    /// Keeps the query if it is among the slowest. It never waits for another thread.
    #[cold]
    pub fn offer(&self, second: u32, client: IpAddr, question: Question<'_>, took: Duration) {
        let Ok(mut kept) = self.0[(second / PERIOD) as usize % PERIODS].try_lock() else { return };
        if kept.first().is_some_and(|old| old.second / PERIOD != second / PERIOD) {
            kept.clear();
        }
        // Nearly every query of a flood ends here, before any name is compared.
        let rival = rival(&kept, client);
        if rival.is_some_and(|place| kept[place].took >= took) {
            return;
        }
        let Question { name, qtype, .. } = question;
        let new = || Waited { second, client, name: name.to_lowercase(), qtype, took };
        let is_same =
            |one: &Waited| (one.client, one.qtype) == (client, qtype) && one.name.as_name() == name;
        match kept.iter().position(is_same).or(rival) {
            None => kept.push(new()),
            Some(place) if kept[place].took < took => kept[place] = new(),
            Some(_) => {}
        }
    }

    /// The names that these clients waited for in these seconds, slowest first.
    pub fn ranked(&self, seconds: &RangeInclusive<u32>, clients: &Clients) -> Vec<Slow> {
        let is_wanted =
            |one: &&Waited| seconds.contains(&one.second) && clients.includes(one.client);
        let row = |one: &Waited| Slow {
            name: one.name.to_string(),
            qtype: one.qtype.to_string(),
            seconds: one.took.as_secs_f64(),
        };
        let rows = |kept| Vec::from_iter(lock::<Vec<_>>(kept).iter().filter(is_wanted).map(row));
        Slow::rank(self.0.iter().flat_map(rows))
    }
}

/// The index of the kept query that a new one must be slower than, or `None` if there is room for one
/// more.
fn rival(kept: &[Waited], client: IpAddr) -> Option<usize> {
    let (mut own, mut quickest) = (0, (Duration::MAX, 0));
    for (place, one) in kept.iter().enumerate().filter(|(_, one)| one.client == client) {
        own += 1;
        quickest = quickest.min((one.took, place));
    }
    if own >= MAX_OF_ONE_CLIENT {
        return Some(quickest.1);
    }
    (kept.len() >= MAX_QUERIES).then(|| (0..kept.len()).min_by_key(|&place| kept[place].took))?
}

#[cfg(test)]
mod tests {
    use portolan_wire::Class;

    use super::*;

    fn offer(slowest: &Slowest, second: u32, client: u8, name: &str, millis: u64) {
        let name: NameBuf = name.parse().unwrap();
        let question = Question { name: name.as_name(), qtype: Type::A, class: Class::IN };
        slowest.offer(second, [10, 0, 0, client].into(), question, Duration::from_millis(millis));
    }

    #[test]
    fn a_flood_is_bounded_and_hides_no_other_client() {
        let slowest = Slowest::default();
        offer(&slowest, 0, 1, "quiet", 20);
        offer(&slowest, 0, 1, "QUIET", 30);
        (0..500).for_each(|n| offer(&slowest, 1, 2, &format!("n{n}"), 1000 + n));
        let rows = slowest.ranked(&(0..=1), &Clients::default());
        assert_eq!((rows.len(), &*rows[0].name), (MAX_OF_ONE_CLIENT + 1, "n499."));
        assert_eq!(rows.last().map(|row| (&*row.name, row.seconds)), Some(("quiet.", 0.03)));

        (3..200).for_each(|client| offer(&slowest, 2, client, &format!("c{client}"), 5));
        assert_eq!(slowest.ranked(&(0..=2), &Clients::default()).len(), MAX_QUERIES);
        offer(&slowest, PERIOD * PERIODS as u32, 1, "later", 1);
        assert_eq!(slowest.ranked(&(0..=100), &Clients::default()).len(), 1);
    }
}
