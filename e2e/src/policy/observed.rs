//! From the record to a policy: what `portolan uses -o policy` writes, applied and then enforced.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{external_name, namespace, pod};
use testbed::process::{Process, output};
use testbed::server::portolan_binary;
use testbed::upstream::Upstream;
use testbed::{sandbox, tools, wait};

use super::{ZONE, from, launch};

const CLIENT: &str = "127.28.0.9";

const USED: [(&str, &str); 4] = [
    ("api.bank.example", "CNAME edge.cdn.example., A 192.0.2.1"),
    ("mail.seen.svc.cluster.local", "CNAME kept.example., A 192.0.2.4"),
    ("_odd_.Busy.example", "A 192.0.2.5"),
    ("no", "A 192.0.2.6"),
];

pub fn run(plane: &ControlPlane) -> Result<()> {
    plane.api.create(&namespace("seen"))?;
    plane.api.create_with_status(&pod("seen/app", &[CLIENT]))?;
    plane.api.create(&external_name("seen/mail", "kept.example"))?;
    let odd = "_odd_.busy.example. 300 IN A 192.0.2.5\nno. 300 IN A 192.0.2.6";
    let (upstream, port) = (Upstream::start(&format!("{ZONE}\n{odd}"))?, sandbox::address());
    let server = launch(plane, &upstream, "")?.arg(format!("--top={port}")).start()?;
    let command = |words: &str| {
        let mut command = Command::new(portolan_binary());
        command.args(words.split(' ')).env("PORTOLAN_TOP", port.to_string());
        command
    };
    let use_all = || {
        USED.iter()
            .try_for_each(|(name, answer)| server.expect(&from(CLIENT, name), answer).map(drop))
    };
    server.eventually(&from(CLIENT, USED[1].0), USED[1].1)?;
    use_all()?;
    // It must not be taken for a wildcard.
    server.dig(&from(CLIENT, "*.example"))?;

    let file = sandbox::scratch("observed")?.join("policy.yaml");
    sandbox::write(&file, output(&mut command("uses -n seen -o policy"))?)?;
    let mut kubectl = tools::KUBECTL.command();
    output(
        kubectl.arg("--kubeconfig").arg(plane.admin_kubeconfig()).args(["apply", "-f"]).arg(file),
    )?;
    let other = from(CLIENT, "other.example");
    wait::until("the audit", || {
        server.expect(&other, "A 192.0.2.2")?;
        use_all()?;
        let table = output(&mut command("uses -n seen --denied"))?;
        ensure!(table.contains("would be denied by seen-observed rule 2"), "{table}");
        ensure!(table.matches("seen/pod/app").count() == 1, "{table}");
        Ok(())
    })?;

    let written = super::policy("seen-observed", "", json!([]));
    plane.api.patch(&written, &json!({"spec": {"mode": "Enforce"}}))?;
    server.eventually(&other, "NXDOMAIN")?;
    use_all()?;
    let tail = Process::spawn("tail", command("tail"))?;
    tail.wait_for_log("following")?;
    server.expect(&other, "NXDOMAIN")?;
    tail.wait_for_log("  denied by seen-observed rule 2")?;
    let top = output(&mut command("top"))?;
    ensure!(top.contains("denied by seen-observed rule 2  other.example."), "{top}");
    plane.api.delete(&written).map(drop)
}
