//! The packaged chart, whose default image is the release's own.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::process::output;
use testbed::{tools, workspace};

pub fn package(folder: &Path, registry: &str, version: &str) -> Result<()> {
    let copy = tempfile::tempdir()?;
    let chart = copy.path().join("portolan");
    output(
        Command::new("cp").arg("-r").arg(workspace::root().join("charts/portolan")).arg(&chart),
    )?;

    let described = fs::read_to_string(chart.join("Chart.yaml"))?;
    for line in [format!("version: {version}"), format!("appVersion: {version}")] {
        ensure!(described.lines().any(|written| written == line), "Chart.yaml needs `{line}`");
    }
    let values = fs::read_to_string(chart.join("values.yaml"))?
        .replacen("repository: localhost/", &format!("repository: {registry}/"), 1)
        .replacen("tag: dev", &format!("tag: {version}"), 1);
    fs::write(chart.join("values.yaml"), values)?;
    output(tools::HELM.command().arg("package").arg(chart).arg("--destination").arg(folder))?;

    let package = folder.join(format!("portolan-{version}.tgz"));
    let rendered = output(tools::HELM.command().args(["template", "portolan"]).arg(package))?;
    let image = format!("{registry}/portolan:{version}");
    ensure!(rendered.contains(&image), "the packaged chart does not use {image}");
    Ok(())
}
