//! Grades each lookup, and holds Portolan's grades against CoreDNS's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use anyhow::{Result, ensure};
use testbed::sandbox;

use super::scenarios::Scenario;

/// The cells in which CoreDNS 1.13.1 did not give every right address.
const RECORDED: &str = include_str!("coredns.txt");

/// What a lookup gave, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    /// An address that the name does not have, or no longer has.
    Wrong,
    Failed,
    /// Addresses of one family, though the name has both.
    OneFamily,
    /// Some of the name's addresses of each family.
    Partial,
    /// All of the name's addresses, which for a missing name are none.
    Whole,
}

pub struct Cell {
    round: usize,
    kind: &'static str,
    library: &'static str,
    grade: Grade,
    found: BTreeSet<IpAddr>,
    printed: String,
    /// The lookup took so long that a resolver may have given up on a query.
    timed_out: bool,
}

/// A failure that a stall of the machine could explain. No other failure is tried again.
#[derive(Debug)]
pub struct Timeout(pub String);

impl fmt::Display for Timeout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Timeout {}

/// Fails with each problem, which comes with whether a timeout explains it.
pub fn conclude(problems: Vec<(bool, String)>) -> Result<()> {
    let text = Vec::from_iter(problems.iter().map(|(_, text)| text.as_str())).join("\n");
    ensure!(problems.iter().all(|&(is_timeout, _)| is_timeout), "{text}");
    if problems.is_empty() { Ok(()) } else { Err(Timeout(text).into()) }
}

impl Cell {
    /// `printed` is the client's output: an address on each line, or an error.
    pub fn new(
        round: usize,
        kind: &'static str,
        library: &'static str,
        printed: String,
        right: &BTreeSet<IpAddr>,
        timed_out: bool,
    ) -> Self {
        let found: BTreeSet<IpAddr> = printed.lines().flat_map(str::parse).collect();
        let families =
            |all: &BTreeSet<IpAddr>| BTreeSet::from_iter(all.iter().map(IpAddr::is_ipv4));
        let grade = match () {
            () if found == *right => Grade::Whole,
            () if found.is_empty() => Grade::Failed,
            () if !found.is_subset(right) => Grade::Wrong,
            () if families(&found) != families(right) => Grade::OneFamily,
            () => Grade::Partial,
        };
        Self {
            round,
            kind,
            library,
            grade,
            found,
            printed: printed.trim().replace('\n', " "),
            timed_out,
        }
    }

    /// Whether it lacks addresses after a timeout. No timeout excuses a wrong address.
    fn is_timeout(&self) -> bool {
        self.timed_out && !matches!(self.grade, Grade::Wrong | Grade::Whole)
    }

    fn recorded(&self, scenario: &str) -> Grade {
        let round = self.round.to_string();
        let has = |list: &str, word: &str| list.split(' ').any(|other| other == word);
        let listed = RECORDED.lines().find_map(|line| {
            let [name, rounds, grade, libraries, kinds] = *Vec::from_iter(line.split(" | ")) else {
                return None;
            };
            let is_this_cell = name == scenario
                && has(rounds, &round)
                && has(libraries, self.library)
                && has(kinds, self.kind);
            is_this_cell.then_some(match grade {
                "Partial" => Grade::Partial,
                "OneFamily" => Grade::OneFamily,
                // A wrong address from CoreDNS excuses a failure, but no wrong address.
                _ => Grade::Failed,
            })
        });
        listed.unwrap_or(Grade::Whole)
    }
}

/// The cells of `ours` that are wrong, or worse than CoreDNS's is now or was when recorded.
pub fn compare(scenario: &Scenario, ours: &[Cell], theirs: &[Cell]) -> Vec<(bool, String)> {
    assert_eq!(ours.len(), theirs.len());
    let mut problems = Vec::new();
    for (ours, theirs) in ours.iter().zip(theirs) {
        let recorded = ours.recorded(scenario.as_good_as.unwrap_or(scenario.name));
        if ours.grade < recorded.max(theirs.grade) {
            let Cell { round, kind, library, grade, printed, .. } = ours;
            problems.push((ours.is_timeout(), format!(
                "round {round}, {kind}, {library}: {grade:?} ({printed:.70}); CoreDNS: {:?}, recorded: {recorded:?}",
                theirs.grade
            )));
        }
    }
    problems
}

/// The lookups that did not find the same addresses in both. A client that takes a truncated
/// answer has a random sample, so there the grade stands for them.
pub fn differences(with: &[Cell], without: &[Cell]) -> Vec<(bool, String)> {
    assert_eq!(with.len(), without.len());
    let differs = |(a, b): &(&Cell, &Cell)| {
        a.found != b.found && (a.grade, b.grade) != (Grade::Partial, Grade::Partial)
    };
    let problems = with.iter().zip(without).filter(differs).map(|(with, without)| {
        let Cell { round, kind, library, printed, .. } = with;
        let text = format!(
            "round {round}, {kind}, {library}: {printed:.70} with autopath, {:.70} without",
            without.printed
        );
        let worse = if with.grade < without.grade { with } else { without };
        (worse.is_timeout(), text)
    });
    problems.collect()
}

/// Writes CoreDNS's grades to `coredns/` in the log folder, in the form of [`RECORDED`].
pub fn save(scenario: &Scenario, cells: &[Cell]) -> Result<()> {
    let lacking = cells.iter().filter(|cell| cell.grade != Grade::Whole);
    let by_kind = group(lacking.map(|cell| ((cell.round, cell.grade, cell.kind), cell.library)));
    let by_round = group(by_kind.map(|((round, grade, kind), who)| ((round, grade, who), kind)));
    let rows = group(by_round.map(|((round, grade, who), kinds)| ((grade, who, kinds), round)));
    let lines = rows.map(|((grade, libraries, kinds), rounds)| {
        format!("{} | {rounds} | {grade:?} | {libraries} | {kinds}\n", scenario.name)
    });
    let path = sandbox::logs()?.join("coredns").join(format!("{}.txt", scenario.name));
    sandbox::write(path, String::from_iter(lines))
}

/// Each key once, with all of its values as a list of words.
fn group<K: Ord>(
    pairs: impl Iterator<Item = (K, impl ToString)>,
) -> impl Iterator<Item = (K, String)> {
    let mut groups = BTreeMap::<K, Vec<String>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value.to_string()));
    groups.into_iter().map(|(key, words)| (key, words.join(" ")))
}
