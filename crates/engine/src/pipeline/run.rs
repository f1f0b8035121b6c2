//! One run of a request: through the steps, to its reply and its outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use portolan_corefile::config::{Directive, Header};
use portolan_relay::Reason as RelayReason;
use portolan_wire::{
    Answer, ExtendedError, MAX_MESSAGE, MIN_UDP_SIZE, Mark, NameBuf, Query, Rcode, Type, Written,
};
use rand::Rng;

use super::{Batch, Observer, Worker};
use crate::asker::Asker;
use crate::doubt::Doubt;
use crate::fetches::Fetches;
use crate::lookup::{Interrupt, Lookup, Notes, Pause};
use crate::request::Request;
use crate::steps::{dns_policy, tsig};
use crate::{Answered, Ending, Forwarded, Limit, Outcome, Pods, Reason, Route};

/// What a UDP datagram can carry over IPv4.
const MAX_DATAGRAM: u16 = 65_507;

impl<O: Observer> Batch<'_, O> {
    /// Appends the reply to `out`, unless it is dropped or must wait for what is returned.
    #[inline]
    pub(super) fn run(
        &mut self,
        request: &Request<'_>,
        fetches: &Fetches,
        out: &mut Vec<u8>,
    ) -> Option<Pause> {
        if let Some(doubt) = &self.doubt {
            return Some(Pause::Relay(Box::new(doubt.clone())));
        }
        let (start, mut route) = (out.len(), None);
        // A panic costs this query and no other.
        let ran = catch_unwind(AssertUnwindSafe(|| {
            let asker = Asker {
                query: &request.query,
                client: request.client,
                size: request.size,
                pods: Pods(&self.worker.clusters),
                now: self.now,
                may_wait: fetches.may_await_pod(),
                may_relay: self.may_relay,
            };
            let found = match self.pipeline.router.find(request.query.question, asker) {
                Err(Interrupt::Identify(pod)) => return Some(Pause::Route(pod)),
                Err(Interrupt::Relay(doubt)) => return Some(Pause::Relay(doubt)),
                found => found.map(|found| route = found),
            };
            match found.and_then(|()| self.look_up(request, route, fetches)) {
                Ok(notes) => {
                    self.finish(request, route, Ok(&notes), fetches.done(), out);
                    let transfer = notes.transfer?;
                    out.truncate(start);
                    return Some(Pause::Transfer(transfer));
                }
                Err(Interrupt::Drop(by)) => {
                    self.finish(request, route, Err(by), fetches.done(), out)
                }
                Err(Interrupt::Fetch(fetch)) => return Some(Pause::Fetch(fetch)),
                Err(Interrupt::Identify(pod)) => return Some(Pause::Identify(pod)),
                Err(Interrupt::Relay(mut doubt)) => {
                    doubt.is_admitted = true;
                    return Some(Pause::Relay(doubt));
                }
            }
            None
        }));
        ran.unwrap_or_else(|_| {
            out.truncate(start);
            self.fail_after_panic(request, route, out);
            None
        })
    }

    #[inline]
    fn look_up(
        &mut self,
        request: &Request<'_>,
        route: Option<usize>,
        fetches: &Fetches,
    ) -> Result<Notes, Interrupt> {
        let Worker { answer, spare, options, events, random, clusters, .. } = &mut *self.worker;
        let (router, can_forward) = (&self.pipeline.router, self.pipeline.can_forward);
        let taken = route.map(|route| &router.routes[route]);
        answer.reset(
            room(request, taken)
                .saturating_sub(request.signature.map_or(0, |it| it.reply_overhead())),
        );
        // An upstream's answer has its own RA flag.
        answer.recursion_available = can_forward;
        events.clear();
        options.clear();
        let mut lookup = Lookup {
            query: &request.query,
            client: request.client,
            signature: request.signature.filter(|signature| signature.fault().is_none()),
            size: request.size,
            port: taken.map_or(0, |route| route.port),
            options,
            now: self.now,
            answer,
            spare,
            random: random.next_u32() as usize,
            notes: Notes::default(),
            events,
            router,
            can_forward,
            may_relay: self.may_relay,
            clusters,
            fetches,
        };
        let with_options = taken.filter(|_| !request.query.options.is_empty());
        if let Some(route) = with_options {
            crate::options::pass_on(&route.block, &mut lookup);
        }
        if is_over_rate(request, taken, self.now) {
            let text = "this client asks faster than `ratelimit` allows";
            lookup.fail(Rcode::REFUSED, ExtendedError::OTHER, text);
            lookup.answered_by(Directive::Ratelimit);
            lookup.notes.cause = Some(text.into());
            lookup.notes.held_back = Some(Limit::Ratelimit);
        } else if let Some(fault) = bad_signature(request, taken) {
            lookup.answered_by(Directive::Tsig);
            lookup.fail(Rcode::NOTAUTH, ExtendedError::OTHER, fault);
        } else if let Some((rcode, text)) = objection(&request.query, taken) {
            lookup.fail(rcode, ExtendedError::NOT_SUPPORTED, text);
            lookup.notes.reason = Reason::Unsupported;
        } else if let Some(route) = taken.filter(|_| request.query.opcode == Query::NOTIFY) {
            take_notify(route, &mut lookup);
        } else {
            router.enter(route, request.query.question, &mut lookup)?;
        }
        if lookup.notes.source_failed && self.may_relay && lookup.notes.held_back.is_none() {
            let has_fallback = lookup.answer.rcode.is_conclusive();
            return Err(Doubt { has_fallback, ..Doubt::new(RelayReason::Upstream) }.into());
        }
        if matches!(lookup.answer.rcode, Rcode::SERVFAIL | Rcode::REFUSED) {
            drop_records(lookup.answer);
        }
        dns_policy::settle(&mut lookup);
        router.expire_if_provisional(&mut lookup);
        if let Some(route) = with_options {
            crate::options::reply(&route.block, &mut lookup);
        }
        if let Some(header) = taken.and_then(|route| route.block.config.header) {
            set_flags(header, lookup.answer);
        }
        if let Some(limit) = lookup.notes.held_back {
            limit.hold_back(request.client.address.ip(), self.now);
        }
        Ok(lookup.notes)
    }

    /// Writes the reply, unless a directive dropped the query, and tells the observer.
    #[inline]
    fn finish(
        &mut self,
        request: &Request<'_>,
        route: Option<usize>,
        notes: Result<&Notes, Directive>,
        forwarded: &[Forwarded],
        out: &mut Vec<u8>,
    ) {
        let Worker { answer, events, observer, clusters, .. } = &mut *self.worker;
        let Request { ref query, client, size, waiting_since, .. } = *request;
        let start = out.len();
        let ending = match notes {
            Ok(notes) => Ending::Answered(Answered {
                query,
                found: notes.found.as_ref().map(NameBuf::as_name),
                forwarded: notes.forwarded.as_ref().map(NameBuf::as_name),
                answer,
                written: write_reply(request, answer, out),
                reply: &out[start..],
                reason: notes.reason,
                cause: notes.cause.as_deref(),
                cache: notes.cache,
                upstream: notes.upstream.as_deref(),
                policy: notes.denial.map(|denial| denial.decision(clusters)),
            }),
            Err(by) => Ending::Dropped { query, by },
        };
        let received = waiting_since.unwrap_or(self.now);
        let waited = waiting_since.map(|since| self.now.duration_since(since));
        let outcome = Outcome {
            client,
            size,
            received,
            waited,
            events,
            forwarded,
            pods: Pods(clusters),
            ending,
        };
        observer.observe(self.pipeline.context(route), &outcome);
    }

    #[cold]
    fn fail_after_panic(&mut self, request: &Request<'_>, route: Option<usize>, out: &mut Vec<u8>) {
        self.worker.events.clear();
        self.worker.answer.reset(MIN_UDP_SIZE.into());
        self.worker.answer.rcode = Rcode::SERVFAIL;
        let mut notes = Notes::default();
        notes.reason = Reason::Panic;
        // It may have been the observer that panicked. The reply is written before that runs.
        _ = catch_unwind(AssertUnwindSafe(|| self.finish(request, route, Ok(&notes), &[], out)));
    }
}

