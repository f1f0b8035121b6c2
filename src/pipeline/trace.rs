//! Runs questions through a pipeline with no sockets, and tells which directive answered what.
//!
//! It puts a witness ahead of each step. A server has none, so it pays nothing for this.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use portolan_wire::{Answer, Edns, Name, NameBuf, Query, Question, Rcode, Reply, Type};

use super::lookup::{Flow, Lookup, Next, Step};
use super::{Assembly, Batch, Client, Pipeline, Transport, Worker};
use crate::lock;
use crate::metrics::Plugin;

/// A question as it reached the directive that answered it: after any rewrite, or from an alias.
#[derive(Clone)]
pub struct Hop {
    pub name: NameBuf,
    pub qtype: Type,
    /// Its place among the configuration's blocks.
    pub block: usize,
    /// [`Plugin::None`] if no directive took it.
    pub plugin: Plugin,
    /// After any alias that it led to.
    pub rcode: Rcode,
    /// Why it failed.
    pub cause: Option<String>,
}

pub struct Trace {
    /// `None` if the query is dropped.
    pub answer: Option<Answer>,
    pub hops: Vec<Hop>,
}

pub struct Tracer {
    pipeline: Arc<Pipeline>,
    log: Log,
}

impl Tracer {
    /// For the blocks that listen on `port`.
    pub fn new(mut assembly: Assembly, port: u16) -> Self {
        let log = Log::default();
        for (index, block) in assembly.unshared_blocks().enumerate() {
            let last = block.steps.len();
            let witness = |position| -> Box<dyn Step> {
                let (is_first, is_last) = (position == 0, position == last);
                Box::new(Witness { log: log.clone(), block: index, is_first, is_last })
            };
            let steps = block.steps.drain(..).enumerate();
            let watched = steps.flat_map(|(position, step)| [witness(position), step]);
            block.steps = watched.chain([witness(last)]).collect();
        }
        Self { pipeline: assembly.pipeline("", |_, key| key.port == port), log }
    }

    /// The names that directives such as `hosts` have entries for.
    pub fn names_within(&self, zone: Name<'_>) -> Vec<NameBuf> {
        let steps = self.pipeline.routes.iter().flat_map(|route| &route.block.steps);
        steps.flat_map(|step| step.names_within(zone)).collect()
    }

    /// Asks as a pod does, over UDP, but with room for the largest answer.
    pub async fn ask(&self, name: &NameBuf, qtype: Type, from: IpAddr) -> Result<Trace> {
        let (mut query, mut reply) = (Vec::new(), Vec::new());
        let edns = Some(Edns { udp_size: u16::MAX, version: 0, dnssec_ok: false });
        Query { edns, ..Query::new(0, name.as_name(), qtype) }.write(&mut query);
        let client = Client::new((from, 0).into(), Ipv4Addr::LOCALHOST.into(), Transport::Udp);
        let waiting = Worker::with_local(|worker| {
            Batch::new(&self.pipeline, worker, Instant::now()).handle(&query, &client, &mut reply)
        });
        if let Some(waiting) = waiting {
            reply = waiting.reply().await;
        }
        let read = || Reply::parse(&reply)?.read_answer();
        let answer = (!reply.is_empty()).then(read).transpose()?;
        let hops = lock(&self.log).seen.drain(..).flatten().collect();
        Ok(Trace { answer, hops })
    }
}

type Log = Arc<Mutex<Entries>>;

#[derive(Default)]
struct Entries {
    /// One for each step that was entered. `None` if it passed the question on.
    seen: Vec<Option<Hop>>,
    /// The places in `seen` of the steps that have not returned.
    open: Vec<usize>,
}

struct Witness {
    log: Log,
    block: usize,
    is_first: bool,
    is_last: bool,
}

impl Witness {
    fn enter(&self, question: Question<'_>) -> usize {
        let Entries { seen, open } = &mut *lock(&self.log);
        match open.last() {
            // After a fetch, the whole query runs again.
            None => seen.clear(),
            Some(&previous) if !self.is_first => seen[previous] = None,
            Some(_) => {}
        }
        let (name, qtype, block) = (question.name.to_buf(), question.qtype, self.block);
        let (plugin, rcode) = (Plugin::None, Rcode::NOERROR);
        open.push(seen.len());
        seen.push(Some(Hop { name, qtype, block, plugin, rcode, cause: None }));
        seen.len() - 1
    }
}

impl Step for Witness {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let place = self.enter(question);
        let flow = next.answer(question, lookup);
        let mut entries = lock(&self.log);
        entries.open.pop();
        if let Some(hop) = &mut entries.seen[place] {
            hop.plugin = if self.is_last { Plugin::None } else { lookup.notes.plugin };
            hop.rcode = lookup.answer.rcode;
            hop.cause = lookup.notes.cause.as_deref().map(String::from);
        }
        flow
    }
}
