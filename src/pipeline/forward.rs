//! `forward`, with the cache in front of it: the cache holds nothing else.

use std::sync::Arc;

use portolan_upstream::{Cache, Fetch, Fetched, Kind, Request, Resolver};
use portolan_wire::{Class, ExtendedError, NameBuf, Question, Rcode, Type};

use super::Transport;
use super::lookup::{Flow, Interrupt, Lookup, Next, Step};
use crate::metrics::Plugin;

/// For one query. A search path of six, each with a `dns64` lookup, needs twelve.
const MAX_FETCHES: usize = 16;

pub struct Forward {
    pub resolver: Arc<Resolver>,
    pub cache: Option<Arc<Cache>>,
}

/// What was fetched for one query, which the cache may not have kept.
#[derive(Default)]
pub struct Fetches {
    done: Vec<(FetchKey, Fetched)>,
    out_of_time: bool,
}

#[derive(Clone)]
pub struct FetchKey {
    resolver: Arc<Resolver>,
    name: NameBuf,
    qtype: Type,
    class: Class,
}

impl Fetches {
    pub fn add(&mut self, key: FetchKey, fetched: Fetched) {
        self.done.reserve_exact(1);
        self.done.push((key, fetched));
    }

    pub fn give_up(&mut self) {
        self.out_of_time = true;
    }

    #[inline]
    fn find(&self, resolver: &Arc<Resolver>, question: Question<'_>) -> Option<&Fetched> {
        self.done.iter().find_map(|(key, fetched)| {
            let asked = Question { name: key.name.as_name(), qtype: key.qtype, class: key.class };
            (asked == question && Arc::ptr_eq(&key.resolver, resolver)).then_some(fetched)
        })
    }
}

impl Step for Forward {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        if !self.resolver.covers(question.name) {
            return next.answer(question, lookup);
        }
        let request = Request { question, ..Request::from(lookup.query) };
        let fetched = lookup.fetches.find(&self.resolver, question);
        if fetched.is_none()
            && let Some(hit) = self.resolver.cached(request, lookup.now, lookup.answer)
        {
            let used = &mut lookup.notes.cache;
            used.successes += u16::from(hit.kind == Kind::Success);
            used.denials += u16::from(hit.kind == Kind::Denial);
            used.stale += u16::from(hit.stale);
            lookup.notes.plugin = Plugin::Cache;
            return Ok(());
        }

        let cacheable = self.cache.as_ref().is_some_and(|cache| cache.covers(question.name));
        lookup.notes.cache.misses += u16::from(cacheable);
        lookup.notes.plugin = Plugin::Forward;
        match fetched {
            Some(fetched) => write(fetched, question, lookup),
            None if lookup.fetches.out_of_time => {
                let text = "no upstream replied in time";
                lookup.fail(Rcode::SERVFAIL, ExtendedError::NO_REACHABLE_AUTHORITY, text);
            }
            None if lookup.fetches.done.len() >= MAX_FETCHES => {
                let text = "the name needs too many upstream queries";
                lookup.fail(Rcode::SERVFAIL, ExtendedError::OTHER, text);
            }
            None => match self.resolver.fetch(request, lookup.client.transport == Transport::Tcp) {
                Fetch::Ready(fetched) => write(&fetched, question, lookup),
                Fetch::Pending(pending) => {
                    let Question { name, qtype, class } = question;
                    let resolver = self.resolver.clone();
                    let key = FetchKey { resolver, name: name.to_buf(), qtype, class };
                    return Err(Interrupt::Fetch(Box::new((key, pending))));
                }
            },
        }
        Ok(())
    }
}

fn write(fetched: &Fetched, question: Question<'_>, lookup: &mut Lookup<'_>) {
    fetched.write(question.name, lookup.answer);
    lookup.notes.cache.stale += u16::from(fetched.is_stale());
    lookup.notes.cause = fetched.failure().map(|failure| failure.to_string().into());
}
