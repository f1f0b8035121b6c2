//! One run of a query through the steps, and what a step may do with it.

mod alias;
mod policy;

use std::time::Instant;

use portolan_cluster::Progress;
use portolan_corefile::config::Directive;
use portolan_policy::RuleId;
use portolan_records::State;
use portolan_upstream::Upstreams;
use portolan_wire::{Answer, ExtendedError, Mark, Name, NameBuf, Query, Question, Rcode};
use portolan_zone::Signature;

use crate::asker::Asker;
use crate::doubt::Doubt;
use crate::fetches::{Fetches, PendingFetch};
use crate::identity::{Identifier, PendingPod, Pods};
use crate::source::{PinnedCluster, SourceId};
use crate::transfer::PendingTransfer;
use crate::{
    CacheUse, Client, Event, Gauge, Limit, Occurrence, PolicyDecision, PolicyEffect, Reason,
};

/// Aliases in one chain. Resolvers give up at about this length too.
const MAX_DEPTH: u8 = 12;

/// Sub-lookups in one run, since a search path and `dns64` multiply a chain of aliases.
const MAX_LOOKUPS: u8 = 64;

/// One directive's part in answering.
///
/// A step either fills `lookup.answer` or calls `next`, perhaps with another question, perhaps more
/// than once. Records of an outer lookup may already be in the answer, so a step that edits records
/// takes a [`Mark`] first. It may be run again for the same query after a fetch, so it must have no
/// other effect.
pub trait Step: Send + Sync {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow;

    /// A policy's verdict on a question. Its rules for a zone that `is_excepted` turn nothing away.
    fn judge(&self, _: Question<'_>, _: &Client, _is_excepted: ZoneTest<'_>) -> Option<Refusal> {
        None
    }

    /// Whether a rule explicitly allows the question, as opposed to no rule refusing it.
    fn allows(&self, _: Question<'_>, _: &Client) -> bool {
        false
    }

    /// The names that it has entries for, which `portolan records` cannot otherwise know.
    fn names_within(&self, _zone: Name<'_>) -> Vec<NameBuf> {
        Vec::new()
    }

    /// Begins the work that sends packets to other servers. A command that only explains never does.
    fn start(&self, _runtime: &tokio::runtime::Handle) {}

    /// The gauges' current values.
    fn gauges(&self) -> Vec<Gauge> {
        Vec::new()
    }
}

/// A test of a rule's zone, given with the policy that has the rule.
pub type ZoneTest<'a> = &'a dyn Fn(Name<'_>, &dyn Step) -> bool;

/// How a policy turns a question away.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub directive: Directive,
    /// `None` if no reply is sent.
    pub rcode: Option<Rcode>,
    pub error: ExtendedError,
    pub event: Event,
}

/// Steps hand an interruption on with `?`.
pub type Flow = Result<(), Interrupt>;

pub enum Interrupt {
    /// This directive wants no reply sent.
    Drop(Directive),
    /// Run again when this has been fetched.
    Fetch(Box<PendingFetch>),
    /// Run again when the pod that asks is known, or has had its time.
    Identify(Box<PendingPod>),
    /// Let the central replicas answer, and run again only if they do not.
    Relay(Box<Doubt>),
}

impl From<Doubt> for Interrupt {
    fn from(doubt: Doubt) -> Self {
        Self::Relay(Box::new(doubt))
    }
}

/// What a query waits for between two runs.
pub enum Pause {
    Fetch(Box<PendingFetch>),
    Identify(Box<PendingPod>),
    /// Waits for the client's pod before a block is chosen, and so before `ratelimit`.
    Route(Box<PendingPod>),
    /// Waits for the central replicas.
    Relay(Box<Doubt>),
    /// The reply is a zone transfer. The query's outcome has already been reported.
    Transfer(Box<PendingTransfer>),
}

impl Pause {
    /// Whether the run that it ended had charged the query to `ratelimit`.
    pub fn is_admitted(&self) -> bool {
        match self {
            Self::Route(_) => false,
            Self::Relay(doubt) => doubt.is_admitted,
            Self::Fetch(_) | Self::Identify(_) | Self::Transfer(_) => true,
        }
    }
}

/// The steps that remain.
#[derive(Clone, Copy)]
pub struct Next<'a>(pub &'a [Box<dyn Step>]);

impl Next<'_> {
    /// The first verdict among these steps.
    pub fn judge(
        self,
        question: Question<'_>,
        client: &Client,
        is_excepted: ZoneTest<'_>,
    ) -> Option<Refusal> {
        self.0.iter().find_map(|step| step.judge(question, client, is_excepted))
    }

    #[inline]
    pub fn answer(self, question: Question<'_>, lookup: &mut Lookup<'_>) -> Flow {
        match self.0.split_first() {
            Some((step, rest)) => step.answer(question, lookup, Next(rest)),
            None => {
                let text = "no directive answers this name, and none forwards it";
                lookup.leave_unserved(Rcode::SERVFAIL, text);
                Ok(())
            }
        }
    }
}

