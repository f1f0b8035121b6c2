//! One question put to a list of upstreams: when to ask the next, and whose answer counts.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use portolan_corefile::config::{Forward, Policy};
use portolan_wire::Answer;
use tokio::time::{Instant, sleep_until};

use crate::key::Key;
use crate::upstream::Upstream;
use crate::{Failure, Fault};

/// The wait before an upstream is asked a second time. That only helps if a packet was lost.
const RESEND_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Open,
    Failed,
    /// It replied with a `failover` code, and is not asked again.
    Declined,
}

pub(crate) struct Race<'a> {
    config: &'a Forward,
    order: &'a [Arc<Upstream>],
    standings: [Standing; Forward::MAX_UPSTREAMS],
    attempts_left: usize,
    /// Counts on through `order`, round after round.
    cursor: usize,
    /// The answer from the earliest upstream so far, and that upstream's place.
    best: Option<(usize, Answer)>,
    declined: Option<Answer>,
    failure: Option<Failure>,
}

impl<'a> Race<'a> {
    pub fn new(config: &'a Forward, order: &'a [Arc<Upstream>], attempts: usize) -> Self {
        Self {
            config,
            order,
            standings: [Standing::Open; _],
            attempts_left: attempts,
            cursor: 0,
            best: None,
            declined: None,
            failure: None,
        }
    }

    pub async fn run(mut self, key: &Key, tcp: bool, deadline: Instant) -> Result<Answer, Failure> {
        let order = self.order;
        let mut running = FuturesUnordered::new();
        let (mut next_at, mut latest) = (Instant::now(), 0);
        loop {
            let awaited = self.awaited();
            if self.best.is_some() && awaited.is_none() {
                break;
            }
            let now = Instant::now();
            if now >= deadline {
                break;
            }
            if now >= next_at
                && let Some(place) = self.next_place()
            {
                running.push(async move { (place, order[place].ask(key, tcp).await) });
                let fresh_next = self.cursor < order.len();
                next_at = now + if fresh_next { order[place].patience() } else { RESEND_AFTER };
                latest = place;
            }
            let more = self.may_ask();
            if running.is_empty() && !more {
                break;
            }
            tokio::select! {
                biased;
                Some((place, result)) = running.next() => {
                    // Past two rounds, upstreams that fail at once would be asked without pause.
                    if self.note(place, result) && self.cursor < 2 * order.len() {
                        next_at = now;
                    }
                }
                () = order[awaited.unwrap_or(0)].health.marked_down(), if awaited.is_some() => {}
                () = sleep_until(if more { next_at.min(deadline) } else { deadline }) => {
                    order[latest].suspect();
                }
            }
        }
        let timeout = || Failure::Upstream { to: order[latest].to(), fault: Fault::Timeout };
        let failure = self.failure.filter(|_| running.is_empty());
        let answer = self.best.map(|(_, answer)| answer).or(self.declined);
        answer.ok_or_else(|| failure.unwrap_or_else(timeout))
    }

    /// Under `sequential`, an upstream that may yet overrule the best answer so far.
    fn awaited(&self) -> Option<usize> {
        let (best, _) = self.best.as_ref().filter(|_| self.config.policy == Policy::Sequential)?;
        (0..*best)
            .find(|&at| self.standings[at] == Standing::Open && !self.order[at].health.is_down())
    }

    fn may_ask(&self) -> bool {
        let willing = self.standings[..self.order.len()].iter().any(|&s| s != Standing::Declined);
        self.best.is_none() && self.attempts_left > 0 && willing
    }

    fn next_place(&mut self) -> Option<usize> {
        while self.may_ask() {
            let place = self.cursor % self.order.len();
            self.cursor += 1;
            if self.standings[place] != Standing::Declined {
                self.attempts_left -= 1;
                return Some(place);
            }
        }
        None
    }

    /// Takes in how an attempt ended, and says whether another is needed.
    fn note(&mut self, place: usize, result: Result<Answer, Fault>) -> bool {
        match result {
            Ok(answer) if self.config.failover.contains(&answer.rcode) => {
                self.standings[place] = Standing::Declined;
                self.declined = Some(answer);
                // `max_connect_attempts` counts only attempts that got no reply.
                if self.config.max_connect_attempts.is_some() {
                    self.attempts_left = self.attempts_left.saturating_add(1);
                }
            }
            Ok(answer) => {
                if self.best.as_ref().is_none_or(|(best, _)| place < *best) {
                    self.best = Some((place, answer));
                }
            }
            Err(fault) => {
                if self.standings[place] == Standing::Open {
                    self.standings[place] = Standing::Failed;
                }
                self.order[place].suspect();
                self.failure = Some(Failure::Upstream { to: self.order[place].to(), fault });
            }
        }
        self.best.is_none()
    }
}
