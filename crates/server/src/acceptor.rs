//! A listening TCP socket.
//!
//! Closing one resets the connections in its backlog. So it outlives a reload for as long as any
//! listener serves its address, and otherwise empties its backlog before it closes.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::drain::Busy;
use super::shared::Shared;
use super::tcp;
use crate::connections;

/// How long a retired socket still accepts, for handshakes that had already begun.
const HANDSHAKE_GRACE: Duration = Duration::from_millis(100);

/// Accepts connections for a listener, until it is retired or dropped.
pub struct Acceptor {
    address: SocketAddr,
    /// The listener that gets new connections, or `None` once the socket is retired.
    target: watch::Sender<Option<Arc<Shared>>>,
    task: JoinHandle<()>,
}

impl Acceptor {
    pub(super) fn open(listener: &Arc<Shared>) -> io::Result<Self> {
        let _entered = listener.shell.runtime.enter();
        let socket = connections::listen(listener.address)?;
        let (target, updates) = watch::channel(Some(listener.clone()));
        let busy = listener.shell.begin_work();
        let task = tokio::spawn(accept(socket, listener.clone(), updates, busy));
        Ok(Self { address: listener.address, target, task })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.task.is_finished()
    }

    /// Gives new connections to `listener`. With none, the socket retires.
    pub(super) fn hand_to(&self, listener: Option<Arc<Shared>>) {
        self.target.send_replace(listener);
    }
}

async fn accept(
    socket: TcpListener,
    mut listener: Arc<Shared>,
    mut updates: watch::Receiver<Option<Arc<Shared>>>,
    _busy: Busy,
) {
    loop {
        let changed = accept_until(&socket, &listener, updates.changed()).await;
        match changed.ok().and_then(|()| updates.borrow_and_update().clone()) {
            Some(next) => listener = next,
            None => break,
        }
    }
    accept_until(&socket, &listener, tokio::time::sleep(HANDSHAKE_GRACE)).await;
}

/// Returns only when `stop` has completed and the backlog is empty.
async fn accept_until<T>(
    socket: &TcpListener,
    listener: &Arc<Shared>,
    stop: impl Future<Output = T>,
) -> T {
    let mut stop = std::pin::pin!(stop);
    loop {
        let (stream, peer, slot) = tokio::select! {
            biased;
            accepted = listener.connections().accept(socket) => accepted,
            outcome = &mut stop => return outcome,
        };
        tokio::spawn(tcp::serve(stream, peer, slot, listener.clone(), listener.shell.begin_work()));
    }
}
