//! The API server's own record of the DNS account's requests.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::{ControlPlane, DNS_ACCOUNT};
use crate::sandbox;

/// A request that reached the API server.
#[derive(Debug)]
pub struct Request {
    pub uri: String,
    pub user_agent: String,
}

impl Request {
    /// The value of a query parameter, still percent-encoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let (_, query) = self.uri.split_once('?')?;
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_watch(&self) -> bool {
        self.parameter("watch").is_some()
    }
}

/// Writes the policy, and returns the flags for an API server that runs in `dir`.
pub(super) fn flags(dir: &Path) -> Result<[&'static str; 2]> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["ResponseStarted", "ResponseComplete"],
        "rules": [{
            "level": "Metadata",
            "users": [format!("system:serviceaccount:kube-system:{DNS_ACCOUNT}")],
        }],
    });
    sandbox::write(dir.join("audit-policy.json"), policy.to_string())?;
    Ok(["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log"])
}

impl ControlPlane {
    /// Every request of [`DNS_ACCOUNT`] so far, in order, across restarts of the API server.
    pub fn dns_requests(&self) -> Result<Vec<Request>> {
        let log = fs::read_to_string(self.file("audit.log"))?;
        // The last line may be half written.
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let request = |event: Value| {
            let text = |key: &str| event[key].as_str().unwrap_or_default().to_owned();
            Request { uri: text("requestURI"), user_agent: text("userAgent") }
        };
        Ok(events.map(request).collect())
    }
}
