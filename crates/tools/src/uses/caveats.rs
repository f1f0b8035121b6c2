//! What a report covers, and what it may lack.

use portolan_admin::uses::{Question, UsesReport};

use super::times::{age, moment};
use crate::present::{MAX_NAMED, counted, some_of};

/// Sentences that say since when `report` is complete, and name each gap in it. `unasked` is the
/// warning that some servers were not asked.
pub fn caveats(report: &UsesReport, question: &Question, unasked: Option<&str>) -> Vec<String> {
    let is_partial = unasked.is_some() || !report.unread.is_empty();
    let mut notes = Vec::from_iter(coverage(report, question, is_partial));
    notes.extend(unasked.map(String::from));
    notes.extend(report.unread.iter().take(MAX_NAMED).map(|why| format!("Incomplete: {why}")));
    if report.unread.len() > MAX_NAMED {
        notes.push(format!("Incomplete: {} more were not read.", report.unread.len() - MAX_NAMED));
    }
    let omitted = report.servers.iter().fold(0u64, |sum, one| sum.saturating_add(one.omitted));
    if omitted > 0 {
        notes.push(format!(
            "Incomplete: {omitted} rows did not fit in the servers' replies. Ask for less at once."
        ));
    }
    if !report.losses.is_empty() {
        let losses = report.losses.iter();
        let each = losses.map(|loss| format!("{} (until {})", loss.workload, moment(loss.until)));
        notes.push(format!("A full record lost some of the names of {}.", some_of(each)));
    }
    if !question.services && report.servers.iter().any(|server| !server.knows_pods) {
        notes.push(
            "Pods are not watched, so clients are recorded by address. With --cluster or \
             --kubeconfig, an address counts for the pod that has it now, if that pod had started. \
             Servers with --record-pods, other than cache nodes, name pods that have gone too."
                .into(),
        );
    }
    notes
}

fn coverage(report: &UsesReport, question: &Question, is_partial: bool) -> Option<String> {
    let (server, asked) = (report.servers.first()?, question.since);
    let since = report.complete_since()?.max(asked.unwrap_or(0));
    // Only a running server has a budget, so a report with none comes from logs.
    if report.servers.iter().all(|server| server.budget_bytes == 0) {
        return Some(format!("From log lines of {} to {}.", moment(since), moment(server.now)));
    }
    let servers = counted(report.servers.len(), "server");
    let claim = if is_partial { "since" } else { "complete since" };
    let mut text = format!("From {servers}, {claim} {} ({})", moment(since), age(since));
    if asked.is_some_and(|asked| asked < since) {
        text += ", which is later than --since";
    }
    Some(text + ".")
}
