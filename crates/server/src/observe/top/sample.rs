//! A fair sample of recent queries, whatever their rate.
//!
//! Each query draws a random number, and is kept if that is within its reservoir's threshold.
//! The threshold starts at the top, so a quiet server keeps every query, and halves whenever the
//! reservoir fills. A thousand times the queries thus cost only ten more halvings.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use portolan_admin::top::WINDOW;
use portolan_engine::{Answered, PolicyEffect};
use portolan_wire::{Name, Rcode, Type};

use super::{ByCode, Code};
use crate::lock;

/// The seconds that share a reservoir.
pub const PERIOD: u32 = 10;

/// A window seldom starts at the start of a period, so it overlaps one more period.
pub const PERIODS: usize = (WINDOW / PERIOD) as usize + 1;

/// With these limits, all reservoirs together take 1.3 MB, and a busy minute has some 1,500 samples of
/// each code.
const MAX_SAMPLES: usize = 384;
const MAX_NAME_BYTES: usize = MAX_SAMPLES * 64;

#[derive(Default)]
pub struct Samples([ByCode<Mutex<Reservoir>>; PERIODS]);

#[derive(Clone, Copy)]
pub struct Sample {
    pub client: IpAddr,
    pub qtype: Type,
    pub rcode: Rcode,
    is_stale: bool,
    second: u32,
    draw: u32,
    name_len: u8,
    /// The rule that denied it, if `policy_len` is not 0.
    pub rule: u16,
    policy_len: u8,
}

#[derive(Clone)]
struct Reservoir {
    period: u32,
    threshold: u32,
    samples: Vec<Sample>,
    /// The samples' names, end to end. After each comes that of the policy that denied it, if any.
    names: Vec<u8>,
}

impl Sample {
    fn text_len(&self) -> usize {
        usize::from(self.name_len) + usize::from(self.policy_len)
    }
}

impl Samples {
    /// Gives the threshold for later offers. It never waits: if another thread is at the
    /// reservoir, the query is left out, which is as fair as any other draw.
    #[cold]
    pub fn offer(
        &self,
        second: u32,
        draw: u32,
        client: IpAddr,
        answered: &Answered<'_>,
    ) -> Option<u32> {
        let (name, qtype) = (answered.name(), answered.query.question.qtype);
        let (rcode, is_stale) = (answered.written.rcode, answered.is_stale());
        let name_len = name.as_bytes().len() as u8;
        let denial = answered.policy.filter(|decision| decision.effect == PolicyEffect::Denied);
        let (policy, rule) = denial.map_or(("", 0), |decision| (decision.policy, decision.rule));
        let policy_len = policy.len().min(u8::MAX.into()) as u8;
        let sample =
            Sample { client, qtype, rcode, is_stale, second, draw, name_len, rule, policy_len };
        self.add(sample, name, &policy.as_bytes()[..policy_len.into()])
    }

    fn add(&self, sample: Sample, name: Name<'_>, policy: &[u8]) -> Option<u32> {
        let reservoirs = &self.0[(sample.second / PERIOD) as usize % PERIODS];
        let mut reservoir =
            reservoirs[Code::of(sample.rcode, sample.is_stale) as usize].try_lock().ok()?;
        reservoir.add(sample, name, policy);
        Some(reservoir.threshold)
    }

    /// Visits each sample with its name, its policy's, and the number of queries that it stands for.
    pub fn each(
        &self,
        code: Code,
        seconds: &RangeInclusive<u32>,
        mut visit: impl FnMut(Sample, Name<'_>, &[u8], f64),
    ) {
        for reservoirs in &self.0 {
            let copy = lock(&reservoirs[code as usize]).clone();
            let weight = (f64::from(u32::MAX) + 1.0) / (f64::from(copy.threshold) + 1.0);
            let mut names = &copy.names[..];
            for &sample in &copy.samples {
                let Some((name, rest)) = Name::split_from(names) else { break };
                let Some((policy, rest)) = rest.split_at_checked(sample.policy_len.into()) else {
                    break;
                };
                names = rest;
                if seconds.contains(&sample.second) {
                    visit(sample, name, policy, weight);
                }
            }
        }
    }
}

impl Default for Reservoir {
    fn default() -> Self {
        Self {
            period: 0,
            threshold: u32::MAX,
            samples: Vec::with_capacity(MAX_SAMPLES),
            names: Vec::with_capacity(MAX_NAME_BYTES),
        }
    }
}

impl Reservoir {
    fn add(&mut self, sample: Sample, name: Name<'_>, policy: &[u8]) {
        if self.period != sample.second / PERIOD {
            (self.period, self.threshold) = (sample.second / PERIOD, u32::MAX);
            self.samples.clear();
            self.names.clear();
        }
        while sample.draw <= self.threshold && self.threshold > 0 {
            let (name, len) = (name.as_bytes(), sample.text_len());
            if self.samples.len() < MAX_SAMPLES && self.names.len() + len <= MAX_NAME_BYTES {
                self.samples.push(sample);
                return self.names.extend(name.iter().chain(policy).map(u8::to_ascii_lowercase));
            }
            self.halve();
        }
    }

