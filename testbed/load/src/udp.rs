//! Loads a server on loopback over UDP. No query is sent twice.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use portolan_udp::{BATCH, Inbox, Socket};
use portolan_wire::{Rcode, Reply, Type};
use socket2::SockRef;

use crate::flight::{Flight, Tally};
use crate::questions::{Questions, query};
use crate::sender::Sender;

/// Polling harder than this slows the server, by taking the cache lines of the socket it sends to.
const POLL_EVERY: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// As fast as the server answers, with up to this many in flight. Takes a whole core.
    Window(usize),
    /// This many a second, evenly, and timed from when each was due. Takes a whole core.
    Timed(f64),
    /// This many a second, sleeping in between.
    Background(f64),
}

/// Asks for as long as `go_on` says, given the time so far, and then waits for the last replies.
pub fn run(
    server: SocketAddr,
    questions: &mut dyn Questions,
    pace: Pace,
    go_on: &dyn Fn(Duration) -> bool,
) -> io::Result<Tally> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    SockRef::from(&socket).set_recv_buffer_size(4 << 20)?;
    // A generator that slept in the socket would make the server pay for waking it.
    socket.set_nonblocking(true)?;
    let (socket, mut inbox) = (Socket::from(socket), Inbox::new(4096));
    let mut sender = Sender::new(server);
    let mut flight = Flight::new(!matches!(pace, Pace::Window(_)));
    let (mut asked, mut asking) = (0u64, true);

    while asking || flight.len() > 0 {
        let now = Instant::now();
        let elapsed = now - flight.started;
        asking = asking && go_on(elapsed);
        let due = match pace {
            _ if !asking || flight.is_full() => 0,
            // Topping up by quarters keeps the sends large and the server's queue long.
            Pace::Window(size) if flight.len() > size - size / 4 => 0,
            Pace::Window(size) => (size - flight.len()) as u64,
            Pace::Timed(rate) | Pace::Background(rate) => {
                ((elapsed.as_secs_f64() * rate).ceil() as u64 - asked).min(BATCH as u64)
            }
        };
        for _ in 0..due {
            let sent = match pace {
                Pace::Timed(rate) => flight.started + Duration::from_secs_f64(asked as f64 / rate),
                _ => now,
            };
            let (query, expected) = questions.next();
            sender.queue(flight.depart(expected, sent), query);
            asked += 1;
        }
        sender.send(socket.as_std())?;

        let received = match inbox.receive(&socket) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            result => result?,
        };
        if received > 0 {
            let now = Instant::now();
            inbox.datagrams().for_each(|reply| flight.arrive(reply.bytes, now));
            flight.tally.elapsed = now - flight.started;
        }
        if received < BATCH {
            flight.expire(now);
            pause(pace, now);
        }
    }
    Ok(flight.tally)
}

fn pause(pace: Pace, last_poll: Instant) {
    match pace {
        Pace::Window(_) => yield_until(last_poll + POLL_EVERY),
        Pace::Timed(_) => {}
        Pace::Background(_) => thread::sleep(Duration::from_millis(2)),
    }
}

/// Stays awake, but lets the upstream and the API server have the core.
pub(crate) fn yield_until(deadline: Instant) {
    while Instant::now() < deadline {
        thread::yield_now();
    }
}

/// Asks once for the A records of `name`.
pub fn lookup(
    server: SocketAddr,
    name: &str,
    timeout: Duration,
) -> io::Result<(Rcode, Vec<IpAddr>)> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.set_read_timeout(Some(timeout))?;
    socket.connect(server)?;
    socket.send(&query(name, Type::A))?;
    let mut buffer = [0; 512];
    let len = socket.recv(&mut buffer)?;
    let answer = Reply::parse(&buffer[..len]).and_then(|reply| reply.read_answer());
    let answer = answer.map_err(io::Error::other)?;
    Ok((answer.rcode, answer.records().filter_map(|record| record.address()).collect()))
}
