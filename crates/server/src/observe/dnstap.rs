//! `dnstap`: a record of each query and reply, for a receiver.
//!
//! A worker only appends to a bounded queue. A task sends what is queued, so a receiver that is
//! slow or away costs records, and never a query's time.

mod exchange;
mod queue;
mod record;
mod sender;

use std::sync::Arc;
use std::time::SystemTime;

use portolan_corefile::config::Dnstap;
use portolan_engine::{Block, Ending, Outcome};
use tokio::runtime::Handle;

use self::exchange::Exchange;
use self::queue::Queue;
pub use self::queue::dropped;
use self::record::{Kind, Record};
use super::log;

/// One `dnstap` directive in service. Its task sends what is left, and ends, once it is dropped.
pub struct Tap {
    directive: Dnstap,
    identity: String,
    queue: Arc<Queue>,
}

/// One thread's working space, so that a record needs no allocation.
#[derive(Default)]
pub struct Buffers {
    query: Vec<u8>,
    extra: String,
    exchange: Exchange,
    frames: Vec<u8>,
}

impl Tap {
    pub fn new(directive: &Dnstap, runtime: &Handle) -> Self {
        let queue = Arc::new(Queue::new(directive.queue));
        runtime.spawn(sender::run(directive.clone(), queue.clone()));
        let identity = directive.identity.clone().unwrap_or_else(portolan_host::host_name);
        Self { directive: directive.clone(), identity, queue }
    }

    #[inline(never)]
    pub fn observe(&self, block: &Block, outcome: &Outcome<'_>, buffers: &mut Buffers) {
        let (query, answered) = match &outcome.ending {
            Ending::Answered(answered) => (answered.query, Some(answered)),
            Ending::Dropped { query, .. } => (*query, None),
            Ending::Malformed(_) => return,
        };
        let Buffers { query: message, extra, exchange, frames } = buffers;
        message.clear();
        extra.clear();
        frames.clear();
        if self.directive.full {
            query.write(message);
        }
        if let Some(answered) = answered {
            _ = log::format(extra, &self.directive.extra, block, outcome, answered);
        }

        let now = SystemTime::now();
        let asked = Record {
            identity: &self.identity,
            version: &self.directive.version,
            extra,
            kind: Kind::ClientQuery,
            transport: Some(outcome.client.transport),
            client: outcome.client.address,
            upstream: None,
            asked_at: now - outcome.received.elapsed(),
            answered_at: now,
            message,
        };
        let mut count = 0;
        let mut write = |record: Record<'_>| {
            record.write(frames);
            count += 1;
        };
        write(asked);
        for forwarded in outcome.forwarded {
            let Some(responder) = forwarded.fetched.responder() else { continue };
            let answered_at = now - forwarded.ended.elapsed();
            let record = Record {
                transport: None,
                upstream: responder.address.parse().ok(),
                asked_at: answered_at - responder.took,
                answered_at,
                ..asked
            };
            let (sent, heard): (&[u8], &[u8]) = if self.directive.full {
                exchange.fill(query.id, forwarded);
                (&exchange.query, &exchange.reply)
            } else {
                (&[], &[])
            };
            write(Record { kind: Kind::ForwarderQuery, message: sent, ..record });
            write(Record { kind: Kind::ForwarderResponse, message: heard, ..record });
        }
        if let Some(answered) = answered {
            let message = if self.directive.full { answered.reply } else { &[] };
            write(Record { kind: Kind::ClientResponse, message, ..asked });
        }
        self.queue.push(frames, count);
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.queue.close();
    }
}