    fn halve(&mut self) {
        self.threshold /= 2;
        let (mut read, mut kept) = (0, 0);
        self.samples.retain(|sample| {
            let (len, keep) = (sample.text_len(), sample.draw <= self.threshold);
            if keep {
                self.names.copy_within(read..read + len, kept);
                kept += len;
            }
            read += len;
            keep
        });
        self.names.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use portolan_wire::NameBuf;
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Adds `count` queries, taking `names` in turn.
    fn ask(samples: &Samples, second: u32, rcode: Rcode, names: &[&str], count: usize) {
        let mut random = SmallRng::seed_from_u64(second.into());
        let names: Vec<NameBuf> = names.iter().map(|name| name.parse().unwrap()).collect();
        for name in names.iter().map(NameBuf::as_name).cycle().take(count) {
            let (client, name_len) = ([10, 0, 0, 1].into(), name.as_bytes().len() as u8);
            let draw = random.next_u32();
            samples.add(
                Sample {
                    client,
                    qtype: Type::A,
                    rcode,
                    is_stale: false,
                    second,
                    draw,
                    name_len,
                    rule: 0,
                    policy_len: 0,
                },
                name,
                &[],
            );
        }
    }

    fn estimates(samples: &Samples, code: Code, last: u32) -> BTreeMap<String, f64> {
        let (mut totals, seconds) = (BTreeMap::new(), last.saturating_sub(WINDOW - 1)..=last);
        samples.each(code, &seconds, |_, name, _, weight| {
            *totals.entry(name.to_string()).or_default() += weight;
        });
        totals
    }

    #[test]
    fn a_flood_is_estimated_in_fixed_memory_and_hides_no_failure() {
        let (samples, long) = (Samples::default(), format!("{}.", "x".repeat(60)).repeat(4));
        let allocated = allocation_counter::measure(|| drop(Samples::default())).bytes_total;
        assert!(allocated < 1_400_000, "{allocated}");
        for second in 0..WINDOW {
            ask(&samples, second, Rcode::NOERROR, &["hot", "HOT", "hot", &long], 4000);
        }
        ask(&samples, 30, Rcode::SERVFAIL, &["rare"], 3);

        let answered = estimates(&samples, Code::Noerror, WINDOW - 1);
        assert_eq!(answered.len(), 2);
        assert!((150_000.0..210_000.0).contains(&answered["hot."]), "{answered:?}");
        assert!((45_000.0..75_000.0).contains(&answered[&long]), "{answered:?}");
        assert_eq!(estimates(&samples, Code::Servfail, WINDOW - 1)["rare."], 3.0);
        for reservoir in samples.0.iter().flatten().map(|locked| locked.lock().unwrap()) {
            let capacities = (reservoir.samples.capacity(), reservoir.names.capacity());
            assert_eq!(capacities, (MAX_SAMPLES, MAX_NAME_BYTES));
        }
    }

    #[test]
    fn old_queries_leave_and_a_quiet_spell_is_exact_again() {
        let samples = Samples::default();
        ask(&samples, 5, Rcode::NOERROR, &["old"], 10_000);
        assert!(estimates(&samples, Code::Noerror, 64).contains_key("old."));
        assert!(estimates(&samples, Code::Noerror, 65).is_empty());
        ask(&samples, 75, Rcode::NOERROR, &["new"], 7);
        assert_eq!(estimates(&samples, Code::Noerror, 75), [("new.".to_owned(), 7.0)].into());
    }

    #[test]
    fn an_offer_never_waits_for_a_reader() {
        let samples = Samples::default();
        let reading = samples.0[0][0].lock().unwrap();
        ask(&samples, 0, Rcode::NOERROR, &["skipped"], 1);
        drop(reading);
        assert!(estimates(&samples, Code::Noerror, 0).is_empty());
    }
}
