//! How a list or a watch goes wrong, and what each way means for the next attempt.

use std::time::Duration;

use crate::protobuf::Malformed;
use crate::resource::Resource;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// No reply began.
    #[error("{0}")]
    Unreachable(String),
    #[error("the connection carried nothing for {} s", .0.as_secs())]
    Silent(Duration),
    /// A reply began, and its connection closed.
    #[error("the connection broke")]
    Broken,
    #[error("status {code}: {message}")]
    Refused { code: u16, message: String, retry_after: Option<Duration> },
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// What it has in common with its repeats.
    pub fn sort(&self) -> String {
        match self {
            Self::Silent(_) => "silent".to_owned(),
            Self::Refused { code, .. } => code.to_string(),
            _ => self.to_string(),
        }
    }

    /// Whether the watch may go on from its resource version.
    ///
    /// Only if the API server was there throughout. While it is away etcd can be restored, and it
    /// then accepts a version from the lost history without complaint, and stays silent about the
    /// differences. After an ordinary restart that version has expired anyway. A broken connection
    /// may be the only sign of a restart, if the server is back before our next attempt.
    pub fn allows_resuming(&self) -> bool {
        matches!(self, Self::Refused { code: 401 | 403 | 429, .. })
    }

    /// Whether the connection and its credentials are still good.
    pub fn spares_the_session(&self) -> bool {
        matches!(self.code(), Some(403 | 410 | 429))
    }

    pub fn with_cure(&self, resource: &Resource) -> String {
        match self.code() {
            Some(401) => format!("{self}; check the token or client certificate"),
            Some(403) => format!(
                "{self}; add this rule to the ClusterRole: {{apiGroups: [{:?}], resources: [{:?}], verbs: [\"list\", \"watch\"]}}",
                resource.group(),
                resource.name()
            ),
            _ => self.to_string(),
        }
    }
}
