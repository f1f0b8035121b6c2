//! The cache of a node that has no upstreams, and keeps what the central replicas answered.

use std::time::Instant;

use portolan_wire::Answer;

use super::{Cache, Hit};
use crate::Request;
use crate::entry::Origin;
use crate::key::Key;

impl Cache {
    /// Appends the cached answer. An expired one is served only if `takes_stale`.
    #[inline]
    pub fn relayed(
        &self,
        request: Request<'_>,
        takes_stale: bool,
        now: Instant,
        answer: &mut Answer,
    ) -> Option<Hit> {
        let ((kind, entry), now) = (request.with_key(|key| self.find(key))?, self.clock(now));
        entry.note_use(now, None);
        let serving = self.serving(&entry, Origin::default(), now);
        let serving = serving.filter(|serving| takes_stale || !serving.stale)?;
        entry.write(request.question.name, serving, answer);
        Some(Hit { kind, stale: serving.stale })
    }

    /// Stores the answer that a replica gave to a query which was relayed at `began`.
    pub fn keep_relayed(&self, request: Request<'_>, answer: Answer, began: Instant) {
        self.settle(&Key::new(request), Origin::default(), Ok(answer), began..Instant::now());
    }
}
