//! Reads the Corefile again, on a timer or on SIGUSR1.

use std::future::pending;
use std::path::PathBuf;

use anyhow::Result;
use portolan_corefile::config::{Config, Reload};
use tokio::signal::unix::Signal;
use tracing::{error, info, warn};

use super::deploy::Server;
use crate::metrics;

pub struct Corefile {
    path: PathBuf,
    default_port: u16,
    /// Of the text that is being served.
    digest: u64,
    /// What was wrong when it was last read, so that the timer reports each fault once.
    problems: Option<String>,
}

impl Corefile {
    pub fn load(path: PathBuf, default_port: u16) -> Result<(Self, Config)> {
        let loaded = portolan_corefile::load(&path, default_port)?;
        loaded.notices.iter().for_each(|notice| warn!("{notice}"));
        Ok((Self { path, default_port, digest: loaded.digest, problems: None }, loaded.config))
    }

    async fn reload(&mut self, server: &mut Server, forced: bool) -> Result<()> {
        let reported = self.problems.take();
        let loaded = match portolan_corefile::load(&self.path, self.default_port) {
            Ok(loaded) if loaded.digest == self.digest && !forced => return Ok(()),
            Ok(loaded) => loaded,
            Err(problems) => {
                self.problems = Some(problems.to_string());
                return if self.problems == reported && !forced {
                    Ok(())
                } else {
                    Err(problems.into())
                };
            }
        };
        info!("Reloading");
        loaded.notices.iter().for_each(|notice| warn!("{notice}"));
        server.deploy(&loaded.config).await?;
        self.digest = loaded.digest;
        info!("Reloading complete");
        Ok(())
    }
}

/// Never ends.
pub async fn follow(
    server: &mut Server,
    corefile: Option<Corefile>,
    mut signal: Signal,
) -> Result<()> {
    let Some(mut corefile) = corefile else { return pending().await };
    loop {
        let forced = tokio::select! {
            _ = signal.recv() => true,
            () = next_check(server.status().reload()) => false,
        };
        if let Err(cause) = corefile.reload(server, forced).await {
            metrics::count_failed_reload();
            error!(
                "plugin/reload: Reload failed, so the previous configuration still serves: {cause:#}"
            );
        }
    }
}

async fn next_check(reload: Option<Reload>) {
    let Some(Reload { interval, jitter }) = reload else { return pending().await };
    // As in CoreDNS, the jitter is the width of the whole range.
    let wait = interval.saturating_sub(jitter / 2).saturating_add(jitter.mul_f64(rand::random()));
    tokio::time::sleep(wait).await;
}
