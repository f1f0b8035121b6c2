//! `uses` as a table.

use std::io::{self, Write};

use portolan_admin::uses::{Question, Target, Use, UsesReport};

use super::times::{age, moment};
use crate::present::{BAD, DOUBTFUL, FAINT, PLAIN, Painter, counted, denial, escape, time};

/// A longer cell pushes the rest of its own row aside, and widens no other.
const WIDEST_COLUMN: usize = 60;

const HEADER: [&str; 9] =
    ["WORKLOAD", "NAME", "LOOKUPS", "FAILED", "WAITED", "LAST", "POD", "ADDRESS", "TROUBLE"];

pub fn write(
    out: &mut dyn Write,
    report: &UsesReport,
    question: &Question,
    notes: &[String],
    is_wide: bool,
) -> io::Result<()> {
    let painter = Painter::for_stdout();
    let mut uses = Vec::from_iter(&report.uses);
    uses.sort_by_key(|used| &used.workload);
    if uses.is_empty() {
        writeln!(out, "{}", escape(nothing(question)))?;
    }
    let lines = align(HEADER, uses.iter().map(|used| row(used, question)).collect());
    if let Some((header, lines)) = lines.split_first() {
        writeln!(out, "{}", painter.paint(FAINT, header))?;
        for (used, line) in uses.iter().zip(lines) {
            let style = if used.failing_since().is_some() { BAD } else { PLAIN };
            writeln!(out, "{}", painter.paint(style, line))?;
            for detail in if is_wide { details(used) } else { Vec::new() } {
                writeln!(out, "    {}", painter.paint(FAINT, detail))?;
            }
        }
    }
    write_notes(out, notes)
}

/// The first note says what the report covers, and the rest what it lacks.
pub fn write_notes(out: &mut dyn Write, notes: &[String]) -> io::Result<()> {
    let painter = Painter::for_stdout();
    writeln!(out)?;
    notes.iter().enumerate().try_for_each(|(place, note)| {
        writeln!(out, "{}", painter.paint(if place == 0 { FAINT } else { DOUBTFUL }, note))
    })
}

/// The header and the rows as escaped lines, without the columns that no row fills.
pub fn align<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> Vec<String> {
    let filled = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty()));
    let filled = Vec::from_iter(filled);
    let header = Some(header.map(String::from)).filter(|_| !rows.is_empty());
    let rows = Vec::from_iter(header.into_iter().chain(rows).map(|row| row.map(escape)));
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].len().min(WIDEST_COLUMN)).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = filled.iter().map(|&column| format!("{:1$}", row[column], widths[column]));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn nothing(question: &Question) -> String {
    match (&question.target, question.workload.as_ref().and_then(|text| text.split_once('/'))) {
        (_, Some((kind, name))) if question.namespace.is_none() => format!(
            "No lookup matches. If {kind} is a namespace and not a kind, write -n {kind} \
             --workload {name}."
        ),
        (Some(Target::Name(name)), _) => format!(
            "No lookup of exactly {name} matches. For the names below it too, write .{name}; for \
             a Service, write service/NAMESPACE/NAME."
        ),
        _ => "No lookup matches.".into(),
    }
}

fn row(used: &Use, question: &Question) -> [String; 9] {
    let lookups = used.lookups();
    let asked = match question.target {
        Some(Target::Address(address)) => Some(address),
        _ => None,
    };
    // The address that was asked about comes first, be it a pod's or an answer's.
    let pod = used.pods.iter().min_by_key(|pod| Some(pod.address) != asked);
    let given = used.addresses.iter().min_by_key(|given| Some(given.address) != asked);
    let first_of = |first: Option<String>, count: usize| match first {
        Some(first) if count > 1 => format!("{first} +{}", count - 1),
        first => first.unwrap_or_default(),
    };
    [
        used.workload.to_string(),
        used.name.clone(),
        lookups.total.to_string(),
        lookups.failed().to_string(),
        time((used.wait.queries > 0).then_some(used.wait.micros as f64 / 1e6)),
        age(used.last),
        first_of(pod.map(|pod| pod.name.clone()), used.pods.len()),
        first_of(given.map(|given| given.address.to_string()), used.addresses.len()),
        trouble(used).join("; "),
    ]
}

fn trouble(used: &Use) -> Vec<String> {
    let lookups = used.lookups();
    let mut parts = Vec::new();
    if lookups.failed() > 0 {
        let kinds =
            [(lookups.missing, "NXDOMAIN"), (lookups.errors, "errors"), (lookups.denied, "denied")];
        let kinds = kinds.iter().filter(|(count, _)| *count > 0).map(|(_, kind)| *kind);
        let when = match (used.failing_since(), used.last_failed) {
            (Some(since), _) => format!("failing since {}", moment(since)),
            (None, Some(last)) => format!("last failed {}", moment(last)),
            (None, None) => "failed".into(),
        };
        parts.push(format!("{when} ({})", Vec::from_iter(kinds).join(", ")));
    }
    if lookups.stale > 0 {
        parts.push(counted(lookups.stale as usize, "stale answer"));
    }
    parts.extend(decisions(used));
    parts
}

/// Each rule that denied the name, or would have.
pub fn decisions(used: &Use) -> impl Iterator<Item = String> {
    used.decisions.iter().filter_map(|it| denial(it.verdict, &it.policy, &it.rule))
}

fn details(used: &Use) -> Vec<String> {
    let span = |first, last| format!("from {} to {}", moment(first), moment(last));
    let mut lines = vec![format!("asked {}", span(used.first, used.last))];
    for pod in &used.pods {
        lines.push(format!("by {} ({}) {}", pod.name, pod.address, span(pod.first, pod.last)));
    }
    for given in &used.addresses {
        lines.push(format!("got {} {}", given.address, span(given.first, given.last)));
    }
    if used.wait.queries > 0 {
        let longest = time(Some(used.wait.longest_micros as f64 / 1e6));
        lines.push(format!("waited {longest} at the longest"));
    }
    lines
}
