//! A node's handle on the central replicas.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use portolan_upstream::lock;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use crate::dial::{Dialler, Directory, Locate};
use crate::link::Link;
use crate::message::{Request, Response};
use crate::state::{Job, Reason, Room, State};

/// Relays queries until it is dropped.
pub struct Central {
    /// The queue is bounded by [`Room`].
    jobs: mpsc::UnboundedSender<Job>,
    state: Arc<State>,
    task: AbortHandle,
}

/// A query that has been handed to the relay.
pub struct Relayed {
    response: oneshot::Receiver<Response>,
    state: Arc<State>,
}

impl Central {
    /// Begins to look for a replica. Unless it `stays_open`, an idle connection is closed.
    pub fn start(directory: Directory, locate: Locate, stays_open: bool, runtime: &Handle) -> Self {
        let state = Arc::<State>::default();
        *lock(&state.service) = directory.first_address.map(|ip| (ip, directory.port).into());
        let (jobs, queue) = mpsc::unbounded_channel();
        let shared = state.clone();
        let task = runtime.spawn(async move {
            let dialler = Dialler { directory, locate, state: &shared };
            Link::new(&dialler, queue, stays_open).run().await;
        });
        Self { jobs, state, task: task.abort_handle() }
    }

    /// False while no replica can be reached, or none accepts this node.
    #[inline]
    pub fn is_up(&self) -> bool {
        !self.state.is_down.load(Relaxed)
    }

    /// Whether a replica has just said that its view of the cluster is no newer than ours.
    #[inline]
    pub fn is_cut_off_too(&self) -> bool {
        self.state.is_declined.load(Relaxed)
    }

    /// Whether a replica has ever accepted this node.
    pub fn was_accepted(&self) -> bool {
        self.state.was_accepted.load(Relaxed)
    }

    /// Whether the replicas seem to be running, but out of this node's reach: they refuse it, or their
    /// Service has long been silent, as when it has moved.
    pub fn is_shut_out(&self) -> bool {
        self.state.is_shut_out.load(Relaxed)
    }

    /// The Service's address, for other node servers that ask.
    pub fn service(&self) -> Option<SocketAddr> {
        *lock(&self.state.service)
    }

    /// Sends `request` on behalf of `client`.
    pub fn ask(&self, client: SocketAddr, request: Request) -> Relayed {
        let (done, response) = oneshot::channel();
        if let Some(room) = Room::take(&self.state, client.ip()).filter(|_| self.is_up()) {
            let request = Request { client: Some(client.into()), ..request };
            _ = self.jobs.send(Job { request, done, _room: room });
        }
        Relayed { response, state: self.state.clone() }
    }

    /// Counts a query whose client got a replica's reply.
    pub fn count(&self, reason: Reason) {
        self.state.relayed[reason as usize].fetch_add(1, Relaxed);
    }

    /// How many have been counted for `reason`.
    pub fn total(&self, reason: Reason) -> u64 {
        self.state.relayed[reason as usize].load(Relaxed)
    }

    /// How many queries were to be relayed, and reached no replica.
    pub fn failures(&self) -> u64 {
        self.state.failures.load(Relaxed)
    }
}

impl Drop for Central {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Relayed {
    /// `None` if no replica answered. It may be cancelled, but not called again once it has ended.
    pub async fn response(&mut self) -> Option<Response> {
        let response = (&mut self.response).await;
        response.inspect_err(|_| _ = self.state.failures.fetch_add(1, Relaxed)).ok()
    }
}
