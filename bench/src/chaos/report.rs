//! What was seen in each scenario, as a table and as a list of broken promises.

use anyhow::Result;
use indicatif::HumanCount;

use super::observers::Seen;
use crate::rig::markdown;

const HEADER: [&str; 8] =
    ["Fault", "Changes", "Queries", "Wrong", "Unanswered", "Failed probes", "MiB after", "Outcome"];

/// How one scenario went.
pub struct Trial {
    pub outcome: Result<String>,
    pub changes: u32,
    pub seen: Seen,
    /// There is none if the server had to be started again.
    pub memory: Option<Memory>,
}

pub struct Memory {
    pub mib: f64,
    pub peak_mib: f64,
    /// Whether it came back to its level.
    pub settled: Result<()>,
}

#[derive(Default)]
pub struct ChaosReport {
    pub problems: Vec<String>,
    rows: Vec<Vec<String>>,
    peak_mib: f64,
    lost_the_server: bool,
}

impl ChaosReport {
    pub fn add(&mut self, title: &str, trial: Trial) {
        let Trial { outcome, changes, seen: Seen { tally, failed_probes }, memory } = trial;
        let unsettled = memory.as_ref().and_then(|memory| memory.settled.as_ref().err());
        let problems = [
            outcome.as_ref().err().or(unsettled).map(|error| format!("{error:#}")),
            tally.first_wrong.map(|first| format!("wrong answers, the first {first}")),
            (tally.lost > 0).then(|| "queries went unanswered".into()),
            (failed_probes > 0).then(|| "probes failed".into()),
        ];
        for problem in problems.into_iter().flatten() {
            eprintln!("  FAILED: {problem}");
            self.problems.push(format!("{title}: {problem}"));
        }
        match &memory {
            Some(memory) => self.peak_mib = self.peak_mib.max(memory.peak_mib),
            None => self.lost_the_server = true,
        }

        let mib = memory.map_or_else(String::new, |memory| format!("{:.1}", memory.mib));
        if let Ok(outcome) = &outcome {
            eprintln!("  {outcome}; {mib} MiB");
        }
        let outcome = outcome.unwrap_or_else(|error| format!("**{error}**"));
        let queries = tally.right + tally.wrong + tally.lost;
        let counts = [changes.into(), queries, tally.wrong, tally.lost, failed_probes.into()];
        let counts = counts.map(|count| HumanCount(count).to_string());
        self.rows.push([&[title.into()], &counts[..], &[mib, outcome]].concat());
    }

    /// The table, under a caption about the server and its `setting`.
    pub fn markdown(&self, server: &str, setting: &str) -> String {
        // A process's peak goes with it.
        let when = if self.lost_the_server { " in the faults that it survived" } else { "" };
        format!(
            "{server}. Its resident memory peaked at {:.1} MiB{when}.\n{setting}.\n\n{}",
            self.peak_mib,
            markdown::table(HEADER, self.rows.clone()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_death_is_a_row_and_a_broken_promise() {
        let trial = |outcome, memory| Trial { outcome, changes: 0, seen: Seen::default(), memory };
        let memory = Memory { mib: 15.0, peak_mib: 40.0, settled: Ok(()) };
        let mut report = ChaosReport::default();
        report.add("First", trial(Err(anyhow::anyhow!("killed for memory")), None));
        report.add("Second", trial(Ok("current".into()), Some(memory)));

        assert_eq!(report.problems, ["First: killed for memory"]);
        let text = report.markdown("Server", "Here");
        for part in ["40.0 MiB in the faults that it survived", "**killed for memory**", "15.0"] {
            assert!(text.contains(part), "{text}");
        }
    }
}
