//! What the chart gives a pod for a recipe's values.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::process::output;
use testbed::sandbox;

use crate::chart::{annotation, helm};

#[derive(Debug, PartialEq)]
pub struct Pod {
    /// The Corefile and the zone files, by name.
    pub files: BTreeMap<String, String>,
    pub logs_json: bool,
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
    pub fn of(template_name: &str, values: &str, set: &str) -> Result<Self> {
        let only = format!("--show-only=templates/{template_name}.yaml");
        let yaml = output(template(values, set)?.arg(only))?;
        // The server runs in the folder that stands for this one.
        let corefile = annotation(&yaml)?.replace("/etc/coredns/", "");
        let mut files = BTreeMap::from([("Corefile".to_owned(), corefile)]);
        for item in yaml.split("- path: db.").skip(1) {
            let zone = item.lines().next().unwrap_or_default();
            let key = item.split('\'').nth(1).context("a file has no annotation")?;
            let text =
                yaml.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(": "));
            let text = text.with_context(|| format!("{key} is missing"))?;
            files.insert(format!("db.{zone}"), serde_json::from_str(text)?);
        }
        Ok(Self { files, logs_json: yaml.contains("{name: PORTOLAN_LOG_FORMAT, value: json}") })
    }
}
