//! How long a command waits for a server.

use std::time::Duration;

use anyhow::{Result, bail};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Fails `work` if it takes longer than any server should.
pub async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = tokio::time::timeout(TIMEOUT, work).await;
    result.unwrap_or_else(|_| bail!("no reply in {TIMEOUT:?}"))
}
