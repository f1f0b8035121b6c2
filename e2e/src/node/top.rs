//! `portolan top` on real replicas: from outside through port-forwarding, and under `kubectl exec`.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::process::output;
use testbed::tools::{self, Tool};
use testbed::{sandbox, server, wait};

use super::Cluster;

/// Gives `kubectl exec -it` a terminal.
pub const SCRIPT: Tool = Tool::system("script", "bsdutils");

/// `replicas` selects the pods of `deployment`. Any other DNS pod runs CoreDNS.
pub fn check(cluster: &Cluster, deployment: &str, replicas: &str) -> Result<()> {
    let field = |path| cluster.get("kube-system", &format!("pods -l {replicas}"), path);
    let (names, addresses) = (field(".items[*].metadata.name")?, field(".items[*].status.podIP")?);
    let mut pods: Vec<_> = names.split(' ').map(|name| format!("kube-system/{name}")).collect();
    pods.sort();
    ensure!(pods.len() > 1, "merging needs several replicas, and there is only {names}");

    // REFUSED is sampled apart from the lookups that run meanwhile, so the count is exact.
    let refused = "top-test.cluster.local";
    let ask_each = format!("for at in {addresses}; do dig @$at {refused} CH TXT +tries=1; done");
    cluster.in_client(&ask_each)?;
    let mut top = Command::new(server::portolan_binary());
    top.args(["top", "--cluster", "--rows=100", "-o", "json", "--kubeconfig"]);
    let merged: Value = serde_json::from_str(&output(top.arg(&cluster.kubeconfig))?)?;
    let rows = |table: &str| merged[table].as_array().into_iter().flatten();
    ensure!(rows("servers").map(|server| &server["host"]).eq(&pods), "{}", merged["servers"]);
    ensure!(rows("problems").count() == 0, "{}", merged["problems"]);
    ensure!(rows("clients").any(|row| row["pod"] == "e2e/client"), "{}", merged["clients"]);
    let failure = rows("failures").find(|row| row["name"] == format!("{refused}."));
    ensure!(failure.is_some_and(|row| row["queries"] == pods.len()), "{}", merged["failures"]);

    cluster.in_client(&ask_each)?;
    let exec =
        |flags| format!("-n kube-system exec {flags} deployment/{deployment} -- portolan top");
    let text = cluster.kubectl(&exec(""))?;
    ensure!(text.contains(refused) && !text.contains('\u{1b}'), "{text}");
    let flush = format!("-n kube-system exec deployment/{deployment} -- portolan flush {refused}");
    let text = cluster.kubectl(&flush)?;
    ensure!(text.contains(": flushed "), "{text}");
    live(cluster, &exec("-it"))
}

fn live(cluster: &Cluster, kubectl_words: &str) -> Result<()> {
    let log = sandbox::logs()?.join(sandbox::unique("top-screen"));
    let kubectl = tools::KUBECTL.executable()?;
    let line = format!("stty cols 120 rows 40; '{}' {kubectl_words}", kubectl.display());
    let mut script = cluster.command(SCRIPT);
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    let mut session = script.stdin(Stdio::piped()).stdout(File::create(&log)?).spawn()?;
    let mut keys = session.stdin.take().context("there is no pipe")?;
    let mut watch = || {
        wait::until("the live view", || {
            let screen = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
            ensure!(screen.contains("Busiest") && screen.contains("quit"), "{screen:?}");
            Ok(())
        })?;
        keys.write_all(b"q")?;
        let status = wait::until("top to quit", || session.try_wait()?.context("it still runs"))?;
        ensure!(status.success(), "top ended with {status}");
        Ok(())
    };
    let result = watch();
    _ = (session.kill(), session.wait());
    result
}