/// Chooses a question's block, and runs that block's steps.
pub trait Dispatch {
    fn dispatch(
        &self,
        question: Question<'_>,
        options_source: OptionsSource,
        lookup: &mut Lookup<'_>,
    ) -> Flow;

    /// The verdict of the policies of the block that would take the question.
    fn judge(
        &self,
        question: Question<'_>,
        is_excepted: ZoneTest<'_>,
        lookup: &Lookup<'_>,
    ) -> Result<Option<Refusal>, Interrupt>;

    /// Whether a rule of the block that would take the question allows it.
    fn allows(&self, question: Question<'_>, lookup: &Lookup<'_>) -> bool;
}

/// Where a sub-lookup gets its EDNS options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OptionsSource {
    /// It keeps those of the lookup under way, as an alias's target does in CoreDNS.
    Lookup,
    /// It starts from the client's, as if the client had sent it as a query of its own.
    Client,
}

/// All that a step can see and change.
pub struct Lookup<'a> {
    pub query: &'a Query<'a>,
    pub client: &'a Client,
    /// The query's TSIG signature, if it has a valid one.
    pub signature: Option<&'a Signature>,
    /// The query's length in bytes.
    pub size: usize,
    /// The port that was asked.
    pub port: u16,
    /// The EDNS options that go upstream with a question that is forwarded now.
    pub options: &'a mut Vec<u8>,
    pub now: Instant,
    pub answer: &'a mut Answer,
    /// Working space for [`Answer::edit`].
    pub spare: &'a mut Answer,
    /// A fresh random number for each query.
    pub random: usize,
    pub notes: Notes,
    pub events: &'a mut Vec<Occurrence>,
    pub router: &'a dyn Dispatch,
    /// Whether any block of this listener has `forward`, which sets the RA bit.
    pub can_forward: bool,
    /// Whether the central replicas can still be asked in this node's place.
    pub may_relay: bool,
    pub clusters: &'a [PinnedCluster],
    pub fetches: &'a Fetches,
}

/// How `autopath` and `forward` ask for a search's later candidates while an earlier one is fetched.
#[derive(Default)]
pub enum Lookahead {
    #[default]
    Off,
    /// The search waits for these upstreams, for a candidate or for a name that one led to.
    Waiting(Upstreams),
    /// `forward` does not wait. It begins the lookup if that is for `candidate` itself and goes to
    /// these upstreams, and then sets `is_pending`.
    Asking { candidate: Box<NameBuf>, upstreams: Upstreams, is_pending: bool },
    /// The candidate needs any other lookup, so nothing more is sent.
    Stopped,
}

/// What steps tell each other and the outcome.
#[derive(Default)]
pub struct Notes {
    /// Where the answer came from. A step that answers sets it.
    pub reason: Reason,
    /// Why the answer is an error, for the `errors` directive.
    pub cause: Option<std::borrow::Cow<'static, str>>,
    pub cache: CacheUse,
    /// The last upstream that answered.
    pub upstream: Option<std::sync::Arc<portolan_upstream::Responder>>,
    /// The limit that turned one of its lookups away.
    pub held_back: Option<Limit>,
    /// An upstream or a zone's primary failed, and may not fail for the central replicas.
    pub source_failed: bool,
    /// Set while `autopath` tries a candidate, which must not start a search of its own.
    pub is_searching: bool,
    /// The candidate at which a search of `autopath` ended.
    pub found: Option<NameBuf>,
    /// The last name that came to `forward`, unless it was the query's own.
    pub forwarded: Option<NameBuf>,
    pub lookahead: Lookahead,
    /// Set while an alias's target, which an upstream has refused, is asked again.
    pub is_retry: bool,
    /// A chain of aliases has reached the limit on depth or on lookups.
    pub is_exhausted: bool,
    /// The last lookup found nothing that could answer it.
    pub unserved: bool,
    /// The client's own subnet went upstream, or chose an entry in the cache.
    pub passed_subnet: bool,
    /// The reply is this transfer, in place of the answer.
    pub transfer: Option<Box<PendingTransfer>>,
    /// The name of the inner lookup under way, if a template of its block reads labels.
    pub inner_name: Option<Box<NameBuf>>,
    /// The answer may change once this cluster reports who the client is.
    pub unknown_in: Option<SourceId>,
    /// The rule of `dns_policy` that denied a name, or would have.
    pub denial: Option<NotedDenial>,
    /// Where the records of the last alias that was followed begin.
    followed: Option<Mark>,
    depth: u8,
    lookups: u8,
}

/// A [`PolicyDecision`] that borrows nothing. It holds for the state that its run has pinned.
#[derive(Clone, Copy)]
pub struct NotedDenial {
    pub source: SourceId,
    pub rule: RuleId,
    pub effect: PolicyEffect,
}

impl NotedDenial {
    pub fn decision(self, clusters: &[PinnedCluster]) -> PolicyDecision<'_> {
        let (policy, rule) = clusters[self.source.0].state.policies().locate(self.rule);
        PolicyDecision { policy: &policy.name, rule, effect: self.effect }
    }
}

