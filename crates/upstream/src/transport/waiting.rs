//! Matches replies to the queries that wait on one socket.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::Mutex;

use portolan_wire::{Edns, Options, Query, Rcode, Reply};
use tokio::sync::oneshot;

use super::{Heard, Outcome, Style};
use crate::key::Key;
use crate::{Fault, lock};

/// A quarter of the ids, so that a free one is found at once.
const MAX_WAITING: usize = 1 << 14;

/// The queries that wait on one socket, by id.
#[derive(Default)]
pub(super) struct Waiting(Mutex<HashMap<u16, Waiter, foldhash::fast::RandomState>>);

struct Waiter {
    key: Key,
    /// Whether the query may be sent again without EDNS. Options from `rewrite` may choose a policy
    /// at the upstream, so they are never left out.
    may_drop_edns: bool,
    outcome: Option<oneshot::Sender<Outcome>>,
}

/// Holds an id until it is dropped.
pub(super) struct Ticket<'a> {
    waiting: &'a Waiting,
    id: u16,
    pub outcome: oneshot::Receiver<Outcome>,
}

impl Waiting {
    /// Takes a random id, and appends the query to `message`.
    pub fn enter(&self, key: &Key, style: Style, message: &mut Vec<u8>) -> io::Result<Ticket<'_>> {
        let (sender, outcome) = oneshot::channel();
        let request = key.request();
        let may_drop_edns = style.edns_size.is_some()
            && request.options.iter().all(|(code, _)| code == Options::SUBNET);
        let mut waiters = lock(&self.0);
        if waiters.len() >= MAX_WAITING {
            return Err(io::Error::other("too many queries wait on one socket"));
        }
        let id = loop {
            let id = rand::random();
            if let Entry::Vacant(place) = waiters.entry(id) {
                place.insert(Waiter { key: key.clone(), may_drop_edns, outcome: Some(sender) });
                break id;
            }
        };
        let mut options = request.options;
        let mut others;
        if !style.subnet && !options.is_empty() {
            others = options.0.to_vec();
            Options::remove(&mut others, Options::SUBNET);
            options = Options(&others);
        }
        let edns = style.edns_size.map(|udp_size| Edns {
            udp_size,
            version: 0,
            dnssec_ok: request.dnssec_ok,
        });
        let query = Query {
            id,
            opcode: 0,
            recursion_desired: style.recursion_desired && request.recursion_desired,
            // Some of the clients that share the answer may want to know (RFC 6840, 5.7).
            authentic_data: edns.is_some(),
            checking_disabled: request.checking_disabled,
            question: request.question,
            edns,
            options,
        };
        query.write(message);
        Ok(Ticket { waiting: self, id, outcome })
    }

    /// Hands `message` to the query that it answers, and says whether there was one.
    pub fn deliver(&self, message: &[u8]) -> bool {
        let Ok(reply) = Reply::parse(message) else { return false };
        let refuses_edns = match reply.rcode {
            Rcode::NOERROR | Rcode::NXDOMAIN => false,
            rcode => rcode == Rcode::FORMERR || !reply.has_edns(),
        };
        let claim = |waiter: &mut Waiter| {
            let is_refusal = waiter.may_drop_edns && refuses_edns;
            // Servers that predate EDNS may leave the question out.
            let matches = reply.question.map_or(is_refusal, |q| q == waiter.key.request().question);
            Some((waiter.outcome.take_if(|_| matches)?, is_refusal))
        };
        let Some((outcome, is_refusal)) = lock(&self.0).get_mut(&reply.id).and_then(claim) else {
            return false;
        };
        _ = outcome.send(Ok(if is_refusal {
            Heard::EdnsRefused
        } else if reply.truncated {
            Heard::Answer(reply.read_truncated().into())
        } else {
            reply.read_answer().map(Box::new).map_or(Heard::Malformed, Heard::Answer)
        }));
        true
    }

    pub fn fail(&self, id: u16, fault: Fault) {
        if let Some(outcome) = lock(&self.0).get_mut(&id).and_then(|waiter| waiter.outcome.take()) {
            _ = outcome.send(Err(fault));
        }
    }

    pub fn fail_all(&self, fault: &Fault) {
        for outcome in lock(&self.0).values_mut().filter_map(|waiter| waiter.outcome.take()) {
            _ = outcome.send(Err(fault.clone()));
        }
    }

    /// Whether every query has had its reply.
    pub fn is_answered(&self) -> bool {
        lock(&self.0).values().all(|waiter| waiter.outcome.is_none())
    }

    pub fn len(&self) -> usize {
        lock(&self.0).len()
    }
}

impl Ticket<'_> {
    pub async fn outcome(&mut self) -> Outcome {
        (&mut self.outcome).await.unwrap_or(Err(Fault::Closed))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.waiting.0).remove(&self.id);
    }
}
