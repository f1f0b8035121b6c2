//! Sockets to upstreams, and the matching of replies to the queries that wait on one.

mod stream;
mod tls;
mod udp;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::Mutex;

use portolan_wire::{ADVERTISED_SIZE, Answer, Edns, Query, Rcode, Reply};
use tokio::sync::oneshot;

pub(crate) use self::stream::Streams;
pub(crate) use self::tls::{TlsClient, tls_config};
pub(crate) use self::udp::Ports;
use crate::key::Key;
use crate::{Fault, lock};

/// A quarter of the ids, so that a free one is found at once.
const MAX_WAITING: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub edns: bool,
    pub recursion_desired: bool,
}

pub(crate) enum Heard {
    Answer(Answer),
    /// Truncated, or cut off without saying so.
    Incomplete,
    /// FORMERR with no question, from a server that predates EDNS. It is never passed on.
    BareFormerr,
}

type Outcome = Result<Heard, Fault>;

/// The queries that wait on one socket, by id.
#[derive(Default)]
struct Waiting(Mutex<HashMap<u16, Waiter, foldhash::fast::RandomState>>);

struct Waiter {
    key: Key,
    edns: bool,
    outcome: Option<oneshot::Sender<Outcome>>,
}

/// Holds an id until it is dropped.
struct Ticket<'a> {
    waiting: &'a Waiting,
    id: u16,
    outcome: oneshot::Receiver<Outcome>,
}

impl Waiting {
    /// Takes a random id, and appends the query to `message`.
    fn enter(&self, key: &Key, style: Style, message: &mut Vec<u8>) -> io::Result<Ticket<'_>> {
        let (sender, outcome) = oneshot::channel();
        let mut waiters = lock(&self.0);
        if waiters.len() >= MAX_WAITING {
            return Err(io::Error::other("too many queries wait on one socket"));
        }
        let id = loop {
            let id = rand::random();
            if let Entry::Vacant(place) = waiters.entry(id) {
                place.insert(Waiter { key: key.clone(), edns: style.edns, outcome: Some(sender) });
                break id;
            }
        };
        let request = key.request();
        let edns = Edns { udp_size: ADVERTISED_SIZE, version: 0, dnssec_ok: request.dnssec_ok };
        let query = Query {
            id,
            opcode: 0,
            recursion_desired: style.recursion_desired,
            // Some of the clients that share the answer may want to know (RFC 6840, 5.7).
            authentic_data: style.edns,
            checking_disabled: request.checking_disabled,
            question: request.question,
            edns: style.edns.then_some(edns),
        };
        query.write(message);
        Ok(Ticket { waiting: self, id, outcome })
    }

    /// Hands `message` to the query that it answers, and says whether there was one.
    fn deliver(&self, message: &[u8]) -> bool {
        let Ok(reply) = Reply::parse(message) else { return false };
        let claim = |waiter: &mut Waiter| {
            let matches = match reply.question {
                Some(question) => question == waiter.key.request().question,
                None => waiter.edns && reply.rcode == Rcode::FORMERR,
            };
            waiter.outcome.take_if(|_| matches)
        };
        let Some(outcome) = lock(&self.0).get_mut(&reply.id).and_then(claim) else { return false };
        _ = outcome.send(Ok(match reply.question {
            None => Heard::BareFormerr,
            Some(_) if reply.truncated => Heard::Incomplete,
            Some(_) => reply.read_answer().map_or(Heard::Incomplete, Heard::Answer),
        }));
        true
    }

    fn fail_all(&self, fault: &Fault) {
        for outcome in lock(&self.0).values_mut().filter_map(|waiter| waiter.outcome.take()) {
            _ = outcome.send(Err(fault.clone()));
        }
    }

    fn len(&self) -> usize {
        lock(&self.0).len()
    }
}

impl Ticket<'_> {
    async fn outcome(&mut self) -> Outcome {
        (&mut self.outcome).await.unwrap_or(Err(Fault::Closed))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.waiting.0).remove(&self.id);
    }
}
