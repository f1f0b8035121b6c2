//! A central replica's end of a relay: it answers each query as if its client had asked directly.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use portolan_engine::{Batch, Client, Observer, Transport, is_newer};
use portolan_relay::{Connection, Request, Response, Status, read_greeting};
use portolan_wire::split_message;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::shared::Shared;
use crate::connections::Slot;
use crate::observe::Observers;

/// A node with this much unsent is not read until it drains.
const MAX_UNSENT: usize = 64 * 1024;

/// A node pings a connection that it keeps open every 10 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// How often a node is told if the replicas' Service has moved. It must know before this replica
/// stops, and a busy node never pings.
const STATUS_CHECK: Duration = Duration::from_secs(2);

/// Whether these first bytes of a connection are a node's greeting.
pub fn is_greeting(received: &[u8]) -> bool {
    split_message(received).is_some_and(|(message, _)| read_greeting(message).is_some())
}

/// Serves a connection whose first bytes, which have been `received`, are a greeting.
pub async fn serve(stream: &TcpStream, received: &[u8], slot: &Slot, shared: Arc<Shared>) {
    let (Ok(peer), Ok(local)) = (stream.peer_addr(), stream.local_addr()) else { return };
    let Some((greeting, rest)) = split_message(received) else { return };
    let service = read_greeting(greeting).unwrap_or_default();
    let role = shared.shell.role.clone();
    let peer = peer.ip().to_canonical();
    let is_accepted = role.is_node_server(peer);
    let status = || role.status(is_accepted, service);
    let mut connection = Connection::new(stream, rest);
    let told = status();
    connection.send(&Response::from(told.clone()));
    if is_accepted {
        let mut node = Node { connection, peer, local, told, waiting: FuturesUnordered::new() };
        _ = node.serve(&status, slot, shared).await;
    } else {
        _ = timeout(Duration::from_secs(1), connection.exchange(false)).await;
    }
}

struct Node<'a> {
    connection: Connection<&'a TcpStream>,
    peer: IpAddr,
    local: SocketAddr,
    /// The status that the node is known to have.
    told: Status,
    /// Bounded by the resolvers' own limit on work in flight.
    waiting: FuturesUnordered<BoxFuture<'static, Response>>,
}

impl Node<'_> {
    /// The node sends to another replica whatever is unanswered when this ends.
    async fn serve(
        &mut self,
        status: &(dyn Fn() -> Status + Sync),
        slot: &Slot,
        mut shared: Arc<Shared>,
    ) -> io::Result<()> {
        let mut retired = pin!(shared.clone().successor(self.local));
        let mut evicted = pin!(slot.evicted());
        let mut idle = pin!(sleep(IDLE_TIMEOUT));
        let mut status_check = pin!(sleep(STATUS_CHECK));
        loop {
            let may_read = self.connection.unsent() < MAX_UNSENT;
            tokio::select! {
                biased;
                successor = &mut retired => {
                    let Some(successor) = successor else { return Ok(()) };
                    shared = successor;
                    retired.set(shared.clone().successor(self.local));
                }
                () = &mut evicted => return Ok(()),
                () = &mut status_check => {
                    status_check.set(sleep(STATUS_CHECK));
                    let status = status();
                    if status != self.told {
                        self.told = status.clone();
                        self.connection.send(&Response::from(status));
                    }
                }
                Some(response) = self.waiting.next() => self.connection.send(&response),
                exchanged = self.connection.exchange(may_read) => {
                    exchanged?;
                    // A tenant's pod may have connected from the address that a node's had just left.
                    if !shared.shell.role.is_node_server(self.peer) {
                        return Ok(());
                    }
                    let now = Instant::now();
                    self.answer(status, &shared, now)?;
                    slot.touch(now);
                    idle.as_mut().reset((now + IDLE_TIMEOUT).into());
                }
                () = &mut idle => return Ok(()),
            }
        }
    }

    /// Handles the requests that have been read.
    fn answer(
        &mut self,
        status: &dyn Fn() -> Status,
        shared: &Shared,
        now: Instant,
    ) -> io::Result<()> {
        let pipeline = &shared.service.load().pipeline;
        let is_shareable = pipeline.treats_clients_alike();
        Observers::with_local_worker(|worker| {
            let mut batch = Batch::new(pipeline, worker, now);
            while self.connection.unsent() < MAX_UNSENT
                && let Some(request) = self.connection.receive::<Request>()?
            {
                let Some(address) = request.client.and_then(|client| client.get()) else {
                    self.connection.send(&Response::from(status()));
                    continue;
                };
                let cut_off_for = request.cut_off_seconds.map(Duration::from_secs);
                let is_declined =
                    cut_off_for.is_some_and(|span| !is_newer(pipeline.currency(), span));
                let mut response =
                    Response { id: request.id, is_shareable, is_declined, ..Response::default() };
                let transport = if request.is_stream { Transport::Tcp } else { Transport::Udp };
                let client = Client::new(address, self.local.ip(), transport);
                let handle = || batch.handle(&request.query, &client, &mut response.reply);
                match (!is_declined).then(handle).flatten() {
                    None => self.connection.send(&response),
                    Some(query) => {
                        let reply = query.reply().map(move |reply| Response { reply, ..response });
                        self.waiting.push(reply.boxed());
                    }
                }
            }
            Ok(())
        })
    }
}
