//! What the chart gives a pod for a recipe's values.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use testbed::sandbox;

use crate::chart::helm;

#[derive(Debug, PartialEq)]
pub struct Pod {
    /// The Corefile, the values and the zone files, by name.
    pub files: BTreeMap<String, String>,
    pub logs_json: bool,
    pub records_pods: bool,
}

/// `helm template`, with a file of `values` and with `set` on top.
pub fn template(values: &str, set: &str) -> Result<Command> {
    let file = sandbox::scratch("values")?.join("values.yaml");
    sandbox::write(&file, values)?;
    let mut helm = helm(set);
    helm.args(["template", "portolan", "charts/portolan", "-f"]).arg(file);
    Ok(helm)
}

impl Pod {
    /// The pod of the workload of this `kind` in the chart's output.
    pub fn of(kind: &str, rendered: &str) -> Result<Self> {
        let is_wanted = |document: &&str| document.contains(&format!("\nkind: {kind}\n"));
        let yaml = rendered.split("\n---\n").find(is_wanted).context("it is not rendered")?;
        let pod = &serde_saphyr::from_str::<Value>(yaml)?["spec"]["template"];
        let mut files = BTreeMap::new();
        for item in
            pod["spec"]["volumes"][0]["downwardAPI"]["items"].as_array().context("no files")?
        {
            let key =
                item["fieldRef"]["fieldPath"].as_str().and_then(|path| path.split('\'').nth(1));
            let text = pod["metadata"]["annotations"][key.unwrap_or_default()].as_str();
            let (name, text) =
                item["path"].as_str().zip(text).context("a file has no annotation")?;
            // The server runs in the folder that stands for this one.
            files.insert(name.to_owned(), text.replace("/etc/coredns/", ""));
        }
        Ok(Self {
            files,
            logs_json: yaml.contains("{name: PORTOLAN_LOG_FORMAT, value: json}"),
            records_pods: yaml.contains("PORTOLAN_RECORD_PODS"),
        })
    }
}
