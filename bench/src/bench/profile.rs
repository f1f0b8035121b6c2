//! Shows where Portolan's time goes.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use portolan_load::cluster::Cluster;
use testbed::process::{self, Process, Signal};
use testbed::sandbox;
use testbed::tools::Tool;

use super::Bench;
use super::servers::{Contender, Kind, Plan, Running};
use super::targets::{ANSWERS, Measure};
use crate::rig::markdown;

pub const PERF: Tool = Tool::debian("perf", "linux-perf");

/// How many functions are listed, of the kernel's and of the others each.
const LISTED: usize = 15;

impl Bench {
    /// Profiles a server from its start until it has the cluster.
    pub fn profile_sync(&self, measure: Measure, plan: Plan, cluster: &Cluster) -> Result<Running> {
        let mut running = plan.spawn()?;
        running.server.process.freeze()?;
        self.profile(measure, &running.who.clone(), &[running.pid()], || {
            running.server.process.thaw()?;
            running.wait_ready(cluster)
        })?;
        Ok(running)
    }

    pub fn profiles(&self, who: &Contender) -> bool {
        self.options.perf && who.kind == Kind::Portolan && who.label == self.contenders[0].label
    }

    /// If `who` is profiled, samples these processes during `work`, and prints the result.
    pub fn profile(
        &self,
        measure: Measure,
        who: &Contender,
        pids: &[u32],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.profiles(who) {
            return Ok(());
        }
        let data = sandbox::logs()?.join(sandbox::unique("perf.data"));
        let pids = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let mut record = PERF.command();
        record.args(["record", "--freq=10000", "--no-buildid-cache", "--pid", &pids]);
        record.arg("--output").arg(&data);
        let mut perf = Process::spawn("perf", record)?;
        perf.wait_ready(|| {
            ensure!(data.exists(), "it has not begun");
            Ok(())
        })?;
        // It opens the file a moment before it starts to sample.
        sleep(Duration::from_millis(300));
        work()?;
        perf.signal(Signal::INT)?;
        perf.wait()?;

        let text = summary(&data)?;
        println!("\n{} (perf report -i {})\n\n{text}", measure.title, data.display());
        if measure == ANSWERS {
            self.profile.replace(Some(text));
        }
        Ok(())
    }
}

fn summary(data: &Path) -> Result<String> {
    let mut report = PERF.command();
    report.args(["report", "--stdio", "--quiet", "--show-nr-samples", "--sort=symbol", "--input"]);
    let report = process::output(report.arg(data))?;
    // A line is: share, samples, `[k]` or `[.]`, function.
    let parse = |line: &str| {
        let (numbers, rest) = line.split_once(" [")?;
        let samples: f64 = numbers.split_whitespace().nth(1)?.parse().ok()?;
        Some((rest.starts_with('k'), samples, rest.get(3..)?.split("  ").next()?.to_owned()))
    };
    let functions: Vec<_> = report.lines().filter_map(parse).collect();
    let total: f64 = functions.iter().map(|function| function.1).sum();
    ensure!(total > 0.0, "perf took no sample");
    let share = |samples: f64| format!("{:.1}%", samples / total * 100.0);

    let mut rows = Vec::new();
    for (in_kernel, title) in [(true, "**The kernel**"), (false, "**Portolan and its libraries**")]
    {
        let part = functions.iter().filter(|function| function.0 == in_kernel);
        rows.push(vec![format!("**{}**", share(part.clone().map(|f| f.1).sum())), title.into()]);
        rows.extend(
            part.take(LISTED).map(|(_, n, name)| vec![share(*n), format!("`{name:.100}`")]),
        );
    }
    Ok(markdown::table(["Time", "Where"], rows))
}
