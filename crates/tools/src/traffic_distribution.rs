//! `portolan traffic-distribution`: what the chart's hooks run, since the image has no kubectl.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use portolan_cluster::Connection;
use serde_json::{Value, json};

use super::inspect::{self, object_name};
use super::objects::{self, text};

const SAME_NODE: &str = "PreferSameNode";

/// Marks a Service that `set` has changed, and holds the value that it had. The chart reads it too.
const PREVIOUS: &str = "portolan/previous-traffic-distribution";

#[derive(Args)]
pub struct TrafficDistribution {
    action: Action,

    #[arg(value_parser = object_name)]
    namespace: String,

    #[arg(value_parser = object_name)]
    service: String,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Set it to PreferSameNode
    Set,
    /// Undo `set`
    Restore,
}

impl TrafficDistribution {
    pub fn run(self) -> Result<ExitCode> {
        let title = format!("the Service {}/{}", self.namespace, self.service);
        let is_changed = inspect::run(self.apply())
            .with_context(|| format!("cannot change the trafficDistribution of {title}"))?;
        println!("{} {title}", if is_changed { "Changed" } else { "Nothing to change in" });
        Ok(ExitCode::SUCCESS)
    }

    async fn apply(&self) -> Result<bool> {
        let client = portolan_cluster::client(&Connection::InCluster).await?;
        let services = format!("/api/v1/namespaces/{}/services", self.namespace);
        let Some(service) = objects::get(&client, &services, &self.service).await? else {
            ensure!(self.action == Action::Restore, "it does not exist; set node.dnsService");
            return Ok(false);
        };
        let Some(patch) = patch(self.action, &service) else { return Ok(false) };
        let patched = objects::patch(&client, &services, &self.service, &patch).await?;
        ensure!(
            patched["spec"]["trafficDistribution"] == patch["spec"]["trafficDistribution"],
            "the API server dropped the value. {SAME_NODE} needs Kubernetes 1.34 or later"
        );
        Ok(true)
    }
}

/// `None` if there is nothing to do. A value that someone else has set is never undone.
fn patch(action: Action, service: &Value) -> Option<Value> {
    let current = text(&service["spec"]["trafficDistribution"]);
    let (wanted, previous) = match action {
        Action::Set if current == SAME_NODE => return None,
        Action::Set => (SAME_NODE, Some(current)),
        Action::Restore => {
            let previous = service["metadata"]["annotations"][PREVIOUS].as_str()?;
            (if current == SAME_NODE { previous } else { current }, None)
        }
    };
    let version = &service["metadata"]["resourceVersion"];
    Some(json!({
        "metadata": {"resourceVersion": version, "annotations": {PREVIOUS: previous}},
        "spec": {"trafficDistribution": (!wanted.is_empty()).then_some(wanted)},
    }))
}
