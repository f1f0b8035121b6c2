//! `portolan explain`, `records` and `uses --from`, run as users run them.

mod check;
mod claims;
mod explain;
mod identity;
mod plugin;
mod policy;
mod reasons;
mod records;
mod search;
mod uses;
mod uses_policy;
mod zones;

use std::process::{Command, Output};

use serde_json::Value;

const MANIFESTS: [&str; 2] = ["examples/cluster", "tests/inspect/troubled.yaml"];

/// `$S` in the arguments stands for `svc.cluster.local`.
fn run(arguments: &str, corefile: Option<&str>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.args(arguments.replace("$S", "svc.cluster.local").split(' '));
    command.args(MANIFESTS.iter().flat_map(|path| ["--manifests", path]));
    let folder = tempfile::tempdir().unwrap();
    if let Some(text) = corefile {
        let path = folder.path().join("Corefile");
        std::fs::write(&path, text).unwrap();
        command.arg("-conf").arg(path);
    }
    command.output().unwrap()
}

#[track_caller]
fn text(arguments: &str, corefile: Option<&str>) -> String {
    let output = run(arguments, corefile);
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json(arguments: &str, corefile: Option<&str>) -> Value {
    serde_json::from_str(&text(&format!("{arguments} -o json"), corefile)).unwrap()
}

#[track_caller]
fn refusal(arguments: &str, corefile: Option<&str>) -> String {
    let output = run(arguments, corefile);
    assert!(!output.status.success() && output.stdout.is_empty(), "{arguments}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// One block for every name. `;` separates lines.
fn corefile(kubernetes_options: &str, directives: &str) -> String {
    let kubernetes = format!("kubernetes cluster.local in-addr.arpa {{;{kubernetes_options};}}");
    format!(". {{;{directives};{kubernetes};}}").replace(';', "\n")
}

/// Each row is the arguments, the status, the causes, and words that the findings must contain.
#[track_caller]
fn check(corefile: Option<&str>, table: &str) {
    for row in table.lines() {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let report = json(&format!("explain {}", cells[0]), corefile);
        let findings = report["findings"].as_array().unwrap();
        let causes: Vec<_> =
            findings.iter().map(|found| found["cause"].as_str().unwrap()).collect();
        let got = [report["status"].as_str().unwrap(), &causes.join(" ")];
        assert_eq!(got, cells[1..3], "{row}\n{report:#}");
        let words = cells[3].replace("$S", "svc.cluster.local");
        assert!(report["findings"].to_string().contains(&words), "{row}\n{report:#}");
    }
}
