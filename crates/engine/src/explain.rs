//! Runs questions through a pipeline with no sockets, and tells which directive answered what.
//!
//! It puts a witness ahead of each step. A server has none, so it pays nothing for this.

mod zones;

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use portolan_corefile::config::Directive;
use portolan_upstream::Responder;
use portolan_wire::{Answer, Name, NameBuf, Question, Rcode, Reply, Section, Type};

pub use self::zones::ServedZone;
use crate::decision::{self, Decision, Hidden};
use crate::lookup::{Flow, Lookup, Next, Step};
use crate::{Blocks, Pipeline, lock, own_query};

/// A question as it reached the directive that answered it: after any rewrite, or from an alias.
#[derive(Clone)]
pub struct Hop {
    /// The name that was looked up.
    pub name: NameBuf,
    /// The type that was looked up.
    pub qtype: Type,
    /// The place of its block among the configuration's blocks.
    pub block: usize,
    /// `None` if no directive took it.
    pub directive: Option<Directive>,
    /// The code, after any alias that it led to.
    pub rcode: Rcode,
    /// Why it failed.
    pub cause: Option<String>,
    /// The upstream that answered, if `forward` took the question.
    pub upstream: Option<Arc<Responder>>,
}

/// A reply, and how it came about.
pub struct Explanation {
    /// `None` if the query is dropped.
    pub answer: Option<Answer>,
    /// The lookups behind it, in the order that they began.
    pub hops: Vec<Hop>,
    /// What its steps decided about the client.
    pub decisions: Vec<Decision>,
}

/// How `isolate` hid `name`, if it did.
pub fn hidden<'a>(decisions: &'a [Decision], name: Name<'_>) -> Option<&'a Hidden> {
    decisions.iter().find_map(|decision| match decision {
        Decision::Hidden(hidden) if hidden.name.as_name() == name => Some(hidden),
        _ => None,
    })
}

/// Answers questions as a server would, and explains each.
pub struct Explainer {
    pipeline: Arc<Pipeline>,
    log: Log,
}

impl Explainer {
    /// For the blocks that listen on `port`.
    pub fn new(mut blocks: Blocks, port: u16) -> Self {
        let log = Log::default();
        for (index, block) in blocks.iter_mut().enumerate() {
            let last = block.steps.len();
            let witness = |position| -> Box<dyn Step> {
                let (is_first, is_last) = (position == 0, position == last);
                Box::new(Witness { log: log.clone(), block: index, is_first, is_last })
            };
            let steps = block.steps.drain(..).enumerate();
            let watched = steps.flat_map(|(position, step)| [witness(position), step]);
            block.steps = watched.chain([witness(last)]).collect();
        }
        Self { pipeline: Pipeline::new(&blocks, |_, key| key.port == port, |_| ()), log }
    }

    /// The names that directives such as `hosts` have entries for.
    pub fn names_within(&self, zone: Name<'_>) -> Vec<NameBuf> {
        let steps = self.pipeline.routes().flat_map(|(route, ())| &route.block.steps);
        steps.flat_map(|step| step.names_within(zone)).collect()
    }

    /// Asks as a pod does, over UDP, but with room for the largest answer.
    pub async fn ask(&self, name: &NameBuf, qtype: Type, from: IpAddr) -> Result<Explanation> {
        let (mut reply, waiting) = own_query::begin(&self.pipeline, name, qtype, from);
        if let Some(waiting) = waiting {
            reply = waiting.reply().await;
        }
        let read = || Reply::parse(&reply)?.read_answer();
        let answer = (!reply.is_empty()).then(read).transpose()?;
        let Entries { seen, decisions, .. } = std::mem::take(&mut *lock(&self.log));
        Ok(Explanation { answer, hops: seen.into_iter().flatten().collect(), decisions })
    }

    /// Whether `name` exists, but `isolate` hides it from this client. It asks no upstream.
    pub fn hides(&self, name: &NameBuf, from: IpAddr) -> bool {
        own_query::begin(&self.pipeline, name, Type::A, from);
        hidden(&std::mem::take(&mut *lock(&self.log)).decisions, name.as_name()).is_some()
    }
}

type Log = Arc<Mutex<Entries>>;

#[derive(Default)]
struct Entries {
    /// One for each step that was entered. `None` if it passed the question on.
    seen: Vec<Option<Hop>>,
    /// The places in `seen` of the steps that have not returned.
    open: Vec<usize>,
    decisions: Vec<Decision>,
}

struct Witness {
    log: Log,
    block: usize,
    is_first: bool,
    is_last: bool,
}

impl Witness {
    fn enter(&self, question: Question<'_>) -> usize {
        let Entries { seen, open, decisions } = &mut *lock(&self.log);
        match open.last() {
            // After a fetch, the whole query runs again.
            None => (*seen, *decisions) = Default::default(),
            Some(&previous) if !self.is_first => seen[previous] = None,
            Some(_) => {}
        }
        open.push(seen.len());
        seen.push(Some(self.hop(question)));
        seen.len() - 1
    }

    fn hop(&self, question: Question<'_>) -> Hop {
        Hop {
            name: question.name.to_buf(),
            qtype: question.qtype,
            block: self.block,
            directive: None,
            rcode: Rcode::NOERROR,
            cause: None,
            upstream: None,
        }
    }
}

impl Step for Witness {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let place = self.enter(question);
        let (flow, decisions) = decision::collect(|| next.answer(question, lookup));
        let mut entries = lock(&self.log);
        // Inner steps have returned already, and their decisions came later.
        entries.decisions.splice(..0, decisions);
        entries.open.pop();
        if let Some(hop) = &mut entries.seen[place] {
            hop.directive = lookup.notes.reason.directive().filter(|_| !self.is_last);
            hop.rcode = lookup.answer.rcode;
            hop.cause = lookup.notes.cause.as_deref().map(String::from);
            let is_forwarded = hop.directive == Some(Directive::Forward);
            hop.upstream = lookup.notes.upstream.clone().filter(|_| is_forwarded);
        }
        // A name in the middle of a chain is turned away with no lookup of its own.
        let by_acl = Some(Directive::Acl);
        let aliases = lookup.answer.section(Section::Answer).filter(|it| it.rtype == Type::CNAME);
        if lookup.notes.reason.directive() == by_acl
            && entries.seen[place..].iter().flatten().all(|hop| hop.directive != by_acl)
            && let Some(target) = aliases.last().and_then(|alias| alias.target())
        {
            let hop = self.hop(Question { name: target, ..question });
            entries.seen.push(Some(Hop { directive: by_acl, rcode: lookup.answer.rcode, ..hop }));
        }
        flow
    }
}
