//! What upstreams have said for one query, which the cache may not have kept.

use std::sync::Arc;

use portolan_upstream::{Fetched, Pending, Resolver};
use portolan_wire::{Class, NameBuf, Question, Type};

/// The finished fetches of one query.
#[derive(Default)]
pub struct Fetches {
    done: Vec<(FetchKey, Fetched)>,
    out_of_time: bool,
}

/// A fetch that is under way.
pub struct PendingFetch {
    pub key: FetchKey,
    pub result: Pending,
    /// `autopath` wants it, and has an answer to fall back on.
    pub is_optional: bool,
}

/// A question, and whose upstreams it went to.
#[derive(Clone)]
pub struct FetchKey {
    resolver: Arc<Resolver>,
    name: NameBuf,
    qtype: Type,
    class: Class,
}

impl FetchKey {
    pub fn new(resolver: &Arc<Resolver>, question: Question<'_>) -> Self {
        let Question { name, qtype, class } = question;
        Self { resolver: resolver.clone(), name: name.to_buf(), qtype, class }
    }
}

impl Fetches {
    pub fn add(&mut self, key: FetchKey, fetched: Fetched) {
        self.done.reserve_exact(1);
        self.done.push((key, fetched));
    }

    pub fn give_up(&mut self) {
        self.out_of_time = true;
    }

    pub fn is_out_of_time(&self) -> bool {
        self.out_of_time
    }

    pub fn count(&self) -> usize {
        self.done.len()
    }

    #[inline]
    pub fn find(&self, resolver: &Arc<Resolver>, question: Question<'_>) -> Option<&Fetched> {
        self.done.iter().find_map(|(key, fetched)| {
            let asked = Question { name: key.name.as_name(), qtype: key.qtype, class: key.class };
            (asked == question && Arc::ptr_eq(&key.resolver, resolver)).then_some(fetched)
        })
    }
}
