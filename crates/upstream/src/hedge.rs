//! One question put to a list of upstreams: when to ask the next, and whose answer counts.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use portolan_corefile::config::{Forward, Policy};
use portolan_wire::{Answer, Rcode};
use tokio::time::{Instant, sleep_until};

use crate::single_flight::LookupKey;
use crate::transport::Exchange;
use crate::upstream::{Attempt, Upstream};
use crate::{Failure, Fault};

/// The waits before a silent upstream is asked a second time, and each time after that. A lone
/// upstream is then asked at 0, 1, 2.5 and 4 s, and CoreDNS's last try within 5 s is at 4 s too.
const RESEND_AFTER: [Duration; 2] = [Duration::from_millis(1000), Duration::from_millis(1500)];

/// The wait before an upstream that failed at once is asked again. It doubles each time, so that a
/// lookup outlasts a quick restart of the upstream without spinning on it.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// The answer that counts, and the address of the upstream that gave it.
pub(crate) type Won = (Box<Answer>, Arc<str>);

/// The lookup's state with one upstream.
#[derive(Clone, Copy, Default)]
struct Progress {
    sent: u32,
    running: u32,
    /// It is not asked again: it gave a `failover` code, or has had its one try while down.
    spent: bool,
}

/// The attempt that is due next, with its upstream's place in the order.
#[derive(Clone, Copy)]
struct Due {
    place: usize,
    at: Instant,
}

pub(crate) struct HedgedQuery<'a, T> {
    config: &'a Forward,
    order: &'a [Arc<Upstream<T>>],
    progress: [Progress; Forward::MAX_UPSTREAMS],
    /// `None` is no limit.
    attempts_left: Option<u32>,
    /// The latest attempt.
    current: Due,
    next: Option<Due>,
    /// The answer from the earliest upstream so far, and that upstream's place.
    best: Option<(usize, Box<Answer>)>,
    /// The latest answer with a `failover` code.
    declined: Option<(usize, Box<Answer>)>,
    failure: Option<Failure>,
}

impl<'a, T: Exchange> HedgedQuery<'a, T> {
    /// `order` must not be empty.
    pub fn new(config: &'a Forward, order: &'a [Arc<Upstream<T>>]) -> Self {
        let first = Due { place: 0, at: Instant::now() };
        Self {
            config,
            order,
            progress: Default::default(),
            attempts_left: config.max_connect_attempts.filter(|&limit| limit > 0),
            current: first,
            next: Some(first),
            best: None,
            declined: None,
            failure: None,
        }
    }

    pub async fn run(&mut self, lookup: &LookupKey, deadline: Instant) -> Result<Won, Failure> {
        let (order, key) = (self.order, &lookup.key);
        // Nearly every lookup has one attempt, so only those that overlap it are allocated.
        let mut first = pin!(Fuse::terminated());
        let mut overlapping = None;
        while !self.is_decided() {
            let now = Instant::now();
            if now >= deadline {
                break;
            }
            if let Some(Due { place, .. }) = self.next.take_if(|next| next.at <= now) {
                let attempt = self.begin(Due { place, at: now }, lookup);
                let asking = order[place].ask(key, attempt).map(move |result| (place, result));
                if first.is_terminated() {
                    first.set(asking.fuse());
                } else {
                    overlapping.get_or_insert_with(FuturesUnordered::new).push(asking);
                }
            }
            if !self.is_running() && self.next.is_none() {
                break;
            }
            let current = &order[self.current.place];
            tokio::select! {
                biased;
                (place, result) = &mut first => self.note(place, result),
                Some((place, result)) = async { overlapping.as_mut()?.next().await } => {
                    self.note(place, result);
                }
                () = current.health.marked_down(), if self.is_holding_back() => {
                    self.progress[self.current.place].spent = true;
                    self.next = self.after_failure();
                }
                () = sleep_until(self.next.map_or(deadline, |next| next.at.min(deadline))) => {
                    // If another upstream answers, this attempt never gets to time out.
                    if self.progress[self.current.place].running > 0 {
                        current.note_unanswered(key, self.current.at + self.config.read_timeout);
                    }
                }
            }
        }
        let to = order[self.current.place].to();
        let failure = self.failure.take().filter(|_| !self.is_running());
        let answer = self
            .best
            .take()
            .or(self.declined.take())
            .map(|(place, answer)| (answer, order[place].to()));
        answer.ok_or_else(|| failure.unwrap_or(Failure::Upstream { to, fault: Fault::Timeout }))
    }

