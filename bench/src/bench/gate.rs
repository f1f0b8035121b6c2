//! The row about `verify` and `diff`: how long they take, and what they cost the server.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indicatif::HumanCount;
use serde_json::Value;

use super::Bench;
use super::api_cost::Section;
use super::servers::{Contender, Kind};
use crate::rig::usage::CpuMeter;
use crate::rig::{self, markdown};

const HEADER: [&str; 5] = ["Command", "Seconds", "Asked", "Unasked", "Share of CoreDNS's core"];

impl Bench {
    /// Runs each once with its defaults, against a CoreDNS that does not cache the cluster's names.
    pub fn gate(&mut self) -> Result<()> {
        let portolan = self.chosen(&[Kind::Portolan]).pop().context("it needs Portolan")?;
        let coredns = Contender::new("CoreDNS", Kind::CoreDnsUncached, self.options.coredns()?);
        let (old, new) = (self.start(&coredns)?, self.start(&portolan)?);
        let [from, to] = [&old, &new].map(|running| running.server.address.to_string());
        let mut rows = Vec::new();
        for (title, arguments) in [
            ("`verify COREDNS`", &["verify", &from][..]),
            ("`diff COREDNS PORTOLAN`", &["diff", &from, &to]),
        ] {
            let mut command = Command::new(&portolan.program);
            command.args(arguments).args(["--zone", "cluster.local", "-o", "json", "--kubeconfig"]);
            let (cpu, start) = (CpuMeter::start(&[old.pid()]), Instant::now());
            let output = command.arg(self.rig.plane.kubeconfig()).output()?;
            let (time, errors) = (start.elapsed(), String::from_utf8_lossy(&output.stderr));
            let report: Value =
                serde_json::from_slice(&output.stdout).context(errors.to_string())?;
            ensure!(report["passed"] == true, "{title} found {:#}", report["differences"][0]);
            let unasked =
                report["unasked"].as_object().into_iter().flat_map(|types| types.values());
            rows.push(vec![
                title.to_owned(),
                format!("{:.0}", time.as_secs_f64()),
                HumanCount(report["questions"].as_u64().unwrap_or(0)).to_string(),
                HumanCount(unasked.filter_map(Value::as_u64).sum()).to_string(),
                format!("{:.0}%", 100.0 * cpu.used().div_duration_f64(time)),
            ]);
        }
        let (setting, version) =
            (self.rig.describe()?, rig::version(&coredns.program, "-version")?);
        let text = format!("{setting}.\nCoreDNS {version}.\n\n{}", markdown::table(HEADER, rows));
        self.sections.push(Section { name: "gate", text });
        Ok(())
    }
}
