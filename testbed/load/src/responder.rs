//! Two servers that do next to nothing: an echo, and an upstream that knows every name.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use portolan_udp::{Inbox, Outbox, ReturnPath, Socket};

use crate::check::{print, split_question};

/// Sends each datagram back, marked as a response, through the same sockets as Portolan's.
pub fn echo(address: SocketAddr) -> io::Result<()> {
    serve(&Socket::bind(address)?, &AtomicBool::new(false), |_, query, reply| {
        let start = reply.len();
        reply.extend_from_slice(query);
        if let Some(flags) = reply.get_mut(start + 2) {
            *flags |= 0x80;
        }
    })
}

/// The zones whose names the upstream answers late, in wire form, and how late.
const LATE: [(&[u8], Duration); 2] = [
    (b"\x04near\x07example\0", Duration::from_millis(20)),
    (b"\x04slow\x07example\0", Duration::from_millis(1500)),
];

/// The zone whose names it never answers.
const SILENT: &[u8] = b"\x06silent\x07example\0";

/// A resolver in which every name has one A record. It stops when dropped.
///
/// It takes 20 ms under `near.example`, 1.5 s under `slow.example`, and for ever under `silent.example`.
pub struct Upstream {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    socket: Socket,
    queries: AtomicU64,
    silent: AtomicBool,
    stopped: AtomicBool,
}

impl Upstream {
    pub fn start(address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::bind(address)?;
        let address = socket.as_std().local_addr()?;
        let (queries, silent, stopped) = Default::default();
        let shared = Arc::new(Shared { socket, queries, silent, stopped });
        let this = Self { address, shared: shared.clone() };
        thread::spawn(move || {
            let late = LATE.map(|(zone, delay)| (zone, send_later(shared.clone(), delay)));
            serve(&shared.socket, &shared.stopped, |path, query, reply| {
                shared.queries.fetch_add(1, Relaxed);
                let Some((question, _)) = split_question(query) else { return };
                let name = &question[..question.len() - 4];
                if shared.silent.load(Relaxed) || name.ends_with(SILENT) {
                    return;
                }
                match late.iter().find(|(zone, _)| name.ends_with(zone)) {
                    Some((_, queue)) => _ = queue.send((Instant::now(), path, query.to_vec())),
                    None => resolve(query, reply),
                }
            })
        });
        Ok(this)
    }

    pub fn set_silent(&self, silent: bool) {
        self.shared.silent.store(silent, Relaxed);
    }

    pub fn queries(&self) -> u64 {
        self.shared.queries.load(Relaxed)
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Relaxed);
        self.shared.socket.retire();
    }
}

/// Answers each query `delay` after it came, until the queue is dropped.
fn send_later(
    shared: Arc<Shared>,
    delay: Duration,
) -> mpsc::Sender<(Instant, ReturnPath, Vec<u8>)> {
    let (queue, queries) = mpsc::channel::<(Instant, _, Vec<u8>)>();
    thread::spawn(move || {
        for (came, path, query) in queries {
            thread::sleep(delay.saturating_sub(came.elapsed()));
            let mut reply = Vec::new();
            resolve(&query, &mut reply);
            _ = shared.socket.send(path, &reply);
        }
    });
    queue
}

/// The address that the upstream gives to a name, in wire form.
pub(crate) fn outside_address(name: &[u8]) -> Ipv4Addr {
    let [low, middle, ..] = print(0, name).to_le_bytes();
    Ipv4Addr::new(198, 18, middle, low)
}

fn resolve(query: &[u8], reply: &mut Vec<u8>) {
    const A: &[u8] = b"\xc0\x0c\0\x01\0\x01\0\0\x0e\x10\0\x04";
    const SOA: &[u8] = b"\x07example\0\0\x06\0\x01\0\0\x0e\x10\0\x16\0\0\
                         \0\0\0\x01\0\0\x0e\x10\0\0\x0e\x10\0\0\x0e\x10\0\0\x0e\x10";
    let Some((question, _)) = split_question(query) else { return };
    let name = question.strip_suffix(b"\0\x01\0\x01");
    let (answers, authorities) = (name.is_some().into(), name.is_none().into());
    reply.extend_from_slice(&query[..2]);
    reply.extend_from_slice(&[0x81, 0x80, 0, 1, 0, answers, 0, authorities, 0, 0]);
    reply.extend_from_slice(question);
    match name {
        Some(name) => reply.extend(A.iter().chain(&outside_address(name).octets())),
        None => reply.extend_from_slice(SOA),
    }
}

fn serve(
    socket: &Socket,
    stopped: &AtomicBool,
    respond: impl Fn(ReturnPath, &[u8], &mut Vec<u8>),
) -> io::Result<()> {
    let (mut inbox, mut outbox) = (Inbox::new(512), Outbox::default());
    while !stopped.load(Relaxed) {
        inbox.receive(socket)?;
        for query in inbox.datagrams() {
            outbox.push(socket, query.path, |reply| respond(query.path, query.bytes, reply));
        }
        outbox.send(socket);
    }
    Ok(())
}
