//! Applies the first configuration, and then the Corefile again, on a timer or on SIGUSR1.

use std::future::pending;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use portolan_corefile::config::{Config, Reload};
use portolan_corefile::{Loaded, load, load_if_changed};
use tokio::signal::unix::Signal;
use tokio::task::spawn_blocking;
use tracing::{error, info, warn};

use super::apply::{Pending, Server, discard};

/// Reloads that left the old configuration serving.
pub static FAILURES: AtomicU64 = AtomicU64::new(0);

pub struct Corefile {
    path: PathBuf,
    default_port: u16,
    /// The digest of the text that was read at the start.
    first_digest: String,
    /// What was wrong when it was last read, so that the timer reports each fault once.
    problems: Option<String>,
}

impl Corefile {
    pub fn load(path: PathBuf, default_port: u16) -> Result<(Self, Config)> {
        let Loaded { config, notices, digest, .. } = load(&path, default_port)?;
        notices.iter().for_each(|notice| warn!("{notice}"));
        Ok((Self { path, default_port, first_digest: digest, problems: None }, config))
    }

    /// Gives `None` if the text still has the `known` digest, or still has the same problems.
    /// With no digest it is read in any case. Patterns can take seconds to compile, so this
    /// happens on a blocking thread.
    async fn read(&mut self, known: Option<String>) -> Result<Option<Loaded>> {
        let forced = known.is_none();
        let (path, port) = (self.path.clone(), self.default_port);
        let read = spawn_blocking(move || match known {
            Some(digest) => load_if_changed(&path, port, &digest),
            None => load(&path, port).map(Some),
        });
        let outcome = read.await?;
        let problems = outcome.as_ref().err().map(ToString::to_string);
        let reported = std::mem::replace(&mut self.problems, problems);
        match outcome {
            Err(_) if self.problems == reported && !forced => Ok(None),
            outcome => Ok(outcome?),
        }
    }
}

/// Keeps the server on the newest configuration that works.
pub struct Reloader {
    corefile: Option<Corefile>,
    signal: Signal,
    pending: Option<Pending>,
}

impl Reloader {
    /// Returns once the server answers queries: with `config`, or with a newer Corefile that
    /// arrived while it waited for its cluster.
    pub async fn start(
        server: &mut Server,
        config: Config,
        corefile: Option<Corefile>,
        signal: Signal,
    ) -> Result<Self> {
        let digest = corefile.as_ref().map(|corefile| corefile.first_digest.clone());
        let pending = Some(server.prepare(config, digest, None).await?);
        let mut reloader = Self { corefile, signal, pending };
        reloader.apply_next(server).await?;
        Ok(reloader)
    }

    /// Never returns.
    pub async fn follow(mut self, server: &mut Server) -> Result<()> {
        loop {
            match self.apply_next(server).await {
                Ok(()) => info!("Reloading complete"),
                Err(cause) => report(&cause),
            }
        }
    }

    /// Checks the Corefile until some configuration has finished waiting, and commits that one.
    async fn apply_next(&mut self, server: &mut Server) -> Result<()> {
        loop {
            let interval = self.interval(server);
            let forced = tokio::select! {
                biased;
                outcome = synced(self.pending.as_ref()) => {
                    let Some(pending) = self.pending.take() else { continue };
                    return outcome.and_then(|()| server.commit(pending));
                }
                _ = self.signal.recv() => true,
                () = next_check(interval) => false,
            };
            if let Err(cause) = self.check(server, forced).await {
                report(&cause);
            }
        }
    }

    /// Prepares the Corefile if it has changed, in place of any that is still waiting.
    async fn check(&mut self, server: &Server, forced: bool) -> Result<()> {
        let Some(corefile) = &mut self.corefile else { return Ok(()) };
        let newest = match &self.pending {
            Some(pending) => pending.digest.clone(),
            None => server.status().digest.clone(),
        };
        let Some(loaded) = corefile.read(newest.filter(|_| !forced)).await? else { return Ok(()) };
        info!("Reloading");
        loaded.notices.iter().for_each(|notice| warn!("{notice}"));
        let next =
            server.prepare(loaded.config, Some(loaded.digest), self.pending.as_ref()).await?;
        if let Some(superseded) = self.pending.replace(next) {
            info!("plugin/reload: This Corefile supersedes one that still waited for its cluster");
            discard(superseded);
        }
        Ok(())
    }

    /// The shortest `reload` of the serving and the waiting configuration.
    fn interval(&self, server: &Server) -> Option<Reload> {
        let status = server.status();
        let waiting = self.pending.iter().flat_map(|pending| &pending.plan.config.blocks);
        let reloads = status.blocks().chain(waiting).filter_map(|block| block.reload);
        reloads.min_by_key(|reload| reload.interval)
    }
}

fn report(cause: &anyhow::Error) {
    FAILURES.fetch_add(1, Relaxed);
    error!("plugin/reload: Reload failed, so the previous configuration still serves: {cause:#}");
}

async fn synced(configuration: Option<&Pending>) -> Result<()> {
    let Some(configuration) = configuration else { return pending().await };
    configuration.synced().await
}

async fn next_check(reload: Option<Reload>) {
    let Some(Reload { interval, jitter }) = reload else { return pending().await };
    // As in CoreDNS, the jitter is the width of the whole range.
    let wait = interval.saturating_sub(jitter / 2).saturating_add(jitter.mul_f64(rand::random()));
    tokio::time::sleep(wait).await;
}