    fn is_running(&self) -> bool {
        self.progress.iter().any(|progress| progress.running > 0)
    }

    /// Under `sequential`, later upstreams are reserves. They may know other names, and must not be
    /// sent these unless the earlier ones fail.
    fn has_reserves(&self) -> bool {
        self.config.policy == Policy::Sequential && self.order.len() > 1
    }

    /// Whether a reserve waits for the current upstream to fail.
    fn is_holding_back(&self) -> bool {
        let Progress { running, spent, .. } = self.progress[self.current.place];
        self.has_reserves() && running > 0 && !spent
    }

    /// An error or a denial from a hedge does not overrule an earlier upstream that is only slow,
    /// since that one may know the name.
    fn is_decided(&self) -> bool {
        let Some((place, answer)) = &self.best else { return false };
        let may_answer = |earlier: usize| {
            self.progress[earlier].running > 0 && !self.order[earlier].health.has_failed_check()
        };
        answer.rcode == Rcode::NOERROR || self.has_reserves() || !(0..*place).any(may_answer)
    }

    /// Counts an attempt, and plans the one that follows if it is late.
    fn begin(&mut self, due: Due, lookup: &LookupKey) -> Attempt {
        let progress = &mut self.progress[due.place];
        let attempt = Attempt {
            earlier: progress.sent,
            client_used_tcp: lookup.client_used_tcp,
            is_bulk: lookup.is_bulk,
        };
        progress.sent += 1;
        progress.running += 1;
        progress.spent |= self.order[due.place].health.is_down();
        self.attempts_left = self.attempts_left.map(|left| left - 1);
        self.current = due;
        self.next = self.if_late();
        attempt
    }

    fn if_late(&self) -> Option<Due> {
        let place = if self.has_reserves() {
            // A resend would use up the attempts that `max_connect_attempts` leaves the reserves.
            let may_resend = self.attempts_left.is_none() && self.is_holding_back();
            may_resend.then_some(self.current.place)?
        } else {
            self.successor()?
        };
        // A connection loses no packet, and a second copy would add to the queue that made it late.
        if self.progress[place].running > 0 && self.order[place].is_tcp_only() {
            return None;
        }
        let delay = match self.progress[place].sent {
            0 => self.order[self.current.place].hedge_delay(),
            1 => RESEND_AFTER[0],
            _ => RESEND_AFTER[1],
        };
        Some(Due { place, at: self.current.at + delay })
    }

    fn after_failure(&self) -> Option<Due> {
        let place = self.successor()?;
        let delay = match self.progress[place].sent {
            0 => Duration::ZERO,
            sent => RETRY_AFTER * (1 << (sent - 1).min(4)),
        };
        Some(Due { place, at: self.current.at + delay })
    }

    /// The next upstream in the order that is up, or else one that is down and has its try left.
    fn successor(&self) -> Option<usize> {
        if self.attempts_left == Some(0) || self.best.is_some() {
            return None;
        }
        let around = (1..=self.order.len()).map(|n| (self.current.place + n) % self.order.len());
        let mut willing = around.filter(|&place| !self.progress[place].spent);
        willing.clone().find(|&place| !self.order[place].health.is_down()).or(willing.next())
    }

    /// Records how an attempt ended.
    fn note(&mut self, place: usize, result: Result<Box<Answer>, Fault>) {
        self.progress[place].running -= 1;
        let mut moves_on = place == self.current.place;
        match result {
            Ok(answer) if self.config.failover.contains(&answer.rcode) => {
                self.progress[place].spent = true;
                self.declined = Some((place, answer));
                // `max_connect_attempts` counts only attempts that got no reply.
                self.attempts_left = self.attempts_left.map(|left| left + 1);
                moves_on |= self.next.is_none_or(|next| next.place == place);
            }
            Ok(answer) => {
                let is_better =
                    |(best, _): &(usize, _)| place < *best || answer.rcode == Rcode::NOERROR;
                if self.best.as_ref().is_none_or(is_better) {
                    self.best = Some((place, answer));
                }
                moves_on = true;
            }
            Err(fault) => {
                // Without reserves, the hedges and resends have not waited for this timeout.
                let is_covered = self.is_running();
                moves_on &= !matches!(fault, Fault::Timeout) || self.has_reserves() || !is_covered;
                self.failure = Some(Failure::Upstream { to: self.order[place].to(), fault });
            }
        }
        if moves_on {
            self.next = self.after_failure();
        }
    }
}
