//! How fast one server is asked: at a fixed rate, or as fast as its latency shows to be harmless.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// The bounds of the rate, in queries a second. The upper one is a fraction of what one core of CoreDNS
/// answers.
const MIN_RATE: f64 = 200.0;
const MAX_RATE: f64 = 5000.0;

/// How many of our queries may be held up in the server, on average. By Little's law, that is the
/// rate times the delay: the latency beyond the lowest that was seen.
const HELD_UP: f64 = 0.5;

/// A server that has stopped reading gets only this many queries at the full rate, so that its socket
/// keeps room for its clients.
const MAX_OVERDUE: f64 = 32.0;

const ADJUST_INTERVAL: Duration = Duration::from_millis(100);

/// The timers' resolution. A query whose turn is late by no more than this keeps its turn.
const TICK: Duration = Duration::from_millis(2);

pub struct Pace {
    /// Queries wait in line for this lock, so a new rate applies to the very next one.
    last_turn: Mutex<Instant>,
    rate: RefCell<Rate>,
}

impl Pace {
    /// With no rate, it follows the server's latency.
    pub fn new(fixed: Option<u32>) -> Self {
        let now = Instant::now();
        Self { last_turn: now.into(), rate: Rate::new(fixed, now).into() }
    }

    /// Waits for its turn, and times the exchange.
    pub async fn run<T>(&self, exchange: impl Future<Output = T>) -> T {
        let mut last_turn = self.last_turn.lock().await;
        loop {
            let (now, due) = (Instant::now(), *last_turn + self.rate.borrow().gap());
            if due <= now {
                *last_turn = due.max(now - TICK);
                break;
            }
            // A reply may raise the rate, and so make this query due sooner.
            sleep_until(due.min(now + TICK)).await;
        }
        drop(last_turn);
        self.rate.borrow_mut().in_flight += 1;
        let began = Instant::now();
        let outcome = exchange.await;
        self.rate.borrow_mut().finish(began.elapsed(), Instant::now());
        outcome
    }
}

struct Rate {
    per_second: f64,
    is_fixed: bool,
    in_flight: u32,
    lowest: Duration,
    /// The sum and the number of the latencies since the last adjustment.
    latencies: (Duration, u32),
    adjusted: Instant,
}

impl Rate {
    fn new(fixed: Option<u32>, now: Instant) -> Self {
        Self {
            per_second: fixed.map_or(MIN_RATE, f64::from),
            is_fixed: fixed.is_some(),
            in_flight: 0,
            lowest: Duration::MAX,
            latencies: Default::default(),
            adjusted: now,
        }
    }

    fn gap(&self) -> Duration {
        let overdue = f64::from(self.in_flight) - self.per_second * self.lowest.as_secs_f64();
        let is_stalled = !self.is_fixed && overdue >= MAX_OVERDUE;
        Duration::from_secs_f64(1.0 / if is_stalled { MIN_RATE } else { self.per_second })
    }

    /// A query that got no reply has its timeout as its latency.
    fn finish(&mut self, latency: Duration, now: Instant) {
        self.in_flight -= 1;
        self.lowest = self.lowest.min(latency);
        let (sum, count) = (self.latencies.0 + latency, self.latencies.1 + 1);
        self.latencies = (sum, count);
        if !self.is_fixed && now >= self.adjusted + ADJUST_INTERVAL {
            let harmless = HELD_UP / (sum / count - self.lowest).as_secs_f64();
            self.per_second = harmless.min(2.0 * self.per_second).clamp(MIN_RATE, MAX_RATE);
            (self.latencies, self.adjusted) = (Default::default(), now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Asks a server with one core for 10 s of simulated time, and returns the rate of the last 5.
    /// `cost` is given the time so far, and gives the server's time for a query.
    fn rate(fixed: Option<u32>, round_trip: u64, mut cost: impl FnMut(Duration) -> u64) -> u32 {
        let start = Instant::now();
        let (mut rate, mut now, mut free) = (Rate::new(fixed, start), start, start);
        let (mut replies, mut asked) = (VecDeque::new(), 0);
        while now - start < Duration::from_secs(10) {
            while let Some((sent, due)) = replies.pop_front_if(|(_, due)| *due <= now) {
                rate.finish(due - sent, due);
            }
            free = free.max(now) + Duration::from_micros(cost(now - start));
            replies.push_back((now, free + Duration::from_micros(round_trip)));
            rate.in_flight += 1;
            asked += u32::from(now - start >= Duration::from_secs(5));
            now += rate.gap();
        }
        asked / 5
    }

    #[test]
    fn a_quick_server_is_asked_at_the_top_rate_however_far_away_it_is() {
        assert_eq!([100, 30_000].map(|round_trip| rate(None, round_trip, |_| 40)), [5000; 2]);
    }

    #[test]
    fn questions_that_become_expensive_take_about_half_of_a_core() {
        for micros in [300, 1000, 2000] {
            let rate = rate(None, 100, |time| if time.as_secs() < 2 { 40 } else { micros });
            let share = f64::from(rate) * micros as f64 / 1e6;
            assert!((0.4..0.6).contains(&share), "{share} at {micros} us");
        }
    }

    #[test]
    fn the_rate_returns_after_a_slow_spell() {
        assert_eq!(rate(None, 100, |time| if time.as_secs() == 2 { 5000 } else { 40 }), 5000);
    }

    #[test]
    fn a_server_that_stops_reading_gets_the_least_at_once_unless_the_rate_is_fixed() {
        let stalled = |time: Duration| if time.as_secs() < 5 { 40 } else { 10_000_000 };
        assert!((200..210).contains(&rate(None, 100, stalled)));
        assert_eq!(rate(Some(1000), 100, stalled), 1000);
    }
}