impl<'a> Lookup<'a> {
    /// The cluster's state, which is the same for the whole run.
    #[inline]
    pub fn cluster(&self, source: SourceId) -> (&'a State, Progress) {
        let cluster = &self.clusters[source.0];
        (&cluster.state, cluster.progress)
    }

    /// For an answer that depends on who asks: ends the run if the client may be a new pod.
    pub fn await_pod(&mut self, identifier: &Identifier) -> Flow {
        self.note_client(identifier);
        self.pause_for_pod(identifier)
    }

    /// As [`Self::await_pod`], but the answer keeps its TTL.
    pub fn pause_for_pod(&self, identifier: &Identifier) -> Flow {
        self.asker().relay_if_foreign(identifier)?;
        let wait = || identifier.wait_for(Pods(self.clusters), self.client.address.ip(), self.now);
        match self.fetches.may_await_pod().then(wait).flatten() {
            Some(pod) => Err(Interrupt::Identify(Box::new(pod))),
            None => Ok(()),
        }
    }

    /// Marks the answer as provisional if the client is not known yet.
    #[inline]
    pub fn note_client(&mut self, identifier: &Identifier) {
        if !identifier.owner_of(Pods(self.clusters), self.client.address.ip()).is_settled() {
            self.notes.unknown_in = Some(identifier.source);
        }
    }

    /// The name that a template's labels describe: the one that came to its block, before `rewrite`.
    pub fn labelled_name(&self) -> Name<'_> {
        self.notes.inner_name.as_deref().map_or(self.query.question.name, NameBuf::as_name)
    }

    /// What an expression may read of the query.
    pub fn asker(&self) -> Asker<'a> {
        let Self { query, client, size, now, clusters, fetches, may_relay, .. } = *self;
        Asker {
            query,
            client,
            size,
            pods: Pods(clusters),
            now,
            may_wait: fetches.may_await_pod(),
            may_relay,
        }
    }

    /// Makes the answer an error with no records. `code` is one of [`ExtendedError`]'s.
    pub fn fail(&mut self, rcode: Rcode, code: u16, text: &'static str) {
        self.answer.rcode = rcode;
        self.answer.error = Some(ExtendedError { code, text });
        self.notes.cause = (rcode == Rcode::SERVFAIL).then_some(text.into());
    }

    /// A SERVFAIL that the Corefile asks for, and that `errors` therefore does not log.
    pub fn fail_quietly(&mut self, text: &'static str) {
        self.fail(Rcode::SERVFAIL, ExtendedError::OTHER, text);
        self.notes.cause = None;
    }

    /// Asks this server a new question, from the choice of block on. Its records are appended, and
    /// its code and flags replace those of the answer. Returns where they came from.
    pub fn resolve(&mut self, question: Question<'_>) -> Result<Reason, Interrupt> {
        self.resolve_with(OptionsSource::Lookup, question)
    }

    /// As [`Self::resolve`], with a choice of EDNS options.
    pub fn resolve_with(
        &mut self,
        options_source: OptionsSource,
        question: Question<'_>,
    ) -> Result<Reason, Interrupt> {
        if self.notes.depth == MAX_DEPTH || self.notes.lookups == MAX_LOOKUPS {
            self.fail_for_cycle();
            return Ok(Reason::Unserved);
        }
        let reason = self.notes.reason;
        self.notes.lookups += 1;
        self.notes.depth += 1;
        self.notes.unserved = false;
        self.answer.rewind(self.answer.mark());
        self.router.dispatch(question, options_source, self)?;
        self.notes.depth -= 1;
        Ok(std::mem::replace(&mut self.notes.reason, reason))
    }

    pub fn fail_for_cycle(&mut self) {
        let text = "the aliases form a cycle, or too long a chain";
        self.notes.is_exhausted = true;
        self.fail(Rcode::SERVFAIL, ExtendedError::OTHER, text);
    }

    /// Forgets a lookup that began at `mark`, and any error that it ended in.
    pub fn undo(&mut self, mark: Mark) {
        self.answer.rewind(mark);
        self.answer.recursion_available = self.can_forward;
        self.notes.cause = None;
        self.notes.upstream = None;
        self.notes.forwarded = None;
        self.notes.unserved = false;
    }

    /// Records this directive as the source of the answer.
    #[inline]
    pub fn answered_by(&mut self, directive: Directive) {
        self.notes.reason = Reason::Directive(directive);
    }

    /// Notes an event. It is counted only if this run turns out to be the query's last.
    #[inline]
    pub fn count(&mut self, event: impl Into<Occurrence>) {
        self.events.push(event.into());
    }

    /// Fails a question that nothing here can answer. An alias to such a name stands alone.
    pub fn leave_unserved(&mut self, rcode: Rcode, text: &'static str) {
        self.fail(rcode, ExtendedError::NOT_AUTHORITATIVE, text);
        self.notes.unserved = true;
    }

    pub fn refuse_class(&mut self) {
        self.fail(Rcode::REFUSED, ExtendedError::NOT_SUPPORTED, "only class IN is served here");
    }
}
