//! The pods that a written policy is for.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use portolan_admin::uses::{Question, UsesReport, Workload};
use serde_json::{Value, json};

use crate::objects;

const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// Leaves room in an object's name for the number of a part.
const MAX_NAME: usize = 240;

pub struct Subject {
    /// The start of the policy's name.
    pub name: String,
    /// The value of `spec.subject`, which is the same in both kinds of policy.
    pub selectors: Value,
}

impl Subject {
    /// The namespace that `question` is about, or its one workload. `notes` explain an empty report.
    pub async fn find(
        client: Option<&kube::Client>,
        question: &Question,
        report: &UsesReport,
        notes: &[String],
    ) -> Result<Self> {
        let workloads: BTreeSet<_> = report.uses.iter().map(|used| &used.workload).collect();
        let Some(workload) = workloads.first() else {
            bail!("no lookup matches, so a policy would deny every name. {}", notes.join(" "));
        };
        let namespaces = json!({"matchLabels": {NAMESPACE_LABEL: workload.namespace}});
        if question.workload.is_none() {
            let (name, selectors) = (workload.namespace.clone(), json!({"namespaces": namespaces}));
            return Ok(Self { name, selectors });
        }
        if let Some(other) = workloads.iter().nth(1) {
            bail!("both {workload} and {other} match; write --workload KIND/NAME");
        }
        let client = client.context("a workload's labels need --cluster or --kubeconfig")?;
        let pods = selector(client, workload).await;
        let pods = pods.with_context(|| format!("cannot find the pods' labels of {workload}"))?;
        let name = format!("{}.{}", workload.namespace, workload.name);
        let name = String::from_iter(name.chars().take(MAX_NAME));
        let selectors = json!({"pods": {"namespaceSelector": namespaces, "podSelector": pods}});
        Ok(Self { name: name.trim_end_matches(['.', '-']).into(), selectors })
    }
}

async fn selector(client: &kube::Client, workload: &Workload) -> Result<Value> {
    let Workload { namespace, kind, name } = workload;
    let (group, labels) = match &**kind {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => ("apis/apps", None),
        "Job" => ("apis/batch", None),
        "CronJob" => ("apis/batch", Some("/spec/jobTemplate/spec/template/metadata/labels")),
        "Pod" => ("api", Some("/metadata/labels")),
        _ => bail!("a {kind} has no known selector; leave out --workload"),
    };
    let collection = format!("/{group}/v1/namespaces/{namespace}/{}s", kind.to_lowercase());
    let object = objects::get(client, &collection, name).await?.context("it no longer exists")?;
    // An empty selector would take every pod of the namespace.
    let found = object.pointer(labels.unwrap_or("/spec/selector"));
    let found = found.filter(|found| found.as_object().is_some_and(|fields| !fields.is_empty()));
    let found = found.context("its pods have none; give them one")?;
    Ok(if labels.is_some() { json!({"matchLabels": found}) } else { found.clone() })
}
