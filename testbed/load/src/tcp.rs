//! Loads a server with pipelined queries on one connection, as a node-local cache does.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use portolan_wire::{frame, split_message};

use crate::flight::{Flight, PATIENCE, Tally};
use crate::questions::Questions;
use crate::udp::yield_until;

const POLL_EVERY: Duration = Duration::from_micros(5);

/// Keeps up to `window` queries in flight for `time`. If the server hangs up, as some do after a
/// number of queries, it goes on with a new connection, and those in flight count for nothing.
pub fn run(
    server: SocketAddr,
    questions: &mut dyn Questions,
    window: usize,
    time: Duration,
) -> io::Result<Tally> {
    let mut flight = Flight::new(false);
    let deadline = flight.started + time;
    loop {
        let stream = TcpStream::connect_timeout(&server, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let Err(error) = converse(&stream, questions, window, deadline, &mut flight) else { break };
        if ![ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset].contains(&error.kind()) {
            return Err(error);
        }
        flight.abandon();
        flight.tally.hang_ups += 1;
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok(flight.tally)
}

/// Sends one window at least.
fn converse(
    mut stream: &TcpStream,
    questions: &mut dyn Questions,
    window: usize,
    deadline: Instant,
    flight: &mut Flight,
) -> io::Result<()> {
    let (mut outgoing, mut incoming, mut filled) = (Vec::new(), vec![0; 1 << 17], 0);
    let (mut now, mut asking) = (Instant::now(), true);
    while asking || flight.len() > 0 {
        if asking && flight.len() <= window - window.div_ceil(4) {
            while flight.len() < window {
                let (query, expected) = questions.next();
                frame(&mut outgoing, |out| {
                    out.extend_from_slice(&flight.depart(expected, now));
                    out.extend_from_slice(&query[2..]);
                });
            }
        }
        if !outgoing.is_empty() {
            // After a hang-up the replies that came before it must still be read.
            let written = unless_blocked(stream.write(&outgoing)).unwrap_or(Some(outgoing.len()));
            outgoing.drain(..written.unwrap_or(0));
        }
        let read = unless_blocked(stream.read(&mut incoming[filled..]))?;
        now = Instant::now();
        match read {
            Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Some(len) => {
                let end = filled + len;
                filled = take_replies(&incoming[..end], flight, now);
                incoming.copy_within(end - filled..end, 0);
                flight.tally.elapsed = now - flight.started;
            }
            None => {
                flight.expire(now);
                yield_until(now + POLL_EVERY);
            }
        }
        asking = now < deadline;
    }
    Ok(())
}

/// Returns how many bytes are left over.
fn take_replies(mut bytes: &[u8], flight: &mut Flight, now: Instant) -> usize {
    while let Some((reply, rest)) = split_message(bytes) {
        flight.arrive(reply, now);
        bytes = rest;
    }
    bytes.len()
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
