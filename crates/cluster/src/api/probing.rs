//! Asks etcd what an open watch cannot tell: whether it was restored, and whether a quiet watch
//! is current. The API server's cache keeps serving watches while it is cut off from etcd.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::backoff::Backoff;
use super::failure::Failure;
use super::requests::Freshness;
use super::session::Session;
use super::watcher::Watcher;

impl Watcher<'_> {
    /// Runs beside a watch. It returns only if a list must replace that watch, or if the session's
    /// credentials have expired, which an open watch does not notice.
    pub(super) async fn keep_probing(&self, session: &Session) -> Result<Freshness, Failure> {
        // A watch from an expired version fails at once, and the list that follows needs no probe.
        sleep(self.timing.settle).await;
        if let Some(freshness) = self.check_history(session).await {
            return Ok(freshness);
        }
        self.report.borrow_mut().watch_is_open(self.resource);
        if self.resource.is_optional || !self.report.borrow().is_failing() {
            self.publisher.shared.currencies.mark_current(self.resource.kind);
        }
        self.publisher.shared.count(self.resource.kind, |watch| watch.denied = false);
        loop {
            let age = self.publisher.shared.age_of(self.resource.kind);
            match self.timing.quiet.checked_sub(age) {
                Some(wait) if !wait.is_zero() => sleep(wait).await,
                _ => self.confirm_quiet(session).await?,
            }
        }
    }

    async fn check_history(&self, session: &Session) -> Option<Freshness> {
        let position = self.interrupted_at.borrow().clone()?;
        let mut backoff = Backoff::default();
        let probe = loop {
            match session.probe(self.resource, position.last_written()).await {
                Ok(probe) => break probe,
                Err(failure) => {
                    self.failed(&Failure::Unconfirmed(failure.to_string()));
                    sleep(failure.retry_after() + backoff.next_pause(self.timing)).await;
                }
            }
        };
        // The watch may have reported the object's deletion meanwhile.
        let list_needed = self.interrupted_at.borrow().as_ref()?.list_needed(probe);
        if list_needed.is_none() {
            self.interrupted_at.take();
            self.was_current(Duration::ZERO);
        }
        list_needed
    }

    /// One probe, failed or not, serves all of a session's quiet watches.
    async fn confirm_quiet(&self, session: &Session) -> Result<(), Failure> {
        let reuse = self.timing.quiet / 4;
        let mut last = session.last_revision.lock().await;
        let (at, revision) = match &*last {
            Some(recent) if recent.0.elapsed() < reuse => recent.clone(),
            _ => {
                let probe = session.probe(self.resource, None).await;
                // A failed probe is dated in the future, so that it is reused until its `Retry-After`
                // has passed.
                let wait = probe.as_ref().err().map(Failure::retry_after).unwrap_or_default();
                let revision = probe.map(|probe| probe.revision);
                let probed = (Instant::now() + wait, revision);
                // An optional resource's failure says nothing about the others.
                if probed.1.is_ok() || !self.resource.is_optional {
                    *last = Some(probed.clone());
                }
                probed
            }
        };
        drop(last);
        let problem = match revision {
            Ok(revision) if revision >= self.position.borrow().version => {
                let age = self.publisher.shared.age_of(self.resource.kind);
                self.was_current(age.min(at.elapsed()));
                return Ok(());
            }
            Ok(_) => "etcd is behind it; if etcd was restored, restart the API servers".to_owned(),
            Err(failure) if failure.code() == Some(401) => return Err(failure),
            Err(failure) => failure.to_string(),
        };
        self.failed(&Failure::Unconfirmed(problem));
        sleep(reuse).await;
        Ok(())
    }
}
