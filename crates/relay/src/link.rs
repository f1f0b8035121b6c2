//! The task that owns a node's connection. It sends again whatever a lost connection left open.

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

use crate::connection::Connection;
use crate::dial::{Dialler, Failure};
use crate::message::{Request, Response};
use crate::state::Job;

/// A replica that owes replies is pinged after this long a silence, and is given up after the second of
/// these durations.
const PING_AFTER: Duration = Duration::from_millis(200);
const PING_TIMEOUT: Duration = Duration::from_millis(800);

/// An idle connection is closed after this long or, if it is to stay open, pinged.
const IDLE: Duration = Duration::from_secs(10);

/// A new connection is made this often. That spreads the nodes over new replicas, and tells an idle
/// node of a fault before it needs the relay.
const RENEWAL: Duration = Duration::from_secs(60);

/// After a replica has declined, the node answers alone for this long, and then tries another.
const DECLINED_FOR: Duration = Duration::from_secs(3);

/// A new pod is refused until the kubelet has reported its address, so the first tries are quick.
const QUICK_TRIES: u32 = 12;
const QUICK_PAUSE: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_secs(3);

pub(crate) struct Link<'a> {
    dialler: &'a Dialler<'a>,
    jobs: UnboundedReceiver<Job>,
    stays_open: bool,
    sent: BTreeMap<u64, Job>,
    last_id: u64,
    last_job: Option<Instant>,
}

/// How the use of one connection ended.
enum End {
    Replaced(Connection),
    Idle,
    Lost,
}

impl<'a> Link<'a> {
    pub fn new(dialler: &'a Dialler<'a>, jobs: UnboundedReceiver<Job>, stays_open: bool) -> Self {
        Self { dialler, jobs, stays_open, sent: BTreeMap::new(), last_id: 0, last_job: None }
    }

    /// Never returns.
    pub async fn run(mut self) {
        let mut connection = self.connect().await;
        loop {
            let began = Instant::now();
            let end = self.carry(connection).await;
            self.dialler.state.is_declined.store(false, Relaxed);
            connection = match end {
                End::Replaced(next) => next,
                End::Idle => {
                    if let Ok(Some(job)) = timeout(jittered(RENEWAL), self.jobs.recv()).await {
                        self.enrol(job);
                    }
                    self.connect().await
                }
                End::Lost => {
                    // A peer that closes each connection at once must not make this spin.
                    sleep_until(began + Duration::from_millis(50)).await;
                    self.connect().await
                }
            };
        }
    }

    /// Tries until a replica accepts. Queries wait only for the first try.
    async fn connect(&mut self) -> Connection {
        let state = self.dialler.state;
        let (mut tries, mut warned) = (0, None);
        let mut failing: Option<(Discriminant<Failure>, Instant)> = None;
        let connection = loop {
            let failure = match self.dialler.dial().await {
                Ok(connection) => break connection,
                Err(failure) => failure,
            };
            state.is_down.store(true, Relaxed);
            let kind = discriminant(&failure);
            failing.take_if(|(last, _)| *last != kind);
            let (_, since) = failing.get_or_insert((kind, Instant::now()));
            let is_shut_out = failure.patience().is_some_and(|limit| since.elapsed() >= limit);
            state.is_shut_out.store(is_shut_out, Relaxed);
            self.sent.clear();
            while self.jobs.try_recv().is_ok() {}
            tries += 1;
            if warned != Some(kind) && (tries >= QUICK_TRIES || state.was_accepted.load(Relaxed)) {
                warn!("Cannot relay to the central replicas, so this node serves alone: {failure}");
                warned = Some(kind);
            }
            if !matches!(failure, Failure::Refused(_))
                && let Some(connection) = self.dialler.ask_informants().await
            {
                break connection;
            }
            sleep(jittered(if tries < QUICK_TRIES { QUICK_PAUSE } else { PAUSE })).await;
        };
        state.is_down.store(false, Relaxed);
        state.is_shut_out.store(false, Relaxed);
        if !state.was_accepted.swap(true, Relaxed) || warned.is_some() {
            info!("The central replicas accept this node's queries");
        }
        connection
    }

    async fn carry(&mut self, mut connection: Connection) -> End {
        let (dialler, state) = (self.dialler, self.dialler.state);
        self.sent.retain(|_, job| !job.done.is_closed());
        self.sent.values().for_each(|job| connection.send(&job.request));
        // Silence counts from the last message, or from when the replica began to owe one.
        let (mut silent_since, mut pinged) = (Instant::now(), None);
        let mut renew_at = silent_since + jittered(RENEWAL);
        let mut successor = pin!(Fuse::terminated());
        let mut timer = pin!(sleep(Duration::ZERO));
        loop {
            let is_idle = self.sent.is_empty();
            let due = match pinged {
                Some(pinged) => pinged + PING_TIMEOUT,
                None if !is_idle => silent_since + PING_AFTER,
                None if self.stays_open => silent_since + IDLE,
                None => self.last_job.map_or(silent_since, |last| last + IDLE),
            };
            let due = if successor.is_terminated() { due.min(renew_at) } else { due };
            timer.as_mut().reset(due);
            tokio::select! {
                // After a stall of our own, what has arrived must be read before any timer counts.
                biased;
                exchanged = connection.exchange(true) => {
                    let Ok(responses) = exchanged.and_then(|()| receive_all(&mut connection)) else {
                        return End::Lost;
                    };
                    for response in responses {
                        (silent_since, pinged) = (Instant::now(), None);
                        if response.is_declined && !state.is_declined.swap(true, Relaxed) {
                            renew_at = renew_at.min(silent_since + jittered(DECLINED_FOR));
                        }
                        self.finish(response);
                    }
                }
                Some(job) = self.jobs.recv() => {
                    if is_idle {
                        silent_since = Instant::now();
                    }
                    connection.send(self.enrol(job));
                    while let Ok(job) = self.jobs.try_recv() {
                        connection.send(self.enrol(job));
                    }
                }
                dialled = &mut successor => match dialled {
                    Ok(next) => return End::Replaced(next),
                    Err(_) => {
                        state.is_declined.store(false, Relaxed);
                        renew_at = Instant::now() + jittered(RENEWAL);
                    }
                },
                () = &mut timer => match pinged {
                    _ if due == renew_at => successor.set(dialler.dial().fuse()),
                    Some(_) => return End::Lost,
                    None if is_idle && !self.stays_open => return End::Idle,
                    None => {
                        connection.send(&Request::default());
                        pinged = Some(Instant::now());
                    }
                },
            }
        }
    }

    fn enrol(&mut self, mut job: Job) -> &Request {
        self.last_id += 1;
        self.last_job = Some(Instant::now());
        job.request.id = self.last_id;
        &self.sent.entry(self.last_id).or_insert(job).request
    }

    fn finish(&mut self, response: Response) {
        if let Some(status) = &response.status {
            self.dialler.learn(status);
        } else if let Some(job) = self.sent.remove(&response.id) {
            _ = job.done.send(response);
        }
    }
}

fn receive_all(connection: &mut Connection) -> std::io::Result<Vec<Response>> {
    std::iter::from_fn(|| connection.receive().transpose()).collect()
}

/// Adds jitter, so that nodes which started together do not stay in step.
fn jittered(span: Duration) -> Duration {
    span.mul_f64(rand::random_range(0.5..1.0))
}