#[inline]
fn write_reply(request: &Request<'_>, answer: &Answer, out: &mut Vec<u8>) -> Written {
    let start = out.len();
    let written = request.query.write_reply(answer, out);
    request.signature.inspect(|signature| signature.sign(out, start));
    written
}

/// What is wrong with the query's signature, if it is for a zone of `tsig`.
#[inline]
fn bad_signature(request: &Request<'_>, route: Option<&Route>) -> Option<&'static str> {
    let fault = request.signature?.fault()?;
    route?.block.config.tsig.as_ref()?.zones.covers(request.query.question.name).then_some(fault)
}

#[inline]
fn is_over_rate(request: &Request<'_>, route: Option<&Route>, now: Instant) -> bool {
    route.and_then(|route| route.block.rate_limit.as_ref()).is_some_and(|limit| {
        !request.is_admitted && !limit.admits(request.client.address.ip(), now)
    })
}

/// How large the reply may be.
#[inline]
fn room(request: &Request<'_>, route: Option<&Route>) -> usize {
    if request.client.transport.is_stream() {
        return MAX_MESSAGE;
    }
    let cap = route.and_then(|route| route.block.config.bufsize).unwrap_or(MAX_DATAGRAM);
    request.query.udp_size().min(cap).into()
}

/// The reason to refuse this query before any block sees it, if there is one.
#[inline]
fn objection(query: &Query<'_>, route: Option<&Route>) -> Option<(Rcode, &'static str)> {
    if query.edns.is_some_and(|edns| edns.version > 0) {
        return Some((Rcode::BADVERS, "only EDNS version 0 is served"));
    }
    let has = |directive| route.is_some_and(|route| route.block.config.enables(directive));
    if query.opcode != 0 && !(query.opcode == Query::NOTIFY && has(Directive::Secondary)) {
        return Some((Rcode::NOTIMP, "only queries are served"));
    }
    let transfer = matches!(query.question.qtype, Type::AXFR | Type::IXFR);
    let text = "zone transfers need the `transfer` directive";
    (transfer && !has(Directive::Transfer)).then_some((Rcode::REFUSED, text))
}

/// A NOTIFY is not a question, so no step sees it.
#[cold]
fn take_notify(route: &Route, lookup: &mut Lookup<'_>) {
    let question = lookup.query.question;
    if route.block.config.tsig.as_ref().is_some_and(|it| tsig::refuses(it, question, lookup)) {
        return;
    }
    lookup.answered_by(Directive::Secondary);
    if route.block.zones.notify(question.name, lookup.client.address.ip(), lookup.signature) {
        lookup.answer.authoritative = true;
    } else {
        let text = "`secondary` does not list this server for this zone";
        lookup.fail(Rcode::REFUSED, ExtendedError::OTHER, text);
    }
}

/// `header` comes last, so that an alias or `dns64` does not undo it.
fn set_flags(Header { query, response }: Header, answer: &mut Answer) {
    answer.authoritative = response.authoritative.unwrap_or(answer.authoritative);
    answer.recursion_available = response.recursion_available.unwrap_or(answer.recursion_available);
    answer.recursion_desired = response.recursion_desired.or(query.recursion_desired);
}

/// A failure halfway along a chain of aliases leaves records that mean nothing alone.
fn drop_records(answer: &mut Answer) {
    let (rcode, error) = (answer.rcode, answer.error);
    answer.rewind(Mark::default());
    (answer.rcode, answer.error) = (rcode, error);
}

#[cfg(test)]
mod tests {
    use portolan_wire::{Name, Question, Reply};

    use super::*;
    use crate::lookup::{Flow, Next, Step};
    use crate::{Blocks, Client, Pipeline, Transport};

    struct ByType;

    impl Step for ByType {
        fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
            assert_ne!(question.qtype, Type::TXT);
            match question.qtype {
                Type::A => lookup.answered_by(Directive::Hosts),
                Type::MX => return Err(Interrupt::Drop(Directive::Acl)),
                _ => return next.answer(question, lookup),
            }
            Ok(())
        }
    }

    #[derive(Default)]
    struct Recorder(Vec<String>);

    impl Observer for Recorder {
        type Context = ();

        fn with_local_worker<T>(_: impl FnOnce(&mut Worker<Self>) -> T) -> T {
            unreachable!("nothing is forwarded")
        }

        fn observe(&mut self, (): &(), outcome: &Outcome<'_>) {
            self.0.push(match &outcome.ending {
                Ending::Answered(answered) => format!("{:?}", answered.reason),
                Ending::Dropped { by, .. } => format!("dropped by {by:?}"),
                Ending::Malformed(why) => format!("{why:?}"),
            });
        }
    }

    /// The codes of the replies, and the outcomes.
    fn handle(messages: &[Vec<u8>]) -> (Vec<Rcode>, Vec<String>) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let config = portolan_corefile::parse(". {\nany\n}", 53).unwrap().config;
        let mut blocks =
            Blocks::new(&config, &Blocks::default(), runtime.handle(), |_| unreachable!()).unwrap();
        blocks.iter_mut().for_each(|block| block.steps = vec![Box::new(ByType)]);
        let pipeline = Pipeline::new(&blocks, |_, _| true, |_| ());
        let client = Client::new(([127, 0, 0, 1], 1).into(), [127, 0, 0, 1].into(), Transport::Udp);
        let mut worker = Worker::<Recorder>::default();
        let mut batch = Batch::new(&pipeline, &mut worker, Instant::now());
        let rcodes = messages.iter().filter_map(|message| {
            let mut reply = Vec::new();
            batch.handle(message, &client, &mut reply);
            Some(Reply::parse(&reply).ok()?.rcode)
        });
        let rcodes = rcodes.collect();
        drop(batch);
        (rcodes, worker.observer.0)
    }

    fn query(qtype: Type) -> Vec<u8> {
        let mut query = Vec::new();
        Query::new(1, Name::ROOT, qtype).write(&mut query);
        query
    }

    #[test]
    fn a_panic_costs_one_query() {
        let (rcodes, outcomes) = handle(&[Type::TXT, Type::A].map(query));
        assert_eq!(rcodes, [Rcode::SERVFAIL, Rcode::NOERROR]);
        assert_eq!(outcomes, ["Panic", "Directive(Hosts)"]);
    }

    #[test]
    fn each_message_ends_in_one_outcome_with_its_reason() {
        let cut = query(Type::A)[..14].to_vec();
        let (rcodes, outcomes) =
            handle(&[query(Type::MX), query(Type::NS), query(Type::AXFR), vec![0; 5], cut]);
        assert_eq!(rcodes, [Rcode::SERVFAIL, Rcode::REFUSED, Rcode::FORMERR]);
        assert_eq!(outcomes, ["dropped by Acl", "Unserved", "Unsupported", "NotAQuery", "BadBody"]);
    }
}
