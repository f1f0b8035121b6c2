//! The server's side of `portolan top`: what was asked in the last minute, in fixed memory.
//!
//! Each thread counts every reply in memory that only it writes, and offers a few queries to a
//! shared sample. Nothing runs between queries: old figures are overwritten by the next query, and
//! all sorting and adding up happens when a report is asked for.

mod gather;
mod sample;
mod slowest;
mod timeline;
mod trouble;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use portolan_engine::{Answered, Outcome};
use portolan_wire::{Question, Rcode};
use rand::Rng;
use rand::rngs::SmallRng;

use self::sample::Samples;
use self::slowest::Slowest;
use self::timeline::Timeline;
use super::per_thread::PerThread;

pub use gather::report;
pub use trouble::floods;

static RECORDER: OnceLock<Recorder> = OnceLock::new();

struct Recorder {
    began: Instant,
    timelines: PerThread<Timeline>,
    samples: Samples,
    slowest: Slowest,
}

/// Until this is called, nothing is recorded and no memory is set aside.
pub fn enable() {
    recorder();
}

fn recorder() -> &'static Recorder {
    RECORDER.get_or_init(|| Recorder {
        began: Instant::now(),
        timelines: PerThread::default(),
        samples: Samples::default(),
        slowest: Slowest::default(),
    })
}

impl Recorder {
    fn second_of(&self, now: Instant) -> u32 {
        now.duration_since(self.began).as_secs() as u32
    }
}

/// The response codes that `top` tells apart. Each is sampled on its own, so that a flood of answers hides no rare failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Code {
    Noerror,
    Nxdomain,
    Servfail,
    Other,
    /// NOERROR, with an expired answer.
    Stale,
}

impl Code {
    const ALL: [Self; 5] =
        [Self::Noerror, Self::Nxdomain, Self::Servfail, Self::Other, Self::Stale];

    #[inline]
    fn of(rcode: Rcode, is_stale: bool) -> Self {
        match rcode {
            Rcode::NOERROR if is_stale => Self::Stale,
            Rcode::NOERROR => Self::Noerror,
            Rcode::NXDOMAIN => Self::Nxdomain,
            Rcode::SERVFAIL => Self::Servfail,
            _ => Self::Other,
        }
    }
}

type ByCode<T> = [T; Code::ALL.len()];

/// One thread's handle for recording queries.
#[derive(Default)]
pub struct Sampler(Option<Active>);

struct Active {
    recorder: &'static Recorder,
    timeline: Arc<Timeline>,
    second: u32,
    second_ends: Instant,
    /// The shared sample's last thresholds. A query that draws a higher number is not worth offering.
    thresholds: ByCode<u32>,
    untimed: u64,
    random: SmallRng,
}

impl Sampler {
    /// Call it before each batch.
    #[inline]
    pub fn begin(&mut self, now: Instant) {
        if self.0.as_ref().is_none_or(|active| now >= active.second_ends) {
            self.turn_second(now);
        }
    }

    #[cold]
    fn turn_second(&mut self, now: Instant) {
        let Some(recorder) = RECORDER.get() else { return };
        let (timeline, random) = match self.0.take() {
            Some(old) => (old.timeline, old.random),
            None => (recorder.timelines.claim(), rand::make_rng()),
        };
        let second = recorder.second_of(now);
        timeline.open(second);
        let second_ends = recorder.began + Duration::from_secs(u64::from(second) + 1);
        let thresholds = [u32::MAX; _];
        self.0 = Some(Active {
            recorder,
            timeline,
            second,
            second_ends,
            thresholds,
            untimed: 0,
            random,
        });
    }

    /// A query that has not waited is timed by [`Self::settle`].
    #[inline]
    pub fn count(&mut self, outcome: &Outcome<'_>, answered: &Answered<'_>) {
        let Some(active) = &mut self.0 else { return };
        let code = Code::of(answered.written.rcode, answered.is_stale());
        active.timeline.count(active.second, code);
        match outcome.waited {
            Some(duration) => {
                active.timeline.time(active.second, duration, 1);
                let question = Question { name: answered.name(), ..answered.query.question };
                let client = outcome.client.address.ip();
                active.recorder.slowest.offer(active.second, client, question, duration);
            }
            None => active.untimed += 1,
        }
        let draw = active.random.next_u32();
        let threshold = &mut active.thresholds[code as usize];
        if draw <= *threshold
            && let Some(lower) = active.recorder.samples.offer(
                active.second,
                draw,
                outcome.client.address.ip(),
                answered,
            )
        {
            *threshold = lower;
        }
    }

    /// Times the queries of a batch that has ended.
    #[inline]
    pub fn settle(&mut self, elapsed: impl FnOnce() -> Duration) {
        if let Some(active) = self.0.as_mut().filter(|active| active.untimed > 0) {
            active.timeline.time(active.second, elapsed(), std::mem::take(&mut active.untimed));
        }
    }
}
