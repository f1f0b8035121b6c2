//! The result of a comparison, for people and as JSON.

use std::io::{Result, Write};
use std::net::SocketAddr;

use serde::Serialize;

use super::reading::Reading;
use crate::present::{BAD, DOUBTFUL, GOOD, PLAIN, Painter, STRONG, counted};
use crate::verify::schedule::Unasked;

/// How many records of one answer are printed as text. JSON has them all.
const MAX_LISTED: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffReport {
    pub old: SocketAddr,
    pub new: SocketAddr,
    pub passed: bool,
    /// False if it stopped early, at too many differences or at the time limit.
    pub complete: bool,
    /// It stopped at too many differences.
    #[serde(skip)]
    pub gave_up: bool,
    pub questions: usize,
    pub unasked: Unasked,
    pub failed_on_both: usize,
    /// The Corefile that names were drawn from.
    pub corefile: Option<String>,
    /// The files and globs in that Corefile that could not be found.
    pub missing_files: Vec<String>,
    /// The stub domains in which no question got an address.
    pub unproven: Vec<String>,
    pub differences: Vec<Difference>,
    /// The questions whose records differed, but also changed from one query to the next.
    pub changing: Vec<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    pub name: String,
    #[serde(rename = "type")]
    pub rtype: String,
    pub old: Reading,
    pub new: Reading,
}

impl DiffReport {
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let painter = Painter::for_stdout();
        for Difference { name, rtype, old, new } in &self.differences {
            writeln!(out, "{}", painter.paint(STRONG, format!("{name} {rtype}")))?;
            writeln!(out, "  old  {}", painter.paint(PLAIN, summary(old, new)))?;
            writeln!(out, "  new  {}", painter.paint(BAD, summary(new, old)))?;
        }
        let caveats = self.caveats();
        caveats.iter().try_for_each(|text| writeln!(out, "{}", painter.paint(DOUBTFUL, text)))?;
        if !self.differences.is_empty() || !caveats.is_empty() {
            writeln!(out)?;
        }
        let (Self { old, new, .. }, asked) = (self, counted(self.questions, "question"));
        if self.passed {
            let verdict = painter.paint(GOOD, "Passed:");
            return writeln!(out, "{verdict} {new} answers as {old} does, on {asked}.");
        }
        let (verdict, found) = (painter.paint(BAD, "Failed:"), self.differences.len());
        writeln!(out, "{verdict} {new} differs from {old} on {found} of {asked}.")?;
        let advice = match self.gave_up {
            false => {
                "Give it what its Corefile lacks, or leave out what you mean to change with --ignore."
            }
            true => "That is too many to go on. Do both serve this cluster, with the same domain?",
        };
        writeln!(out, "{advice}")
    }

    fn caveats(&self) -> Vec<String> {
        let changing = self.changing.iter().map(|Difference { name, rtype, .. }| {
            format!("{name} {rtype} changes from one query to the next, and is not judged.")
        });
        let unproven = self.unproven.iter().map(|zone| {
            format!("No address in the stub domain {zone} was compared. Give some of its names with --names.")
        });
        let missing = self
            .missing_files
            .iter()
            .map(|file| format!("{file} was not found, so no name from it was compared."));
        let failed = (self.failed_on_both > 0).then(|| {
            format!("{} failed on both servers.", counted(self.failed_on_both, "question"))
        });
        let no_corefile =
            "No Corefile was read, so its stub domains and rewrites were not compared.";
        let no_corefile = self.corefile.is_none().then(|| no_corefile.to_owned());
        let rest = failed.into_iter().chain(no_corefile).chain(self.unasked.caveat());
        changing.chain(unproven).chain(missing).chain(rest).collect()
    }
}

/// The records that `other` lacks come first, so that a long list still shows the difference.
fn summary(reading: &Reading, other: &Reading) -> String {
    let (own, others) = (&reading.records, &other.records);
    let listed = own.difference(others).chain(own.intersection(others)).take(MAX_LISTED);
    let listed = Vec::from_iter(listed.map(String::as_str)).join(", ");
    match (own.len(), &reading.denied_by) {
        (0, Some(zone)) => format!("{}, from the zone {zone}", reading.status),
        (0, None) => reading.status.clone(),
        (1..=MAX_LISTED, _) => listed,
        (count, _) => format!("{listed} and {} more", count - MAX_LISTED),
    }
}
