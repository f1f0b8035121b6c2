//! `forward`, with the cache in front of it: the cache holds nothing else.

use std::sync::Arc;

use portolan_corefile::config::Directive;
use portolan_upstream::{Asker, Cache, Failure, Fetch, Fetched, Request, Resolver};
use portolan_wire::{ExtendedError, Options, Question, Rcode};

use super::{Built, Parts, built};
use crate::fetches::{FetchKey, PendingFetch};
use crate::lookup::{Flow, Interrupt, Lookahead, Lookup, Next, Step};
use crate::{Client, Limit, Reason};

/// For one query. A search path of six, each with a `dns64` lookup, needs twelve.
const MAX_FETCHES: usize = 16;

struct Forward {
    resolver: Arc<Resolver>,
    cache: Option<Arc<Cache>>,
    /// False under `header { query clear rd }`.
    recursion_desired: bool,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let recursion_desired =
        parts.config.header.and_then(|header| header.query.recursion_desired).unwrap_or(true);
    built(parts.resolver.clone().map(|resolver| Forward {
        resolver,
        cache: parts.cache.clone(),
        recursion_desired,
    }))
}

impl Step for Forward {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if !self.resolver.covers(question.name) {
            return next.answer(question, lookup);
        }
        if question.name != lookup.query.question.name {
            lookup.notes.forwarded = Some(question.name.to_buf());
        }
        let options = Options(lookup.options);
        if !options.is_empty() {
            lookup.notes.passed_subnet |= options.subnet() == lookup.query.options.subnet();
        }
        let request = Request {
            question,
            options,
            recursion_desired: self.recursion_desired,
            ..Request::from(lookup.query)
        };
        let fetched = lookup.fetches.find(&self.resolver, request, lookup.notes.is_retry);
        let client = lookup.client.address.ip();
        if fetched.is_none()
            && let Some(hit) = self.resolver.cached(request, client, lookup.now, lookup.answer)
        {
            lookup.notes.cache.count(hit);
            if lookup.may_relay {
                note_failure(hit.stale && self.resolver.is_down(question.name), lookup);
            }
            lookup.answered_by(Directive::Cache);
            return Ok(());
        }

        let cacheable = self.cache.as_ref().is_some_and(|cache| cache.covers(question.name));
        lookup.notes.cache.misses += u16::from(cacheable);
        lookup.notes.reason = Reason::Directive(Directive::Forward);
        if matches!(lookup.notes.lookahead, Lookahead::Asking { .. } | Lookahead::Stopped) {
            match &mut lookup.notes.lookahead {
                // Another name is an alias's target or a rewritten one, so the candidate may well
                // exist. The answer reaches the query through the cache.
                Lookahead::Asking { candidate, upstreams, is_pending }
                    if question.name == candidate.as_name()
                        && cacheable
                        && self.resolver.upstreams(question.name) == Some(*upstreams) =>
                {
                    self.resolver.fetch_ahead(request, asker(lookup.client), lookup.now);
                    *is_pending = true;
                }
                other => *other = Lookahead::Stopped,
            }
            lookup.fail_quietly("the answer has not been fetched yet");
            return Ok(());
        }
        match fetched {
            Some(fetched) => write(fetched, question, lookup),
            None if lookup.fetches.is_out_of_time() => {
                let text = "no upstream replied in time";
                lookup.fail(Rcode::SERVFAIL, ExtendedError::NO_REACHABLE_AUTHORITY, text);
                note_failure(false, lookup);
            }
            None if lookup.fetches.done().len() >= MAX_FETCHES => {
                let text = "the name needs too many upstream queries";
                lookup.fail(Rcode::SERVFAIL, ExtendedError::OTHER, text);
            }
            None => match self.resolver.fetch(request, asker(lookup.client)) {
                Fetch::Ready(fetched) => write(&fetched, question, lookup),
                // The lookup goes on, and shows when an upstream is back.
                Fetch::Pending(_) if lookup.may_relay && self.resolver.is_down(question.name) => {
                    let known = self.resolver.last_known(request);
                    write(&known.unwrap_or_else(|| Failure::AllDown.into()), question, lookup);
                }
                Fetch::Pending(result) => {
                    if lookup.notes.is_searching {
                        let upstreams = self.resolver.upstreams(question.name);
                        lookup.notes.lookahead =
                            upstreams.map_or(Lookahead::Off, Lookahead::Waiting);
                    }
                    let key = FetchKey::new(&self.resolver, request);
                    let fetch = PendingFetch { key, result, is_optional: false };
                    return Err(Interrupt::Fetch(Box::new(fetch)));
                }
            },
        }
        Ok(())
    }
}

fn asker(client: &Client) -> Asker {
    Asker { address: client.address.ip(), used_tcp: client.transport.is_stream() }
}

fn write(fetched: &Fetched, question: Question<'_>, lookup: &mut Lookup<'_>) {
    fetched.write(question.name, lookup.answer);
    lookup.notes.upstream = fetched.responder().cloned();
    lookup.notes.cache.stale += u16::from(fetched.is_stale());
    if let Some(Failure::Overloaded { .. }) = fetched.failure() {
        lookup.notes.held_back = Some(Limit::Forward);
    }
    lookup.notes.cause = fetched.failure().map(|failure| failure.to_string().into());
    note_failure(fetched.is_stale(), lookup);
}

/// A search of `autopath` that meets a failure ends in the plain answer, which is right as it is.
fn note_failure(is_stale: bool, lookup: &mut Lookup<'_>) {
    let is_error = matches!(lookup.answer.rcode, Rcode::SERVFAIL | Rcode::REFUSED);
    lookup.notes.source_failed |= (is_error || is_stale) && !lookup.notes.is_searching;
}
