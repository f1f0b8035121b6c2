//! A stand-in for the resolver outside the cluster, which answers from a list over UDP and TCP.

mod zone;

use std::collections::HashMap;
use std::net::{Shutdown, SocketAddr, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use portolan_wire::{Answer, MAX_MESSAGE, Query};
use socket2::{Domain, Socket};

use self::zone::Zone;
use crate::lookups::{read_framed, write_framed};
use crate::sandbox;

/// Serves until dropped. A name that is not in its list gets NXDOMAIN, and a cycle of
/// aliases SERVFAIL.
pub struct Upstream {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    sockets: [Socket; 2],
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    stopped: AtomicBool,
}

#[derive(Default)]
struct State {
    zone: Zone,
    script: Option<Script>,
    /// How often each question has come since the script was set, and when it first did.
    history: HashMap<String, (usize, Instant)>,
    asked: Vec<String>,
    silent: bool,
    delay: Duration,
}

/// Decides what becomes of each reply. See [`Upstream::set_script`].
pub type Script = fn(&mut Exchange<'_>);

/// A query, and the reply that it will get unless a [`Script`] changes it.
pub struct Exchange<'a> {
    pub query: Query<'a>,
    pub over_tcp: bool,
    /// How often this question has come since the script was set, this time included.
    pub times_asked: usize,
    pub since_first_asked: Duration,
    pub answer: Answer,
    /// The size that the reply is cut to.
    pub room: usize,
    /// Sets TC, even though everything fits.
    pub truncated: bool,
    pub silent: bool,
    /// Holds up this reply, and no other.
    pub delay: Duration,
}

impl Upstream {
    /// Listens on a new port. `zone` has a record a line: `www.example. 300 IN A 192.0.2.1`.
    pub fn start(zone: &str) -> Result<Self> {
        Self::start_at(sandbox::address(), zone)
    }

    /// Listens on `address`, such as [`sandbox::NAMESERVER`], even beside a server on `:53`.
    pub fn start_at(address: SocketAddr, zone: &str) -> Result<Self> {
        sandbox::logs()?;
        let sockets = [bind(address, socket2::Type::DGRAM)?, bind(address, socket2::Type::STREAM)?];
        sockets[1].listen(128)?;
        let (udp, tcp) = (sockets[0].try_clone()?, sockets[1].try_clone()?);
        let upstream = Self { address, shared: Arc::default(), sockets };
        upstream.set_zone(zone)?;

        let shared = upstream.shared.clone();
        thread::spawn(move || shared.serve_udp(&Arc::new(udp.into())));
        let shared = upstream.shared.clone();
        thread::spawn(move || {
            while let Ok((stream, _)) = tcp.accept() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve_tcp(stream.into()));
            }
        });
        Ok(upstream)
    }

    pub fn set_zone(&self, zone: &str) -> Result<()> {
        self.shared.state().zone = Zone::parse(zone)?;
        Ok(())
    }

    /// Has `script` see each exchange from now on, and change its reply.
    pub fn set_script(&self, script: Script) {
        let mut state = self.shared.state();
        state.script = Some(script);
        state.history.clear();
    }

    /// Refuses new TCP connections, and goes on with UDP.
    pub fn refuse_tcp(&self) -> Result<()> {
        Ok(self.sockets[1].shutdown(Shutdown::Read)?)
    }

    /// Refuses UDP queries and new TCP connections, as a closed port does.
    pub fn close(&self) -> Result<()> {
        // The kernel refuses a connected socket's datagrams from any other peer.
        self.sockets[0].connect(&sandbox::address().into())?;
        self.refuse_tcp()
    }

    /// While silent, it takes queries and answers none.
    pub fn set_silent(&self, silent: bool) {
        self.shared.state().silent = silent;
    }

    /// Makes each reply take this long, one after another.
    pub fn set_delay(&self, delay: Duration) {
        self.shared.state().delay = delay;
    }

    /// Every question so far, in lower case but for the type: `www.example. A`.
    pub fn asked(&self) -> Vec<String> {
        self.shared.state().asked.clone()
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        for socket in &self.sockets {
            // Wakes the thread that waits on it.
            let _ = socket.shutdown(Shutdown::Read);
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the state panics")
    }

    fn is_running(&self) -> bool {
        !self.stopped.load(Ordering::Relaxed)
    }

    /// Passes the reply to `send`, if there is one, when it is due.
    fn reply(&self, message: &[u8], over_tcp: bool, send: impl FnOnce(&[u8]) + Send + 'static) {
        let exchange = self.state().exchange(message, over_tcp);
        let delay = self.state().delay;
        thread::sleep(delay);
        let Some(exchange) = exchange.filter(|exchange| !exchange.silent) else { return };
        let (reply, delay) = (exchange.write(), exchange.delay);
        if delay.is_zero() {
            return send(&reply);
        }
        thread::spawn(move || {
            thread::sleep(delay);
            send(&reply);
        });
    }

    fn serve_udp(&self, socket: &Arc<UdpSocket>) {
        let mut message = [0; 4096];
        while self.is_running() {
            if socket.peek(&mut [0]).is_ok()
                && self.is_running()
                && let Ok((len, client)) = socket.recv_from(&mut message)
            {
                let socket = socket.clone();
                self.reply(&message[..len], false, move |reply| _ = socket.send_to(reply, client));
            }
        }
    }

    fn serve_tcp(&self, stream: TcpStream) -> Result<()> {
        let stream = Arc::new(stream);
        loop {
            let message = read_framed(&mut &*stream)?;
            if !self.is_running() {
                return Ok(());
            }
            let stream = stream.clone();
            self.reply(&message, true, move |reply| _ = write_framed(&mut &*stream, reply));
        }
    }
}

impl State {
    fn exchange<'a>(&mut self, message: &'a [u8], over_tcp: bool) -> Option<Exchange<'a>> {
        let query = Query::parse(message).ok()?;
        let (name, qtype) = (query.question.name, query.question.qtype);
        let question = format!("{} {qtype}", name.to_lowercase());
        self.asked.push(question.clone());
        let (times_asked, first) = self.history.entry(question).or_insert((0, Instant::now()));
        *times_asked += 1;
        let mut answer = Answer::default();
        answer.recursion_available = true;
        self.zone.resolve(name, qtype, &mut answer);
        let mut exchange = Exchange {
            room: if over_tcp { MAX_MESSAGE } else { query.udp_size().into() },
            query,
            over_tcp,
            times_asked: *times_asked,
            since_first_asked: first.elapsed(),
            answer,
            truncated: false,
            silent: self.silent,
            delay: Duration::ZERO,
        };
        self.script.inspect(|script| script(&mut exchange));
        Some(exchange)
    }
}

impl Exchange<'_> {
    fn write(&self) -> Vec<u8> {
        const TC_IN_THIRD_BYTE: u8 = 0x02;
        let (mut fitted, mut reply) = (Answer::default(), Vec::new());
        fitted.reset(self.room);
        fitted.rcode = self.answer.rcode;
        fitted.recursion_available = self.answer.recursion_available;
        self.answer.records().all(|record| fitted.push(record));
        self.query.write_reply(&fitted, &mut reply);
        reply[2] |= if self.truncated { TC_IN_THIRD_BYTE } else { 0 };
        reply
    }
}

fn bind(address: SocketAddr, kind: socket2::Type) -> Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    socket.set_reuse_port(true)?;
    socket.bind(&address.into()).with_context(|| format!("cannot listen on {address}"))?;
    Ok(socket)
}
