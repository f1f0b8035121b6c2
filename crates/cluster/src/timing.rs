//! The waits of a followed cluster. Tests shorten them, and check the promises they add up to.

use std::ops::RangeInclusive;
use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) struct Timing {
    /// How many seconds the server is asked to keep a watch open. This is its own default.
    pub watch_seconds: RangeInclusive<u32>,
    /// Like `watch_seconds`, over HTTP/1.1. That has no pings, so only the end of a watch shows that an
    /// idle connection works.
    pub http1_watch_seconds: RangeInclusive<u32>,
    /// How long an HTTP/2 connection may carry nothing before it is pinged.
    pub ping_after: Duration,
    /// How late the reply to a ping, or the end of a watch, may be.
    pub grace: Duration,
    /// How long a watch that has had bookmarks may carry nothing. They come a minute apart.
    pub bookmark_silence: Duration,
    /// How long a watch must stay open before a probe is spent on it.
    pub settle: Duration,
    /// How long a watch must stay open for the pauses to start again from `first_pause`.
    pub steady: Duration,
    /// How long a watch may show no progress before etcd is probed. One probe in this time, with
    /// the renewal of the watches, is fewer requests than client-go's renewals every 5 to 10 minutes.
    pub quiet: Duration,
    /// How long a probe may take. The API server may spend 3 s waiting for its cache.
    pub probe: Duration,
    /// How long a kubeconfig's credential plugin may run before that is reported.
    pub plugin: Duration,
    /// The time limit for the TCP and TLS handshakes together.
    pub connect: Duration,
    /// How long a list may carry nothing. It doubles, twice at most, while lists time out.
    pub list_silence: Duration,
    /// The bound of the pause after the first failure. It doubles with each further one.
    pub first_pause: Duration,
    /// The bound of any pause, and so of the wait for an API server that has returned.
    pub longest_pause: Duration,
    /// How long changes wait for the first sync, so that they cannot pile up if it never comes.
    pub first_rest: Duration,
    /// How long the API server gets to deliver before the snapshot is served in its place.
    /// With `None`, the snapshot is never served.
    pub restore_after: Option<Duration>,
    /// The least time between two snapshots.
    pub snapshot_every: Duration,
    /// How often the snapshot of an unchanged cluster is written again, to renew its date.
    pub snapshot_renewal: Duration,
    /// The longest time between two looks for a CustomResourceDefinition that is missing.
    pub definition_poll: Duration,
    /// How long after the sync an optional resource's first list counts as still to come.
    pub optional_wait: Duration,
    /// How often manifests are checked for edits.
    pub manifest_poll: Duration,
}

impl Timing {
    /// The longest that a dead connection goes unnoticed.
    pub fn longest_silence(&self) -> Duration {
        self.ping_after + self.grace
    }

    pub fn longest_list_silence(&self) -> Duration {
        4 * self.list_silence
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            watch_seconds: 1800..=3600,
            http1_watch_seconds: 14..=18,
            ping_after: Duration::from_secs(18),
            grace: Duration::from_secs(6),
            bookmark_silence: Duration::from_secs(150),
            settle: Duration::from_secs(1),
            steady: Duration::from_secs(10),
            // Each replica draws its own value, so that replicas that synced together probe at
            // different times.
            quiet: Duration::from_secs(rand::random_range(250..=285)),
            probe: Duration::from_secs(10),
            plugin: Duration::from_secs(15),
            connect: Duration::from_secs(5),
            list_silence: Duration::from_secs(15),
            first_pause: Duration::from_secs(1),
            longest_pause: Duration::from_secs(30),
            first_rest: Duration::from_secs(10),
            restore_after: Some(Duration::from_secs(3)),
            snapshot_every: Duration::from_secs(5),
            snapshot_renewal: Duration::from_secs(600),
            definition_poll: Duration::from_secs(20),
            optional_wait: Duration::from_secs(10),
            manifest_poll: Duration::from_millis(250),
        }
    }
}
