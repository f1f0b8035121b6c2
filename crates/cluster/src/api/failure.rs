//! How a list or a watch goes wrong, and what each way means for the next attempt.

use std::time::Duration;

use crate::protobuf::Malformed;
use crate::resource::Resource;

/// The [`Failure::sort`] of a failed probe.
pub(super) const UNCONFIRMED: &str = "unconfirmed";

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    /// No reply began.
    #[error("{0}")]
    Unreachable(String),
    #[error("the connection carried nothing for {} s", .0.as_secs())]
    Silent(Duration),
    /// A reply began, and its connection closed or missed a ping. The HTTP client does not say which.
    #[error("the connection broke, or stopped answering")]
    Broken,
    #[error("status {code}: {message}")]
    Refused { code: u16, message: String, retry_after: Duration },
    /// A probe of etcd failed while the watch stayed open.
    #[error("the watch is open, but a read from etcd does not confirm it: {0}")]
    Unconfirmed(String),
    #[error("the cluster has no CustomResourceDefinition {0}")]
    Undefined(String),
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl Failure {
    pub fn refused(code: u16, message: &str, retry_after: Duration) -> Self {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let message = message.trim().chars().map(printable).take(400).collect();
        Self::Refused { code, message, retry_after }
    }

    /// How long the server asked us to wait, or zero.
    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// A key that is equal for repeats of one failure, whatever their details.
    pub fn sort(&self) -> String {
        match self {
            Self::Silent(_) => "silent".to_owned(),
            Self::Unconfirmed(_) => UNCONFIRMED.to_owned(),
            Self::Refused { code, .. } => code.to_string(),
            _ => self.to_string(),
        }
    }

    /// Whether the same request is likely to succeed later.
    pub fn is_overload(&self) -> bool {
        matches!(self.code(), Some(429 | 503))
    }

    /// Whether the API server's cache is behind the version that we asked for: it lags, or etcd
    /// was restored.
    pub fn is_version_too_new(&self) -> bool {
        matches!(self, Self::Refused { code: 504, message, .. } if message.contains("Too large resource version"))
    }

    /// Whether the connection and its credentials can still be used after this failure.
    pub fn spares_the_session(&self) -> bool {
        matches!(self.code(), Some(403 | 410 | 429)) || self.is_version_too_new()
    }

    /// Whether other resources may do well on the same connection. A custom resource can fail
    /// alone in many ways, as when its conversion webhook is down.
    pub fn concerns_one_resource(&self) -> bool {
        matches!(self, Self::Undefined(_) | Self::Malformed(_))
            || self.code().is_some_and(|code| code != 401)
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
