//! Gives each heavy sender a socket of its own, so that the kernel drops only its queries.
//!
//! Further threads read those sockets in turn, a batch from each. The workers go back to sleeping
//! in their own sockets, so a quiet client's query wakes one at once.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use portolan_udp::{BUFFER_BYTES, ReturnPath, Socket};
use rustix::event::{Timespec, epoll};
use tracing::warn;

use super::queue::Queue;
use super::{UdpWorker, backlog};
use crate::lock;
use crate::shared::Shared;

/// Further heavy senders stay in the workers' sockets.
const MAX_QUEUES: usize = 64;

/// The queues share one worker's amount of buffer, which counts as the pod's memory. Each gets at
/// least this much.
const MIN_BUFFER_BYTES: usize = 64 << 10;

const REVIEW_INTERVAL: Duration = Duration::from_millis(200);

/// The pause after the kernel has refused a queue.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The heavy senders of all listeners.
#[derive(Default)]
pub struct HeavySenders {
    /// Replaced only while `state` is locked.
    queues: ArcSwap<Vec<Arc<Queue>>>,
    state: Mutex<State>,
    has_panicked: AtomicBool,
}

#[derive(Default)]
struct State {
    epoll: Option<Arc<OwnedFd>>,
    threads: usize,
    last_id: u64,
    last_refusal: Option<Instant>,
}

impl State {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl HeavySenders {
    /// Gives the sender of `path` a queue, unless it has one. `socket` is where it was found.
    #[cold]
    pub fn separate(self: &Arc<Self>, path: ReturnPath, socket: &Socket, listener: &Arc<Shared>) {
        let local = (path.local.unwrap_or(listener.address.ip()), listener.address.port()).into();
        let (mut state, sender) = (lock(&self.state), path.peer.ip());
        let queues = self.queues.load();
        if queues.len() >= MAX_QUEUES
            || queues.iter().any(|queue| (queue.sender.ip(), queue.local) == (sender, local))
            || state.last_refusal.is_some_and(|at| at.elapsed() < RETRY_INTERVAL)
            || listener.is_retired()
        {
            return;
        }
        let opened = Queue::open(state.next_id(), path.peer, local, socket, listener);
        if let Err(error) = opened.and_then(|queue| self.add(&mut state, queue))
            && state.last_refusal.replace(Instant::now()).is_none()
        {
            warn!(
                "{sender} sends many UDP queries, and cannot be given a socket of its own: {error}. \
                 If it floods, other clients lose queries too. Check the sandbox and the routes"
            );
        }
    }

    /// Replaces each queue whose address a reload gave to another listener. The old socket cannot
    /// be kept, since Linux may prefer that listener's newer ones to it.
    pub fn follow(self: &Arc<Self>, listeners: &[Arc<Shared>]) {
        let mut state = lock(&self.state);
        for old in self.queues.load_full().iter() {
            if let Some(next) = old.successor(listeners)
                && let Ok(new) =
                    Queue::open(state.next_id(), old.sender, old.local, &old.socket, &next)
            {
                old.hand_to(&new);
                _ = self.add(&mut state, new);
            }
        }
    }

    /// The senders that have lost queries lately, and how many since their floods began.
    pub fn floods(&self) -> BTreeMap<IpAddr, u64> {
        let mut floods = BTreeMap::new();
        for queue in self.queues.load().iter().filter(|queue| queue.drops() > 0) {
            *floods.entry(queue.sender.ip().to_canonical()).or_default() += queue.drops();
        }
        floods
    }

    pub fn are_alive(&self) -> bool {
        !self.has_panicked.load(Relaxed)
    }

    /// Adds the queue, and starts the threads that read it if there are none.
    fn add(self: &Arc<Self>, state: &mut State, queue: Queue) -> io::Result<()> {
        let epoll = match &state.epoll {
            Some(epoll) => epoll.clone(),
            None => state.epoll.insert(epoll::create(epoll::CreateFlags::CLOEXEC)?.into()).clone(),
        };
        // The runtime has one thread for each worker that has a CPU to run on.
        while state.threads < queue.listener.shell.runtime.metrics().num_workers() {
            let (senders, epoll) = (self.clone(), epoll.clone());
            match thread::Builder::new().name("udp-heavy".into()).spawn(move || senders.run(&epoll))
            {
                Ok(_) => state.threads += 1,
                Err(error) if state.threads == 0 => return Err(error),
                Err(_) => break,
            }
        }
        // The list is updated first, since a thread that is woken must find the queue in it.
        let queue = Arc::new(queue);
        self.publish(self.queues.load().iter().chain([&queue]).cloned().collect());
        let id = epoll::EventData::new_u64(queue.id);
        let added = epoll::add(&*epoll, queue.socket.as_std(), id, epoll::EventFlags::IN);
        Ok(added.inspect_err(|_| self.unlist(&queue))?)
    }

    fn unlist(&self, gone: &Queue) {
        self.publish(self.queues.load().iter().filter(|it| it.id != gone.id).cloned().collect());
    }

    fn publish(&self, queues: Vec<Arc<Queue>>) {
        for queue in &queues {
            _ = queue.socket.set_buffers((BUFFER_BYTES / queues.len()).max(MIN_BUFFER_BYTES));
        }
        self.queues.store(queues.into());
    }

    /// One thread's work. It ends with the last queue.
    fn run(&self, epoll: &OwnedFd) {
        let _watch = PanicWatch(&self.has_panicked);
        portolan_udp::prefer_default_slices();
        let (mut worker, mut next_review) = (UdpWorker::new(), Instant::now());
        let timeout = Timespec::try_from(REVIEW_INTERVAL).unwrap_or_default();
        loop {
            // Asked for one event at a time, epoll goes round the sockets that are ready.
            let mut event = [MaybeUninit::uninit()];
            let ready = epoll::wait(epoll, &mut event, Some(&timeout));
            let id = ready.ok().and_then(|(events, _)| Some(events.first()?.data.u64()));
            let (queues, now) = (self.queues.load(), Instant::now());
            if let Some(queue) = queues.iter().find(|queue| Some(queue.id) == id) {
                self.serve(queue, &mut worker, epoll, now);
            }
            if now >= next_review {
                next_review = now + REVIEW_INTERVAL;
                queues.iter().for_each(|queue| queue.review(now));
            }
            if queues.is_empty() {
                let mut state = lock(&self.state);
                if self.queues.load().is_empty() {
                    state.threads -= 1;
                    return;
                }
            }
        }
    }

    fn serve(&self, queue: &Queue, worker: &mut UdpWorker, epoll: &OwnedFd, now: Instant) {
        let was_closing = queue.is_closing();
        match worker.inbox.receive(&queue.socket) {
            Ok(_) => {
                if backlog::is_full(&worker.inbox) {
                    queue.note_backlog();
                }
                worker.answer_batch(&queue.socket, &queue.listener, now);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock && was_closing => {
                let _state = lock(&self.state);
                _ = epoll::delete(epoll, queue.socket.as_std());
                self.unlist(queue);
            }
            // Another thread was quicker, or this is the ICMP error of an earlier reply.
            Err(_) => {}
        }
    }
}

struct PanicWatch<'a>(&'a AtomicBool);

impl Drop for PanicWatch<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), Relaxed);
    }
}
